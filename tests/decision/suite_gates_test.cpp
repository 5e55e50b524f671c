#include "decision/suite_gates.h"

#include <gmock/gmock.h>

#include "tests/results/rounds.h"

namespace relayout::decision {
namespace {

using namespace std::chrono_literals;

class SuiteGates : public ::testing::Test {
 protected:
  std::optional<GateState> state(std::string_view gate) const {
    for (const GateResult& result : check_gates(gates, suite, cases, 2)) {
      if (result.gate == gate) return result.state;
    }
    return std::nullopt;
  }
  bool certain() const { return certainly_failed(gates, suite, cases).has_value(); }
  std::vector<Round>& rounds() { return cases[0].rounds; }

  api::Gates gates;
  api::Suite suite{
      .name = "chat", .rounds = 3, .settings = api::ChatSuite{.users = {32}, .window = 1min}};
  std::vector<Case> cases{fixtures::case_at({1, 1, 1})};
};

TEST_F(SuiteGates, ValidityIsJudgedOnTheWholeSuite) {
  fixtures::spoil(rounds()[0], 3);
  EXPECT_EQ(state("minValidPercent"), GateState::kPassed) << "exactly 99.9%";
  fixtures::spoil(rounds()[1], 1);
  EXPECT_EQ(state("minValidPercent"), GateState::kFailed);
  suite.settings = api::MatrixSuite{};
  EXPECT_EQ(state("minValidPercent"), GateState::kPassed);
  suite.settings = api::ArrivalSuite{};
  EXPECT_EQ(state("minValidPercent"), std::nullopt);
  suite.name = "soak";
  EXPECT_EQ(min_valid_percent(gates, suite), 99.9);
}

TEST_F(SuiteGates, LapsesFailTheDefaultOnlyPastHalfAndAStatedMinimumAtOnce) {
  for (Round& round : rounds()) fixtures::spoil(round, 500, "noAnswer");
  EXPECT_EQ(state("minValidPercent"), GateState::kPassed);
  gates.min_valid_percent = 60;
  EXPECT_EQ(state("minValidPercent"), GateState::kFailed);
  gates = {};
  fixtures::spoil(rounds()[0], 1, "repetition");
  EXPECT_EQ(state("minValidPercent"), GateState::kFailed);
}

TEST_F(SuiteGates, AnUnknownTimePerTokenMeetsNoLimit) {
  gates.max_tpot_p95 = 1h;
  suite.settings = api::MatrixSuite{};
  for (Round& round : rounds()) round.tpot_ms = results::Percentiles{10, 10, 10};
  EXPECT_EQ(state("maxTpotP95"), GateState::kPassed);
  rounds()[1].tpot_ms.reset();
  rounds()[1].unknown_tpot = 1000;
  EXPECT_EQ(state("maxTpotP95"), GateState::kUnknown);
}

TEST_F(SuiteGates, AFailureIsCertainOnlyWhenTheRestCannotMendIt) {
  rounds().resize(1);
  fixtures::spoil(rounds()[0], 5);
  EXPECT_FALSE(certain());
  fixtures::spoil(rounds()[0], 100);
  EXPECT_TRUE(certain());

  suite.settings = api::MatrixSuite{.cases = {{.requests = 1000}}};
  rounds() = {fixtures::round_at(1)};
  fixtures::spoil(rounds()[0], 60);
  EXPECT_FALSE(certain()) << "2% of the 3,000 planned";
  fixtures::spoil(rounds()[0], 1);
  EXPECT_TRUE(certain());
}

TEST_F(SuiteGates, LatencyIsTheMedianOfRounds) {
  gates.max_ttft_p95 = 2s;
  rounds()[0].ttft_ms->p95 = 9000;
  EXPECT_EQ(state("maxTtftP95"), GateState::kPassed);
  rounds().resize(2);
  EXPECT_FALSE(certain());
  rounds()[1].ttft_ms->p95 = 2001;
  EXPECT_TRUE(certain());
}

TEST_F(SuiteGates, AChatWithoutAVisibleAnswerDoesNotPassItsLimit) {
  gates.max_answer_start_p95 = 60s;
  for (Round& round : rounds()) round.answer_start_ms.reset();
  EXPECT_EQ(state("maxAnswerStartP95"), GateState::kUnknown);
  suite.settings = api::PrefixCacheSuite{};
  EXPECT_EQ(state("maxAnswerStartP95"), GateState::kNotChecked);
}

TEST_F(SuiteGates, MissingTelemetryIsNeverAPassOrAFailure) {
  EXPECT_EQ(state("maxEccErrors"), GateState::kNotChecked);
  gates = {.max_ecc_errors = 0, .min_gpu_memory_headroom = parse_quantity("10Gi")};
  EXPECT_EQ(state("maxEccErrors"), GateState::kUnknown);
  for (Round& round : rounds()) fixtures::add_gpus(round, 2, 15);
  EXPECT_EQ(state("minGpuMemoryHeadroom"), GateState::kPassed);
  rounds()[1].gpus[0].frozen = true;
  EXPECT_EQ(state("minGpuMemoryHeadroom"), GateState::kUnknown);
  rounds()[1].gpus.erase(rounds()[1].gpus.begin());
  EXPECT_EQ(state("minGpuMemoryHeadroom"), GateState::kUnknown);
  EXPECT_FALSE(certain());

  rounds()[2].gpus[1].min_free_bytes = 9 * fixtures::kGiB;
  rounds()[2].gpus[1].ecc_errors = 1;
  EXPECT_EQ(state("minGpuMemoryHeadroom"), GateState::kFailed);
  EXPECT_EQ(state("maxEccErrors"), GateState::kFailed);
}

TEST_F(SuiteGates, EveryAcceptanceCheckMustRunAndPass) {
  suite.settings = api::AcceptanceSuite{{api::Check::kTools, api::Check::kVision}};
  cases = {fixtures::case_at({1}, "Tools")};
  rounds()[0].acceptance = results::Acceptance{.passed = true};
  EXPECT_EQ(state("acceptance"), GateState::kUnknown);
  cases.push_back(cases[0]);
  cases[1].name = "Vision";
  EXPECT_EQ(state("acceptance"), GateState::kPassed);
  cases[1].rounds[0].acceptance->passed = false;
  EXPECT_EQ(state("acceptance"), GateState::kFailed);
}

}  // namespace
}  // namespace relayout::decision
