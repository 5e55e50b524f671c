// `approve --candidate`: a person promotes a layout that passed, though it did not win.
#include "sweep/choice.h"

#include "engines/engine.h"
#include "planner/record.h"
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;

class Choosing : public Sweeping {
 protected:
  void choose(const std::string& candidate) {
    const std::string id = world.status()["sweep"]["id"];
    world.command("choose", fmt::format("{}/{}/{}", id, candidate, ++choices_));
  }

  std::string objection_to(const std::string& candidate) {
    const auto record = planner::read_record(*world.api->find("ConfigMap", "chat-record"));
    return against_choice(engines::resolve(world.layout()), record, candidate).value_or("");
  }

 private:
  int choices_ = 0;
};

TEST_F(Choosing, TheRunnerUpIsSoakedAndTakesTheWinnersPlace) {
  world.edit("sweep: {soak: 10m}");
  expect_end("True/CandidatePromoted", "4×TP2");
  choose("tp4");
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.measured.back(), "tp4/soak");
  EXPECT_THAT(world.message("Promoted"), HasSubstr("A person chose tp4 over the winner, tp2."));
  EXPECT_EQ(world.candidate("tp2")["reason"], "Better");
  EXPECT_THAT(objection_to("tp4"), HasSubstr("has promoted tp4 already"));

  world.edit("sweep: {minImprovementPercent: 5}");
  expect_end("True/CandidatePromoted", "2×TP4");
  EXPECT_EQ(world.status()["sweep"]["winner"], "tp4");

  choose("tp2");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.message("Promoted"), HasSubstr("A person chose tp2. "));
}

TEST_F(Choosing, OneThatIsMerelyNoWorseIsPromotedThoughTheOperatorIsKilledAtAnyWrite) {
  int struck = 0;
  for (int write = 1; struck == write - 1 && !HasFailure(); ++write) {
    World each{kSweepSpec};
    each.conduct = {{"tp4", {1000}}, {"tp2", {900}}};
    each.run_until_rest();
    ASSERT_EQ(each.condition("Promoted"), "False/BaselineRetained");
    each.command("choose", dig_string(each.status(), {"sweep", "id"}) + "/tp4");
    each.api->after_write = [&, fatal = each.api->writes + write](int number) {
      if (number != fatal) return;
      struck = write;
      throw Killed{};
    };
    each.run_until_rest();
    EXPECT_EQ(each.workers(), "2×TP4") << write;
    EXPECT_THAT(each.message("Promoted"), HasSubstr("A person chose tp4 over the baseline."));
  }
  EXPECT_GT(struck, 5);
}

TEST_F(Choosing, OneThatFailsItsSoakLeavesTheWinnerServing) {
  world.edit("sweep: {soak: 10m}");
  world.conduct["tp4"].invalid_in_soak = 100;
  world.run_until_rest();
  choose("tp4");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.message("Promoted"), HasSubstr("tp4 was chosen, but failed its soak"));
  EXPECT_THAT(objection_to("tp4"), HasSubstr("cannot vouch for tp4"));

  world.edit("sweep: {minImprovementPercent: 5}");
  EXPECT_THAT(objection_to("tp4"), HasSubstr("has not judged its results by yet"));
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(objection_to("tp4"), HasSubstr("cannot vouch for tp4"));
}

TEST_F(Choosing, ARerunUndoesNoChoiceByItself) {
  world.run_until_rest();
  choose("tp4");
  world.run_until_rest();
  for (const double others : {2000, 1000}) {
    world.conduct = {{"tp4", {1000}}, {"tp2", {others}}};
    world.command("rerun", std::to_string(others));
    expect_end("True/CandidatePromoted", "2×TP4");
  }
}

TEST_F(Choosing, AChoiceThatFailsANewGateBringsNoRevertedWinnerBackNorComesBackItself) {
  world.edit("sweep: {soak: 10m}");
  world.conduct["tp4"].ttft_ms = 900;
  world.run_until_rest();
  world.command("revert");
  world.run_until_rest();
  choose("tp4");
  world.run_until([&] { return is_soaking(); });
  world.edit("sweep: {gates: {maxTtftP95: 500ms}}");
  expect_end("False/AwaitingApproval", "1×TP8");

  world.command("approve");
  world.run_until([&] { return is_soaking(); });
  world.edit("sweep: {gates: {maxTtftP95: 5s}}");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.status()["sweep"]["winner"], "tp2");
}

TEST_F(Choosing, WhatTheResultsDoNotVouchForChangesNothing) {
  world.edit("sweep: {promotion: Manual}");
  world.conduct["tp4"].invalid = 100;
  run_until_measuring("tp2");
  EXPECT_THAT(objection_to("tp2"), HasSubstr("still running"));
  world.run_until_rest();
  const auto before = world.worker_uids();
  for (const auto& [candidate, why] : {std::pair{"tp4", "baseline and tp2 passed"},
                                       {"tp3", "has no candidate \"tp3\""},
                                       {"", "has no candidate"},
                                       {"baseline", "revert returns to it"}}) {
    EXPECT_THAT(objection_to(candidate), HasSubstr(why));
    choose(candidate);
    world.run_until_rest();
  }
  for (const char* value : {"tp2", "9-abcdef/tp2"}) {
    world.command("choose", value);
    world.run_until_rest();
  }
  world.edit("sweep: {promotion: Never}");
  choose("tp2");
  expect_end("False/PromotionDisabled", "1×TP8");
  EXPECT_EQ(world.worker_uids(), before);

  world.edit("{sweep: {promotion: Manual}, layout: {contextLength: 4096}}");
  choose("tp2");
  expect_end("False/AwaitingApproval", "1×TP8");
  EXPECT_THAT(objection_to("tp2"), HasSubstr("was edited after its sweep"));
}

TEST_F(Choosing, OneWhoseResultIsGoneIsNotPromoted) {
  world.run_until_rest();
  for (Json* result : world.api->all("ConfigMap", "bench")) {
    if (dig_string(*result, {"metadata", "name"}).find("-tp4-") == std::string::npos) continue;
    world.api->erase(*result);
    break;
  }
  choose("tp4");
  expect_end("True/CandidatePromoted", "4×TP2");
}

}  // namespace
}  // namespace relayout::controller
