// Edits to the gates and the objective, by which what was measured is judged.
#include "planner/record.h"
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// tp2 has the most throughput, but is slow to begin.
class EditedRules : public Sweeping {
 protected:
  void SetUp() override { world.conduct["tp2"].ttft_ms = 900; }

  void limit_ttft(const std::string& limit) {
    world.edit("sweep: {gates: {maxTtftP95: " + limit + "}}");
  }
  void await_approval() {
    world.edit("sweep: {promotion: Manual}");
    expect_end("False/AwaitingApproval", "1×TP8");
  }
  std::string winner() { return dig_string(world.status(), {"sweep", "winner"}); }
  std::string warnings() { return dump(dig(world.layout(), {"status", "sweep", "warnings"})); }
  void expect_each_measured_once() {
    EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat"));
  }
};

TEST_F(EditedRules, AWinnerThatNowFailsCannotBeApproved) {
  await_approval();
  limit_ttft("50ms");
  world.run_until_rest();
  world.command("approve");
  expect_end("False/NoCandidatePassed", "1×TP8");
  EXPECT_THAT(dig_string(world.candidate("tp2"), {"message"}), HasSubstr("maxTtftP95"));

  limit_ttft("1s");
  expect_end("False/AwaitingApproval", "1×TP8");
  EXPECT_EQ(winner(), "tp2");
  expect_each_measured_once();
}

TEST_F(EditedRules, AnApprovalThatComesWithTheEditIsNotPassedOnToTheNextBest) {
  await_approval();
  limit_ttft("500ms");
  world.command("approve", "for tp2");
  expect_end("False/AwaitingApproval", "1×TP8");
  EXPECT_EQ(winner(), "tp4");

  world.command("approve", "for tp4");
  expect_end("True/CandidatePromoted", "2×TP4");
  expect_each_measured_once();
}

TEST_F(EditedRules, AnotherObjectiveHasAnotherWinner) {
  world.conduct["tp4"].ttft_ms = 20;
  await_approval();
  world.edit("sweep: {objective: {metric: TtftP95}}");
  expect_end("False/AwaitingApproval", "1×TP8");
  EXPECT_EQ(winner(), "tp4");
  expect_each_measured_once();
}

TEST_F(EditedRules, APromotionStandsWithAWarningWhileItWouldFail) {
  world.run_until_rest();
  const auto promoted = world.worker_uids();
  // tp4 passes the first of these, and nothing the second.
  for (const char* limit : {"500ms", "1s", "50ms"}) {
    limit_ttft(limit);
    expect_end("True/CandidatePromoted", "4×TP2");
    EXPECT_EQ(warnings().find("tp2 stays promoted, but would now fail") != std::string::npos,
              std::string{limit} != "1s")
        << limit << warnings();
  }
  EXPECT_THAT(world.message("Promoted"), HasSubstr("maxTtftP95"));
  EXPECT_EQ(world.worker_uids(), promoted);
  expect_each_measured_once();
}

TEST_F(EditedRules, AWinnerThatFailsInMidSoakGivesWayToTheNextBest) {
  world.edit("sweep: {soak: 1h}");
  world.run_until([&] { return is_soaking(); });
  limit_ttft("500ms");
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp4/chat", "tp2/chat", "tp4/soak"));
}

TEST_F(EditedRules, ASoakThatStopsAtAnEarlierGateBeginsAgain) {
  world.edit("sweep: {soak: 1h, gates: {maxTtftP95: 1s}}");
  world.run_until([&] { return is_soaking() && !world.api->all("Job", "bench").empty(); });
  world.conduct["tp2"].ttft_ms = 1500;
  limit_ttft("2s");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(std::ranges::count(world.measured, "tp2/soak"), 2);
}

TEST_F(EditedRules, AFailedSoakIsNotForgottenByAnEdit) {
  world.edit("sweep: {soak: 1h}");
  world.conduct["tp2"].invalid_in_soak = 100;
  expect_end("False/SoakFailed", "1×TP8");
  limit_ttft("2s");
  expect_end("False/SoakFailed", "1×TP8");

  world.edit("sweep: {gates: {minValidPercent: 50}}");
  expect_end("False/AwaitingApproval", "1×TP8");
}

TEST_F(EditedRules, ASoakIsNotHeldToTheLimitsOfALaterObjective) {
  world.edit(R"(sweep: {soak: 1h, suites: [{name: chat, chat: {users: [8]}},
      {name: users, capacity: {limits: {maxTtftP95: 500ms}}}]})");
  expect_end("True/CandidatePromoted", "4×TP2");
  world.edit("sweep: {objective: {suite: users}}");
  world.run_until_rest();
  EXPECT_THAT(warnings(), ::testing::Not(HasSubstr("fail its soak")));
}

TEST_F(EditedRules, AGateLoosenedInMidSweepBringsASkippedCandidateBack) {
  world.edit(R"(sweep: {gates: {maxTtftP95: 1s}, suites: [
      {name: first, chat: {users: [8], window: 1m, documents: [{tokens: 1024}]}},
      {name: second, chat: {users: [8], window: 1m, documents: [{tokens: 2048}]}}]})");
  world.conduct["tp4"] = {.tokens_per_second = 3000, .ttft_ms = 1500};
  run_until_measuring("tp2");
  ASSERT_EQ(world.candidate("tp4")["reason"], "GateFailed");
  limit_ttft("2s");
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_THAT(world.measured, ElementsAre("baseline/first", "baseline/second", "tp4/first",
                                          "tp2/first", "tp4/first", "tp4/second", "tp2/second"));
}

TEST_F(EditedRules, SoItDoesIfTheLastJobStillHasTheEarlierGate) {
  limit_ttft("500ms");
  run_until_measuring("tp2");
  limit_ttft("1s");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(std::ranges::count(world.measured, "tp2/chat"), 2);
}

TEST_F(EditedRules, ACandidateThatStillFailsOrNeverStartedStaysOut) {
  world.edit(R"(sweep: {gates: {maxTtftP95: 500ms}, candidates: [
      {name: oom, engine: {image: oom}}, {name: tp2, layout: {tensorParallel: 2}},
      {name: tp4, layout: {tensorParallel: 4}}]})");
  run_until_measuring("tp4");
  limit_ttft("800ms");
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_THAT(world.measured, ElementsAre("baseline/chat", "tp2/chat", "tp4/chat"));
  EXPECT_EQ(world.candidate("oom")["reason"], "OutOfMemory");
}

TEST_F(EditedRules, AFinishedSweepSaysWhomTheEarlierGatesCutShort) {
  limit_ttft("500ms");
  world.run_until_rest();
  limit_ttft("1s");
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_THAT(warnings(), HasSubstr("tp2 was cut short by the earlier gates"));
  expect_each_measured_once();
}

TEST_F(EditedRules, UnderAutomaticANewWinnerIsPromoted) {
  world.edit("sweep: {minImprovementPercent: 100}");
  world.conduct["tp2"].tokens_per_second = 1800;
  expect_end("False/BaselineRetained", "1×TP8");
  world.edit("sweep: {minImprovementPercent: 5}");
  expect_end("True/CandidatePromoted", "4×TP2");
  expect_each_measured_once();
}

TEST_F(EditedRules, ButNotForAnEditThatWasAcceptedBeforeAnUpgrade) {
  world.edit("sweep: {minImprovementPercent: 100}");
  world.conduct["tp2"].tokens_per_second = 1800;
  world.run_until_rest();
  const auto workers = world.worker_uids();

  world.edit("sweep: {minImprovementPercent: 5}");
  Json& stored = *world.api->find("ConfigMap", "chat-record");
  planner::Record record = planner::read_record(stored);
  record.spec["sweep"]["minImprovementPercent"] = 5;
  stored["data"] = planner::record_data(planner::write_record(record));
  expect_end("False/AwaitingApproval", "1×TP8");
  EXPECT_EQ(world.worker_uids(), workers);
}

}  // namespace
}  // namespace relayout::controller
