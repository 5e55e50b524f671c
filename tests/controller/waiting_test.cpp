// How soon the operator looks again when no watch will tell it to, and that it writes nothing
// meanwhile. The clock is World's.
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using namespace std::chrono_literals;

class Waiting : public Sweeping {
 protected:
  void expect_prompt_once(const std::string& benchmarked_says) {
    world.run_until(
        [&] { return world.message("Benchmarked").find(benchmarked_says) != std::string::npos; });
    expect_prompt();
  }
  void expect_prompt() {
    world.tick();
    EXPECT_LE(world.wake_after.value_or(Duration::max()), 2s) << dump(world.status(), 2);
  }
  int writes_in(Duration time) {
    const int before = world.api->writes;
    for (const Time end = world.api->now + time; world.api->now < end;) {
      world.tick();
      world.api->now += world.wake_after.value_or(time);
    }
    return world.api->writes - before;
  }
};

// World reconciles at every tick, but the real operator only for a change or at the time it asked.
TEST_F(Waiting, NothingIsDoneThatNeitherAChangeNorAWakeUpWouldBringAbout) {
  int slept_through = 0;
  const auto run_until = [&](const std::string& type, const std::string& state) {
    std::map<std::string, Json> last_seen;
    Time due;
    for (int ticks = 0; ticks < 600 && world.condition(type) != state; ++ticks) {
      const Time now = world.api->now;
      const int writes = world.api->writes;
      const bool unchanged = std::exchange(last_seen, world.api->objects) == world.api->objects;
      world.tick();
      if (unchanged && now < due) {
        ++slept_through;
        EXPECT_EQ(world.api->writes, writes) << dump(world.status(), 2);
      } else {
        due = now + world.wake_after.value_or(24h);
      }
    }
    EXPECT_EQ(world.condition(type), state);
  };
  run_until("Promoted", "True/CandidatePromoted");
  world.edit("{engine: {image: hang}, rollout: {startupTimeout: 40s}}");
  run_until("Stalled", "True/WorkerFailed");
  world.nodes["node1"] = 0;
  world.edit("{engine: {image: mended}, rollout: {startupTimeout: 1h}}");
  run_until("Stalled", "True/Unschedulable");
  EXPECT_GT(slept_through, 60);
}

TEST_F(Waiting, AnAnswerThatHoldsUpASweepIsAskedForWithinTwoSeconds) {
  world.gateway_problem = "the operator cannot reach it";
  expect_prompt_once("cannot reach it");
  world.gateway_problem.clear();

  world.unusable_nodes = {"node1"};
  expect_prompt_once("takes Pods again");
  world.unusable_nodes.clear();

  world.edit("sweep: {gates: {minGpuMemoryHeadroom: 10Gi}, telemetry: {dcgmService: exporter}}");
  expect_prompt_once("GPU data");
}

TEST_F(Waiting, SoIsTheEndOfADrainWhateverElseItWaitsFor) {
  run_until_measuring("tp4");
  world.streams_open = true;
  world.edit("sweep: {suspend: true}");
  expect_prompt_once("suspend is set");
}

TEST_F(Waiting, SoIsRoomInAQuota) {
  run_until_measuring("baseline");
  bool refused = false;
  world.api->admission = [&](const Json& object) {
    refused = object["kind"] == "Pod" && world.worker_uids().empty();
    return refused ? "exceeded quota: gpus" : "";
  };
  world.run_until([&] { return refused; });
  expect_prompt();
}

TEST_F(Waiting, ItWakesWhenFiveQuietMinutesWouldBeOver) {
  world.seconds_since_outside_request = 290;
  world.run_until([&] { return world.condition("Benchmarked") == "False/LiveTraffic"; });
  EXPECT_EQ(world.wake_after, 10s);
}

TEST_F(Waiting, ItWakesAtAWorkersDeadline) {
  world.edit("{engine: {image: hang}, rollout: {startupTimeout: 45s}}");
  const Time deadline = world.api->now + 45s;
  world.tick();
  const Time looked = world.api->now;
  world.tick();
  EXPECT_EQ(looked + world.wake_after.value(), deadline);
}

TEST_F(Waiting, ALayoutThatCannotBeScheduledCostsNoWrites) {
  world.nodes["node1"] = 0;
  world.run_until([&] { return world.condition("Stalled") == "True/Unschedulable"; });
  EXPECT_EQ(writes_in(2h), 0);
  EXPECT_GE(world.wake_after, 1min);
}

TEST_F(Waiting, NeitherDoesASweepThatWaitsForQuiet) {
  world.seconds_since_outside_request = 1;
  world.run_until([&] { return world.condition("Benchmarked") == "False/LiveTraffic"; });
  EXPECT_EQ(writes_in(1h), 0);
}

}  // namespace
}  // namespace relayout::controller
