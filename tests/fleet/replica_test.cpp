// A replica of two Pods serves, drains and stops as one.
#include <gmock/gmock.h>

#include "fleet/fleet.h"
#include "tests/api/layouts.h"

namespace relayout::fleet {
namespace {

using ::testing::ElementsAre;

class TwoPods : public ::testing::Test {
 protected:
  void start(const std::string& replica) {
    for (const std::string& name : {replica, replica + "-1"}) {
      Pod& pod = seen.workers.emplace_back(Pod{{.kind = "Pod", .name = name}});
      pod.replica = replica;
      pod.ready = true;
      pod.admitted = name == replica;
      pod.gpus = 4;
      seen.objects.push_back(pod);
    }
  }

  FleetStep pass() {
    cluster::Lookups lookups{{}};
    cluster::Alarm alarm{Time{}};
    const Context context{layout, seen, lookups, alarm, {.layout = layout.name}, Time{}};
    FleetRecord record;
    const Fleet fleet = observe(context, wanted, record);
    return converge(context, fleet, at_rest(context, fleet, wanted), record);
  }

  std::vector<std::string> pods_to(cluster::Action::Verb verb) {
    std::vector<std::string> names;
    for (const cluster::Action& action : pass().actions) {
      if (action.verb == verb) names.push_back(dig_string(action.object, {"metadata", "name"}));
    }
    return names;
  }

  const api::Resolved layout = api::resolve(api::testing::layout_with("{}"));
  const NamedWorkers wanted{"baseline", layout.baseline().workers};
  const std::string right_name = slots_of(layout.name, wanted.workers).at(0).name;
  cluster::Observed seen;
};

TEST_F(TwoPods, ServeOnlyWhileBothAreReady) {
  start(right_name);
  EXPECT_TRUE(pass().pool.value().settled);
  seen.workers[1].ready = false;
  EXPECT_EQ(pass().pool.value().ready, 0);
}

TEST_F(TwoPods, DrainByTheirLeaderAndAreDeletedTogether) {
  start("old");
  EXPECT_THAT(pods_to(cluster::Action::Verb::kPatch), ElementsAre("old"));
  seen.workers[0].drain_by = Time{};
  EXPECT_THAT(pods_to(cluster::Action::Verb::kDelete), ElementsAre("old", "old-1"));
}

TEST_F(TwoPods, OneGoesWhenTheOtherDoes) {
  start(right_name);
  seen.workers[1].terminating = true;
  EXPECT_THAT(pods_to(cluster::Action::Verb::kDelete), ElementsAre(right_name));
}

}  // namespace
}  // namespace relayout::fleet
