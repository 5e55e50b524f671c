#include "kube/object.h"
#include "planner/record.h"
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(Sweeping, MeasuresEachLayoutOnceAndPromotesTheBest) {
  world.run_until([&] { return world.condition("Promoted") == "True/CandidatePromoted"; });
  EXPECT_EQ(world.condition("Benchmarked"), "True/Completed");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat"));
  EXPECT_EQ(world.status()["sweep"]["winner"], "tp2");
  EXPECT_EQ(world.status()["serving"]["candidate"], "tp2");
  EXPECT_EQ(world.candidate("tp2")["changePercent"], 100);
  EXPECT_EQ(world.candidate("baseline")["outputTokensPerSecond"], 1010);
}

TEST_F(Sweeping, ASecondPassRunsBackwardsOnNewPods) {
  world.edit("sweep: {passes: 2}");
  run_until_measuring("tp2");
  const auto first_launch = world.worker_uids();
  world.run_until([&] { return world.measured.size() == 4; });
  for (const std::string& uid : world.worker_uids()) EXPECT_FALSE(first_launch.contains(uid));
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat", "tp2/chat",
                                          "tp4/chat", "baseline/chat"));
}

TEST_F(Sweeping, CandidatesAreHeldToTheBaselinesNodes) {
  run_until_measuring("tp4");
  for (const Json* pod : world.api->all("Pod", "worker")) {
    EXPECT_THAT(dump((*pod)["spec"]["affinity"]), HasSubstr("node1"));
  }
}

TEST_F(Sweeping, EqualCandidatesLeaveTheBaseline) {
  world.conduct.clear();
  expect_end("False/BaselineRetained", "1×TP8");
}

TEST_F(Sweeping, AFailedCandidateIsRecordedAndTheSweepGoesOn) {
  world.edit(R"(sweep: {candidates: [
      {name: oom, engine: {image: oom}}, {name: absent, engine: {image: absent}},
      {name: hang, engine: {image: hang}}, {name: tp2, layout: {tensorParallel: 2}},
      {name: tp4, layout: {tensorParallel: 4}}]})");
  world.conduct["tp2"].invalid = 50;
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.candidate("oom")["reason"], "OutOfMemory");
  EXPECT_EQ(world.candidate("hang")["reason"], "StartupTimeout");
  EXPECT_EQ(world.candidate("absent")["state"], "Failed");
  EXPECT_EQ(world.candidate("tp2")["reason"], "GateFailed");
}

TEST_F(Sweeping, ACandidateThatRegressesSkipsItsOtherSuites) {
  world.edit(R"(sweep: {gates: {maxRegressionPercent: 5}, suites: [
      {name: first, chat: {users: [8], window: 1m, documents: [{tokens: 1024}]}},
      {name: second, chat: {users: [8], window: 1m, documents: [{tokens: 2048}]}}]})");
  world.conduct["tp4"].tokens_per_second = 500;
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.measured, ElementsAre("baseline/first", "baseline/second", "tp4/first",
                                          "tp2/first", "tp2/second"));
  EXPECT_EQ(world.candidate("tp4")["reason"], "GateFailed");
}

TEST_F(Sweeping, ACrashInMidRoundEndsTheCandidateWithItsCause) {
  run_until_measuring("tp2");
  world.jobs_finish = false;
  (*world.api->all("Pod", "worker").front())["status"]["containerStatuses"][0].update(
      {{"restartCount", 1}, {"lastState", {{"terminated", {{"reason", "OOMKilled"}}}}}});
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.candidate("tp2")["reason"], "OutOfMemory");
}

TEST_F(Sweeping, ACandidateThatAnEditPutOutGetsNoSecondAttempt) {
  world.edit(R"(sweep: {suites: [
      {name: first, chat: {users: [8], window: 1m, documents: [{tokens: 1024}]}},
      {name: second, chat: {users: [8], window: 1m, documents: [{tokens: 2048}]}}]})");
  world.conduct["tp2"].ttft_ms = 900;
  world.run_until([&] { return world.measured.size() == 5; });
  world.jobs_finish = false;
  world.run_until([&] { return world.message("Benchmarked").starts_with("Running suite second"); });
  world.edit("sweep: {gates: {maxTtftP95: 500ms}}");
  world.tick();
  world.api->erase(*world.api->all("Pod", "worker").front());
  world.jobs_finish = true;
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.measured.size(), 5);
}

TEST_F(Sweeping, APartialResultShowsInStatusAndDecidesNothing) {
  world.jobs_save_each_round = true;
  world.run_until([&] { return world.candidate("tp2").contains("outputTokensPerSecond"); });
  EXPECT_EQ(world.candidate("tp2")["state"], "Measuring");
  EXPECT_EQ(world.candidate("tp2")["outputTokensPerSecond"], 2000);
  EXPECT_EQ(world.condition("Promoted"), "False/Pending");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.candidate("tp2")["outputTokensPerSecond"], 2020);
}

TEST_F(Sweeping, NothingIsMeasuredOrDeletedBeforeALaggingGatewayKnows) {
  world.gateway_lag_ticks = 5;
  world.run_until([&] {
    std::set<std::string> names;
    for (const Json* pod : world.api->all("Pod", "worker"))
      names.insert((*pod)["metadata"]["name"]);
    EXPECT_THAT(world.routed(), ::testing::IsSubsetOf(names));
    if (!world.api->all("Job", "bench").empty()) EXPECT_EQ(world.routed(), names);
    return world.condition("Promoted") == "True/CandidatePromoted";
  });
}

TEST_F(Sweeping, OnSeveralNodesEveryLayoutRunsWhereTheBaselineDid) {
  world.nodes = {{"node1", 8}, {"node2", 8}};
  world.budget = 16;
  world.edit("layout: {replicas: 2}");
  run_until_measuring("baseline");
  world.nodes["node0"] = 8;  // The scheduler would prefer it.
  world.ticks_without_service = 0;
  expect_end("True/CandidatePromoted", "8×TP2");
  EXPECT_EQ(world.ticks_without_service, 0);
  for (const Json* pod : world.api->all("Pod", "worker")) {
    EXPECT_NE(dig(*pod, {"spec", "nodeName"}), "node0");
  }
}

TEST_F(Sweeping, EveryJobSendsTheRequestsThatTheSweepBeganWith) {
  const auto suites_ordered = [&] {
    std::vector<Json> suites;
    for (const Json* result : world.api->all("ConfigMap", "bench")) {
      suites.push_back(
          Json::parse(dig_string(*result, {"data", results::kBenchRequestKey})).at("suite"));
    }
    return suites;
  };
  world.edit(R"(sweep: {soak: 1h, promotion: Manual,
      suites: [{name: chat, extraBody: {seed: 1},
                chat: {users: [8], window: 1m, maxOutputTokens: 2048}}]})");
  run_until_measuring("tp4");
  world.edit(R"(sweep: {
      suites: [{name: chat, extraBody: {seed: 1}, chat: {users: [8], window: 1m}}]})");
  world.layout()["spec"]["sweep"]["suites"][0]["extraBody"]["x"] = nullptr;
  expect_end("False/AwaitingApproval", "1×TP8");
  world.command("approve");
  expect_end("True/CandidatePromoted", "4×TP2");
  ASSERT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat", "tp2/soak"));
  ASSERT_EQ(suites_ordered().size(), 4);
  for (const Json& suite : suites_ordered()) {
    EXPECT_EQ(dig(suite, {"chat", "maxOutputTokens"}), 2048) << dump(suite);
    EXPECT_FALSE(dig(suite, {"extraBody"}).contains("x")) << dump(suite);
  }

  world.command("rerun");
  world.run_until_rest();
  const auto is_edited = [](const Json& suite) {
    return !suite.at("chat").contains("maxOutputTokens");
  };
  EXPECT_EQ(std::ranges::count_if(suites_ordered(), is_edited), 4);
}

TEST_F(Sweeping, TooFewRequestsForTheConcurrencyAreRefusedUnlessInForce) {
  world.edit(R"(sweep: {suites: [{name: a, matrix: {cases: [
      {inputTokens: 8, outputTokens: 8, concurrency: 64, requests: 64}]}}]})");
  world.run_until_rest();
  const Json::json_pointer requests{"/spec/sweep/suites/0/matrix/cases/0/requests"};
  world.layout()[requests] = 4;
  world.edit("{}");
  world.run_until_rest();
  EXPECT_EQ(world.condition("Stalled"), "True/InvalidSpec");
  EXPECT_THAT(world.message("Stalled"), HasSubstr("4 is less than concurrency, 64"));

  // As an earlier release accepted it.
  Json& stored = *world.api->find("ConfigMap", "chat-record");
  planner::Record record = planner::read_record(stored);
  record.spec["sweep"]["suites"][0]["matrix"]["cases"][0]["requests"] = 4;
  record.promotion.reset();
  stored["data"] = planner::record_data(planner::write_record(record));
  world.api->touch(stored);
  world.run_until_rest();
  EXPECT_NE(world.condition("Stalled"), "True/InvalidSpec") << world.message("Stalled");
  EXPECT_EQ(world.condition("Benchmarked"), "True/Completed");
}

TEST_F(Sweeping, OneTooLargeToRecordIsRefused) {
  world.edit(R"(sweep: {passes: 10, vary: {tensorParallel: [1, 2, 4, 8],
      maxRunningRequests: [1, 2, 3, 4, 5], prefixCache: [true, false]}})");
  world.run_until_rest();
  EXPECT_THAT(world.message("Stalled"), HasSubstr("430 measurements, and the limit is 400"));
}

TEST_F(Sweeping, ItsJobsLearnWhichGpusAClaimWasGiven) {
  world.edit("gpus: {claim: {}}");
  run_until_measuring("baseline");
  const Json& config_map = *world.api->all("ConfigMap", "bench").front();
  const results::BenchRequest order = results::parse_bench_request(
      Json::parse(dig_string(config_map, {"data", results::kBenchRequestKey})));
  const std::string uuid = "GPU-of-" + order.workers.at(0).pod;
  EXPECT_THAT(order.workers[0].gpu_uuids, ElementsAre(uuid));
  EXPECT_THAT(order.provenance.gpu_uuids, ElementsAre(uuid));
}

TEST_F(Sweeping, ItWaitsForOutsideTrafficToStop) {
  world.seconds_since_outside_request = 299;
  world.run_until([&] { return world.condition("Benchmarked") == "False/LiveTraffic"; });
  EXPECT_THAT(world.api->all("Job"), ::testing::IsEmpty());
  world.seconds_since_outside_request = 300;
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST(ForgottenTraffic, IsNotQuiet) {
  const std::function<void(Json&)> ways_to_forget[] = {
      [](Json& pod) { pod["metadata"]["uid"] = "its successor's"; },
      [](Json& pod) {
        pod["status"]["containerStatuses"].push_back({{"name", "gateway"}, {"restartCount", 1}});
      }};
  for (const auto& forget : ways_to_forget) {
    World world;
    world.run_until_rest();
    forget(*world.api->find("Pod", "chat-gateway-0"));
    const Time quiet = world.api->now + std::chrono::minutes{5};
    world.edit(kSweepSpec);
    world.run_until([&] { return world.condition("Benchmarked") == "False/LiveTraffic"; });
    world.api->now = quiet - std::chrono::seconds{1};
    world.tick();
    EXPECT_EQ(world.condition("Benchmarked"), "False/LiveTraffic");
    world.tick();
    EXPECT_EQ(world.condition("Benchmarked"), "False/Running");
  }
}

TEST_F(Sweeping, ItLooksForOutsideTrafficAgainAfterFetching) {
  world.edit("sweep: {candidates: [{name: tp2, engine: {image: newer}}]}");
  world.run_until([&] { return !world.api->all("Job", "prefetch").empty(); });
  world.seconds_since_outside_request = 0;
  world.run_until([&] { return world.condition("Benchmarked") == "False/LiveTraffic"; });
  EXPECT_THAT(world.measured, ::testing::IsEmpty());
  world.seconds_since_outside_request.reset();
  expect_end("True/CandidatePromoted", "1×TP8");
}

TEST_F(Sweeping, RefuseTurnsOutsidersAwayOnlyWhileItMeasures) {
  const auto mark = [&] {
    return kube::label(*world.api->find("Service", "chat-workers"), "relayout.dev/live-traffic");
  };
  world.seconds_since_outside_request = 0;
  world.gateway_problem = "the operator cannot reach it";
  world.edit(
      "sweep: {liveTraffic: Refuse, candidates: [{name: tp2, layout: {tensorParallel: 2}, engine: "
      "{image: newer}}]}");
  world.run_until([&] { return world.message("Benchmarked").ends_with("cannot reach it."); });
  EXPECT_EQ(mark(), "");
  world.gateway_problem.clear();
  world.run_until([&] { return !world.api->all("Job", "prefetch").empty(); });
  EXPECT_EQ(mark(), "");
  run_until_measuring("baseline");
  EXPECT_EQ(mark(), "refuse");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(mark(), "");
}

TEST_F(Sweeping, OutsidersAreServedAgainThoughTheWayBackToTheBaselineIsBarred) {
  world.edit("sweep: {liveTraffic: Refuse}");
  run_until_measuring("tp4");
  world.api->admission = [](const Json& object) {
    return kube::kind(object) == "Pod" ? "no such PriorityClass" : "";
  };
  world.api->erase(*world.api->find("Service", "chat"));
  world.command("abort");
  world.run_until([&] { return world.condition("Stalled").starts_with("True/"); });

  EXPECT_EQ(world.workers(), "2×TP4");
  EXPECT_EQ(kube::label(*world.api->find("Service", "chat-workers"), "relayout.dev/live-traffic"),
            "");
  EXPECT_NE(world.api->find("Service", "chat"), nullptr);
}

TEST_F(Sweeping, SaysThatALoadedCandidateDoesNotAnswerTheTestRequests) {
  world.run_until([&] { return world.measured.size() == 2; });
  world.vetting = {};
  world.run_until([&] {
    return world.message("Reconciling").find("has loaded, and has until") != std::string::npos;
  });
  world.run_until([&] { return world.candidate("tp2")["state"] == "Failed"; });
  EXPECT_EQ(world.candidate("tp2")["reason"], "StartupTimeout");
  EXPECT_THAT(dig_string(world.candidate("tp2"), {"message"}),
              ::testing::HasSubstr("had loaded, but did not answer"));
}

class WhateverTheLiveTraffic : public Sweeping,
                               public ::testing::WithParamInterface<const char*> {};

TEST_P(WhateverTheLiveTraffic, NoRequestReachesACandidateThatAnswersBadly) {
  world.edit(fmt::format("sweep: {{liveTraffic: {}}}", GetParam()));
  world.run_until([&] { return world.measured.size() == 2; });
  world.vetting = {.flaw = "answered a test request with no text"};
  const auto is_not_routed_to = [&] {
    EXPECT_THAT(world.workers(), ::testing::Not(::testing::ContainsRegex("(TP|/)2")));
  };
  world.run_until([&] {
    is_not_routed_to();
    return world.candidate("tp2")["state"] == "Failed";
  });
  world.vetting = {.passed = true};
  world.run_until([&] {
    is_not_routed_to();
    return world.condition("Benchmarked") == "True/Completed";
  });
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.candidate("tp2")["reason"], "InvalidAnswers");
}

INSTANTIATE_TEST_SUITE_P(, WhateverTheLiveTraffic, ::testing::Values("null", "Serve", "Refuse"),
                         [](const auto& each) { return std::string{each.param}; });

TEST_F(Sweeping, AGateWithoutDataStallsItBeforeAnyWorkerStops) {
  world.edit("sweep: {gates: {minGpuMemoryHeadroom: 10Gi}}");
  world.run_until([&] { return world.condition("Stalled") == "True/TelemetryMissing"; });
  EXPECT_THAT(world.message("Stalled"), HasSubstr("minGpuMemoryHeadroom"));
  EXPECT_EQ(world.condition("Ready"), "True/Serving");
  world.edit("sweep: {gates: null}");
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Sweeping, AbortReturnsToWhatServedBefore) {
  run_until_measuring("tp4");
  world.command("abort", "now");
  expect_end("False/Aborted", "1×TP8", "True/Aborted");
  EXPECT_EQ(world.status()["lastHandled"]["abort"], "now");

  world.command("rerun");
  expect_end("True/CandidatePromoted", "4×TP2");
  world.command("rerun", "2");
  run_until_measuring("tp4");
  world.command("abort", "again");
  expect_end("True/CandidatePromoted", "4×TP2", "True/Aborted");
}

TEST_F(Sweeping, SuspendReturnsToTheBaselineAndKeepsWhatWasMeasured) {
  run_until_measuring("tp2");
  world.edit("sweep: {suspend: true}");
  expect_end("False/Pending", "1×TP8", "False/Suspended");
  world.edit("sweep: {suspend: false}");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat"));
}

TEST_F(Sweeping, AnEditToTheWorkersRestartsItButOneToTheRulesDoesNot) {
  run_until_measuring("tp4");
  world.edit("{gateway: {sessionHeaders: [X-Chat]}, sweep: {minImprovementPercent: 5}}");
  run_until_measuring("tp2");
  EXPECT_EQ(std::ranges::count(world.measured, "baseline/chat"), 1);
  world.edit("layout: {contextLength: 4096}");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(std::ranges::count(world.measured, "baseline/chat"), 2);
}

TEST_F(Sweeping, TheLastFiveSweepsAreKept) {
  world.edit("sweep: {candidates: null}");
  for (int i = 0; i < 7; ++i) {
    world.command("rerun", std::to_string(i));
    world.run_until_rest();
  }
  EXPECT_EQ(world.measured.size(), 7);
  EXPECT_EQ(world.api->all("ConfigMap", "bench").size(), 5);
}

}  // namespace
}  // namespace relayout::controller
