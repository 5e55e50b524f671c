#include "api/names.h"
#include "kube/object.h"
#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;

class Serving : public ::testing::Test {
 protected:
  void SetUp() override {
    world.run_until_rest();
    before = world.worker_uids();
    world.ticks_without_service = 0;
  }

  World world{"layout: {replicas: 4, tensorParallel: 2}"};
  std::set<std::string> before;
};

TEST_F(Serving, ALayoutWithoutASweepJustServes) {
  EXPECT_EQ(world.workers(), "4×TP2");
  EXPECT_EQ(world.condition("Available"), "True/Serving");
  EXPECT_EQ(world.condition("Ready"), "True/Serving");
  EXPECT_EQ(world.condition("Benchmarked"), "");
  EXPECT_EQ(world.status()["endpoint"], "http://chat.prod.svc:8000");
}

TEST_F(Serving, NothingIsWrittenAtRestHoweverMuchTimePasses) {
  const int writes = world.api->writes;
  world.api->now += std::chrono::days{400};
  world.tick();
  EXPECT_EQ(world.api->writes, writes);
}

TEST_F(Serving, AnEditRollsOutWithoutAnOutage) {
  world.edit("layout: {replicas: 2, tensorParallel: 4}");
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "2×TP4");
  EXPECT_EQ(world.ticks_without_service, 0);
}

TEST(Shrinking, NeedsNoOutageUnlessAStatedBudgetForcesOne) {
  for (const bool stated : {false, true}) {
    World world{"layout: {replicas: 2, tensorParallel: 4}"};
    world.run_until_rest();
    world.ticks_without_service = 0;
    world.edit("layout: {tensorParallel: 2}");
    if (stated) world.edit("gpus: {budget: 4}");
    world.run_until_rest();
    EXPECT_EQ(world.workers(), "2×TP2");
    EXPECT_EQ(world.ticks_without_service > 0, stated);
  }
}

TEST_F(Serving, AnUnavoidableOutageIsTimed) {
  world.edit("layout: {replicas: 1, tensorParallel: 8}");
  world.run_until_rest();
  EXPECT_EQ(world.status()["serving"]["lastOutage"]["duration"],
            fmt::format("{}s", world.ticks_without_service - 1));
}

TEST_F(Serving, OpenStreamsHoldAWorkerUntilTheDrainTimeout) {
  world.streams_open = true;
  const Time start = world.api->now;
  world.edit("{layout: {replicas: 3}, rollout: {drainTimeout: 30s}}");
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "3×TP2");
  EXPECT_GE(world.api->now - start, std::chrono::seconds{30});
  EXPECT_THAT(world.worker_uids(), ::testing::IsSubsetOf(before));
}

TEST_F(Serving, AnImpossibleSpecLeavesTheLastOneInForce) {
  world.edit("gpus: {budget: 4}");
  world.run_until_rest();
  EXPECT_EQ(world.condition("Stalled"), "True/InvalidSpec");
  EXPECT_THAT(world.message("Stalled"), HasSubstr("spec.gpus.budget"));
  EXPECT_EQ(world.worker_uids(), before);

  world.api->erase(*world.api->all("Pod", "worker").front());
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "4×TP2");
}

TEST_F(Serving, TheLastReadyLayoutReturnsWhenNewWorkersFail) {
  for (const auto& [image, cause] :
       {std::pair{"oom", "out of memory"}, {"restarted", "out of memory"}, {"hang", "within 2m"}}) {
    world.edit(fmt::format("engine: {{image: {}}}", image));
    world.run_until_rest();
    EXPECT_EQ(world.condition("Stalled"), "True/WorkerFailed");
    EXPECT_EQ(world.condition("Ready"), "False/WorkerFailed");
    EXPECT_THAT(world.message("Stalled"), HasSubstr(cause));
    EXPECT_EQ(world.workers(), "4×TP2");
  }
  EXPECT_EQ(world.ticks_without_service, 0);

  world.edit("engine: {image: mended}");
  world.run_until_rest();
  EXPECT_EQ(world.condition("Ready"), "True/Serving");
}

TEST_F(Serving, NoWorkerStopsForAnImageThatCannotBeFetched) {
  world.edit("engine: {image: absent}");
  world.run_until([&] { return world.condition("Stalled") == "True/WorkerFailed"; });
  EXPECT_EQ(world.worker_uids(), before);
}

TEST_F(Serving, ItStaysStalledWhileAFailedFetchIsTriedAgain) {
  world.edit("engine: {image: absent}");
  world.run_until([&] { return world.condition("Stalled") == "True/WorkerFailed"; });
  std::set<std::string> tries;
  world.run_until([&] {
    EXPECT_EQ(world.condition("Stalled"), "True/WorkerFailed");
    for (const Json* job : world.api->all("Job")) tries.insert(kube::uid(*job));
    return tries.size() == 3;
  });
  world.edit("engine: {image: mended}");
  world.tick();
  EXPECT_EQ(world.condition("Stalled"), "False/NotStalled");
}

TEST(Pulling, AnErrorGetsItsMinuteHoweverOldThePodIs) {
  World world{"{engine: {image: hang}, rollout: {startupTimeout: 1h}}"};
  world.run_until([&] { return !world.api->all("Pod", "worker").empty(); });
  world.api->now += std::chrono::minutes{10};
  (*world.api->all("Pod", "worker").front())["status"]["containerStatuses"][0]["state"]["waiting"] =
      {{"reason", "ErrImagePull"}, {"message", "unexpected EOF"}};
  const Time first_error = world.api->now;
  world.run_until([&] { return world.condition("Stalled") == "True/WorkerFailed"; });
  EXPECT_GE(world.api->now - first_error, std::chrono::minutes{1});
  EXPECT_THAT(world.message("Stalled"), HasSubstr("cannot pull its image: unexpected EOF"));
}

TEST_F(Serving, NoWorkerStopsForAPodThatWouldBeRefused) {
  world.api->admission = [](const Json& object) {
    return kube::kind(object) == "Pod" ? "violates PodSecurity" : "";
  };
  world.edit("layout: {replicas: 1, tensorParallel: 8}");
  world.run_until_rest();
  EXPECT_THAT(world.message("Stalled"), HasSubstr("violates PodSecurity"));
  EXPECT_EQ(world.worker_uids(), before);
}

TEST_F(Serving, NoWorkerLeavesServiceForAClaimThatIsRefused) {
  world.api->admission = [](const Json& object) {
    return kube::kind(object) == "ResourceClaim" ? "no claims here" : "";
  };
  world.edit("{layout: {replicas: 1, tensorParallel: 8}, gpus: {claim: {}}}");
  world.run_until_rest();
  EXPECT_THAT(world.message("Stalled"), HasSubstr("no claims here"));
  EXPECT_EQ(world.ticks_without_service, 0);
}

TEST_F(Serving, AQuotaThatIsFreedLateRejectsNothing) {
  const Time freed = world.api->now + std::chrono::seconds{20};
  world.api->admission = [&](const Json& object) {
    return kube::kind(object) == "Pod" && world.api->now < freed ? "exceeded quota: gpus" : "";
  };
  world.edit("layout: {replicas: 2, tensorParallel: 4}");
  world.run_until([&] {
    EXPECT_EQ(world.condition("Stalled"), "False/NotStalled");
    return world.workers() == "2×TP4";
  });
}

TEST_F(Serving, AQuotaThatIsTooSmallBringsTheLastLayoutBack) {
  world.api->admission = [](const Json& object) {
    const bool wide = kube::annotation(object, cluster::kGpusAnnotation) == "4";
    return wide ? "exceeded quota: memory" : "";
  };
  world.edit("layout: {replicas: 2, tensorParallel: 4}");
  world.run_until_rest();
  EXPECT_THAT(world.message("Stalled"), HasSubstr("exceeded quota: memory"));
  EXPECT_EQ(world.workers(), "4×TP2");
}

TEST_F(Serving, ANodeThatKeepsTurningAWorkerAwayBringsTheLastLayoutBack) {
  world.edit("layout: {replicas: 2, tensorParallel: 4}");
  std::set<std::string> rejected;
  world.run_until([&] {
    for (Json* pod : world.api->all("Pod", "worker")) {
      if (kube::annotation(*pod, cluster::kGpusAnnotation) != "4") continue;
      (*pod)["status"] = {{"phase", "Failed"}, {"message", "Pod was rejected: no healthy devices"}};
      rejected.insert(kube::uid(*pod));
    }
    return world.condition("Stalled") == "True/WorkerFailed";
  });
  EXPECT_GT(rejected.size(), 1) << "one rejection may be a race";
  world.run_until_rest();
  EXPECT_THAT(world.message("Stalled"), HasSubstr("no healthy devices"));
  EXPECT_EQ(world.workers(), "4×TP2");
}

TEST(Crowding, AWorkerMayWaitForRoomWhileAnotherLoads) {
  for (const std::string gpus : {"gpus: {budget: 8}", "gpus: {budget: 8, claim: {}}"}) {
    World world{"{layout: {tensorParallel: 4}, rollout: {startupTimeout: 1h}, " + gpus + "}"};
    world.nodes["node1"] = 6;
    world.run_until_rest();
    world.edit("layout: {replicas: 2, tensorParallel: 2}");
    world.run_until([&] { return world.api->all("Pod", "worker").size() == 3; });
    world.api->now += std::chrono::minutes{10};
    world.run_until_rest();
    EXPECT_EQ(world.workers(), "2×TP2") << gpus;
  }
}

TEST_F(Serving, StatusSaysWhenTheGpusWereTaken) {
  world.edit("layout: {replicas: 1, tensorParallel: 8}");
  world.nodes["node1"] = 0;
  world.run_until([&] { return world.message("Stalled").find("were taken") != std::string::npos; });
  EXPECT_EQ(world.condition("Stalled"), "True/Unschedulable");

  world.nodes["node1"] = 8;
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "4×TP2");
}

TEST_F(Serving, AWorkerThatCannotStopNeedsAPerson) {
  world.unusable_nodes = {"node1"};
  (*world.api->all("Pod", "worker").front())["metadata"]["deletionTimestamp"] = world.api->now;
  world.run_until([&] { return world.condition("Stalled") == "True/WorkerStuck"; });
  EXPECT_THAT(world.message("Stalled"), HasSubstr("If node node1 is lost"));

  world.unusable_nodes.clear();
  world.run_until_rest();
  EXPECT_EQ(world.condition("Ready"), "True/Serving");
}

}  // namespace
}  // namespace relayout::controller
