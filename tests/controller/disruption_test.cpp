// Pods, Jobs and nodes that go away in mid-sweep.
#include "kube/object.h"
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Disrupted : public Sweeping {
 protected:
  void lose_node() {
    world.unusable_nodes = {"node1"};
    for (Json* pod : world.api->all("Pod", "worker")) world.api->erase(*pod);
  }
  void replace_node() {
    lose_node();
    world.nodes["node2"] = 8;
  }
};

TEST_F(Disrupted, AnEvictionRepeatsTheMeasurementAndCountsAgainstNobody) {
  for (int evictions = 0; evictions < 3; ++evictions) {
    run_until_measuring("tp2");
    world.api->erase(*world.api->all("Pod", "worker").front());
  }
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Disrupted, AnEvictionThatTheJobSeesFirstCountsAgainstNobody) {
  run_until_measuring("tp2");
  world.conduct["tp2"].invalid = 500;
  world.vetting = {};
  world.run_until([&] { return world.measured.size() == 3; });
  world.api->now += std::chrono::seconds{50};
  world.tick();
  world.api->erase(*world.api->all("Pod", "worker").front());
  world.conduct["tp2"].invalid = 0;
  world.vetting = {.passed = true};
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Disrupted, ALostGatewayCountsAgainstNobody) {
  run_until_measuring("tp2");
  world.conduct["tp2"].invalid = 500;
  world.gateway_problem = "the operator cannot reach it";
  world.run_until([&] { return world.measured.size() == 3; });
  world.tick();
  world.api->find("Pod", "chat-gateway-0")->at("metadata")["uid"] = "its successor's";
  world.gateway_problem.clear();
  world.conduct["tp2"].invalid = 0;
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Disrupted, AWorkerThatFallsSilentForNoReasonFailsItsLayout) {
  run_until_measuring("tp2");
  world.conduct["tp2"].invalid = 500;
  world.vetting = {};
  world.run_until([&] { return world.candidate("tp2")["state"] == "Failed"; });
  world.vetting = {.passed = true};
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.candidate("tp2")["reason"], "GateFailed");
}

TEST_F(Disrupted, AJobThatIsNeverCreatedEndsIt) {
  world.api->admission = [](const Json& object) -> std::string {
    if (kube::kind(object) == "Job") throw Error("the webhook timed out");
    return "";
  };
  world.run_until([&] {
    world.api->now += std::chrono::minutes{1};
    return world.condition("Benchmarked") == "True/Failed";
  });
  EXPECT_THAT(world.message("Benchmarked"), HasSubstr("could not be created"));
}

TEST_F(Disrupted, AJobWhoseDeadlinePassedWhileTheApiServerWasAwayStillHandsIn) {
  for (const std::string name : {"baseline", "tp4", "tp2"}) {
    run_until_measuring(name);
    world.jobs_finish = false;
    world.api->now += std::chrono::hours{24};
    for (int second = 0; second < 10; ++second) world.tick();
    world.jobs_finish = true;
    EXPECT_TRUE(world.candidate(name)["reason"].is_null()) << world.candidate(name);
  }
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Disrupted, AJobThatNeverHandsInIsLost) {
  run_until_measuring("tp2");
  world.jobs_finish = false;
  world.api->now += std::chrono::hours{24};
  world.run_until([&] { return world.candidate("tp2")["reason"] == "MeasurementRepeated"; });
  EXPECT_THAT(dig_string(world.candidate("tp2"), {"message"}), HasSubstr("had not finished by"));
}

TEST_F(Disrupted, ALostJobIsRepeatedOnce) {
  for (const std::string name : {"tp4", "tp2", "tp2"}) lose_job_of(name);
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.candidate("tp2")["reason"], "BenchmarkLost");
}

TEST_F(Disrupted, ALostSoakIsNoBreach) {
  world.run_until_rest();
  world.edit("sweep: {soak: 1h}");
  world.command("rerun");
  for (int losses = 0; losses < 2; ++losses) lose_job_of([&] { return is_soaking(); });
  expect_end("True/CandidatePromoted", "4×TP2", "True/Failed");
}

TEST_F(Disrupted, ANodeThatComesBackCostsOneMeasurement) {
  run_until_measuring("tp4");
  lose_node();
  world.run_until([&] { return world.condition("Benchmarked") == "False/Pending"; });
  world.unusable_nodes.clear();
  run_until_measuring("tp4");
  EXPECT_THAT(dig_string(world.candidate("tp4"), {"message"}), HasSubstr("Node node1 was lost"));
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat"));
}

TEST_F(Disrupted, ANodeThatIsReplacedStartsItAgain) {
  run_until_measuring("tp4");
  replace_node();
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(std::ranges::count(world.measured, "baseline/chat"), 2);
  EXPECT_EQ(world.status()["sweep"]["nodes"], Json::array({"node2"}));
}

TEST_F(Disrupted, ARebootTooQuickToNoticeCountsAgainstNobody) {
  run_until_measuring("tp2");
  for (Json* pod : world.api->all("Pod", "worker")) {
    Json& status = (*pod)["status"];
    status["conditions"][0]["status"] = "False";
    status["containerStatuses"][0].update(
        {{"restartCount", 1},
         {"lastState", {{"terminated", {{"reason", "Unknown"}, {"exitCode", 255}}}}}});
  }
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Disrupted, ABaselineThatMovedMeanwhileIsMeasuredOnTheSweepsNode) {
  run_until_measuring("baseline");
  world.edit("sweep: {suspend: true}");
  replace_node();
  world.run_until_rest();
  world.unusable_nodes.clear();
  world.edit("sweep: {suspend: false}");
  run_until_measuring("baseline");
  EXPECT_EQ(dig(*world.api->all("Pod", "worker").at(0), {"spec", "nodeName"}), "node1");
}

TEST_F(Disrupted, ResumedWithoutItsNodeItBeginsAgainAndStopsNothingInVain) {
  run_until_measuring("tp4");
  world.edit("sweep: {suspend: true}");
  replace_node();
  world.run_until_rest();
  const auto resting = world.worker_uids();
  world.edit("sweep: {suspend: false}");
  run_until_measuring("baseline");
  EXPECT_EQ(world.worker_uids(), resting);
  EXPECT_EQ(world.status()["sweep"]["nodes"], Json::array({"node2"}));
}

TEST_F(Disrupted, AnApprovalOutlivesTheNodeThatWasMeasuredOn) {
  world.edit("sweep: {promotion: Manual}");
  world.run_until_rest();
  replace_node();
  world.run_until_rest();
  world.command("approve");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.measured.size(), 3);
}

}  // namespace
}  // namespace relayout::controller
