// How a winner comes to be promoted, and what becomes of the promotion.
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;

using Promoting = Sweeping;

TEST_F(Promoting, ASoakComesBeforeThePromotion) {
  world.edit("sweep: {soak: 1h}");
  world.run_until([&] { return world.condition("Benchmarked") == "False/Soaking"; });
  EXPECT_THAT(world.condition("Promoted"), ::testing::StartsWith("False"));
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_THAT(world.message("Promoted"), HasSubstr("1,000 of 1,000 responses were valid"));
}

TEST_F(Promoting, AFailedSoakRestoresTheBaseline) {
  world.edit("sweep: {soak: 1h}");
  world.conduct["tp2"].invalid_in_soak = 100;
  expect_end("False/SoakFailed", "1×TP8");
}

TEST_F(Promoting, ASoakMayLapseNoMoreThanTheBaselineDid) {
  world.edit("sweep: {soak: 1h}");
  world.conduct["tp2"].invalid_in_soak = 100;
  world.conduct["tp2"].invalid_reason = "repetition";
  expect_end("False/SoakFailed", "1×TP8");
  EXPECT_THAT(world.message("Promoted"), HasSubstr("(100 repetition) against 0"));
}

TEST_F(Promoting, ASoakWhoseLengthIsEditedBeginsAgain) {
  world.edit("sweep: {soak: 1h}");
  world.run_until([&] { return world.measured.size() == 4; });
  world.edit("sweep: {soak: 10h}");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(std::ranges::count(world.measured, "tp2/soak"), 2);
}

TEST_F(Promoting, APriceDisturbsNeitherTheSweepNorItsPromotion) {
  run_until_measuring("tp4");
  world.edit("gpus: {pricePerHour: 2.5}");
  expect_end("True/CandidatePromoted", "4×TP2");
  const auto workers = world.worker_uids();
  const Json sweep = world.status()["sweep"];

  world.edit("gpus: {pricePerHour: 4}");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.worker_uids(), workers);
  EXPECT_EQ(world.status()["sweep"], sweep);
  EXPECT_EQ(world.measured.size(), 3);
  EXPECT_THAT(world.condition("Stalled"), ::testing::Not(::testing::StartsWith("True")));
}

TEST_F(Promoting, APromotionIsNotGivenUpUncompared) {
  world.run_until_rest();
  for (const double rival : {1000, 1500}) {
    world.conduct["tp4"].tokens_per_second = rival;
    world.command("rerun", std::to_string(rival));
    lose_job_of("tp2");
    lose_job_of("tp2");
    expect_end("True/CandidatePromoted", "4×TP2");
    EXPECT_THAT(world.message("Promoted"), HasSubstr("tp2 could not be compared"));
  }
  world.command("approve");
  expect_end("True/CandidatePromoted", "2×TP4");

  world.conduct.clear();
  world.command("rerun", "all equal");
  expect_end("False/BaselineRetained", "1×TP8");
}

TEST_F(Promoting, ManualWaitsForAnApprovalOfTheseResults) {
  world.edit("sweep: {promotion: Manual}");
  run_until_measuring("tp4");
  world.command("approve", "too-early");
  expect_end("False/AwaitingApproval", "1×TP8");

  const std::string first = world.status()["sweep"]["id"];
  world.command("rerun");
  world.run_until_rest();
  world.command("approve", first);
  expect_end("False/AwaitingApproval", "1×TP8");

  world.command("approve", world.status()["sweep"]["id"]);
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Promoting, AnApprovalYieldsToAnAbortOrARevertThatIsSeenWithIt) {
  world.edit("sweep: {promotion: Manual}");
  world.run_until_rest();
  for (const char* withdrawal : {"abort", "revert"}) {
    world.command("approve", withdrawal);
    world.command(withdrawal);
    expect_end("False/AwaitingApproval", "1×TP8");
  }
  world.command("approve", "after all");
  expect_end("True/CandidatePromoted", "4×TP2");
}

TEST_F(Promoting, OutdatedResultsCannotBeApproved) {
  world.edit("sweep: {promotion: Manual}");
  world.run_until_rest();
  world.edit("layout: {contextLength: 4096}");
  world.command("approve");
  expect_end("False/AwaitingApproval", "1×TP8");
  EXPECT_EQ(world.status()["sweep"]["outdated"], true);
}

TEST_F(Promoting, NeverOnlyReports) {
  world.edit("sweep: {promotion: Never}");
  world.run_until_rest();
  world.command("approve");
  expect_end("False/PromotionDisabled", "1×TP8");
  EXPECT_EQ(world.status()["sweep"]["winner"], "tp2");
}

TEST_F(Promoting, NeverStopsASoakAndManualReopensTheApproval) {
  world.edit("sweep: {soak: 1h}");
  world.run_until([&] { return is_soaking(); });
  world.edit("sweep: {promotion: Never}");
  expect_end("False/PromotionDisabled", "1×TP8");

  world.edit("sweep: {promotion: Manual}");
  expect_end("False/AwaitingApproval", "1×TP8");
  world.command("approve");
  expect_end("True/CandidatePromoted", "4×TP2");
}

class Promoted : public Sweeping {
 protected:
  void SetUp() override {
    world.run_until_rest();
    winners = world.worker_uids();
    world.measured.clear();
  }
  void TearDown() override { EXPECT_THAT(world.measured, ::testing::IsEmpty()); }

  std::set<std::string> winners;
};

TEST_F(Promoted, RevertReturnsToTheSpec) {
  world.command("revert");
  expect_end("False/Reverted", "1×TP8");
}

TEST_F(Promoted, RemovingTheSweepReturnsToTheSpec) {
  world.edit("sweep: null");
  expect_end("False/BaselineRetained", "1×TP8", "");
}

TEST_F(Promoted, WritingTheWinnerInRestartsNothing) {
  world.edit("{sweep: null, layout: {replicas: 4, tensorParallel: 2}}");
  expect_end("False/BaselineRetained", "4×TP2", "");
  EXPECT_EQ(world.worker_uids(), winners);
}

TEST_F(Promoted, OtherEditsRollOutOnTheWinner) {
  world.edit("engine: {image: newer}");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_NE(world.worker_uids(), winners);
  EXPECT_EQ(world.status()["sweep"]["outdated"], true);
}

TEST_F(Promoted, AnAmbiguousEditLeavesTheWorkersAndNamesTheWaysOut) {
  for (const char* edit :
       {"layout: {replicas: 2, tensorParallel: 4}",
        "{layout: {replicas: 1, tensorParallel: 8}, sweep: {candidates: null}}"}) {
    world.edit(edit);
    world.run_until_rest();
    EXPECT_EQ(world.condition("Stalled"), "True/PromotionConflict");
    EXPECT_THAT(world.message("Stalled"), HasSubstr("relayout export chat"));
    EXPECT_THAT(world.message("Stalled"), HasSubstr("relayout revert chat"));
    EXPECT_EQ(world.worker_uids(), winners);
  }
}

TEST_F(Promoted, ErasedStatusIsWrittenAgain) {
  const Json sweep = world.status()["sweep"];
  world.layout().erase("status");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.status()["sweep"], sweep);
}

}  // namespace
}  // namespace relayout::controller
