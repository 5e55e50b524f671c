#include "decision/decision.h"

#include <gmock/gmock.h>

#include "tests/decision/published.h"
#include "tests/results/rounds.h"

namespace relayout::decision {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

class Decide : public ::testing::Test {
 protected:
  Decide() { trials.reserve(8); }

  Trial& add(std::string name, int width, const std::vector<double>& rates,
             bool speculates = false) {
    Trial& trial = trials.emplace_back();
    trial.variant.name = std::move(name);
    trial.variant.workers.layout = {.replicas = 8 / width, .tensor_parallel = width};
    if (speculates) trial.variant.workers.layout.speculative = {api::SpeculativeMethod::kDSpark, 3};
    if (!rates.empty()) trial.measurements.push_back({1, "chat", fixtures::run_at(rates)});
    return trial;
  }
  Trial& steady(std::string name, int width, double rate, bool speculates = false) {
    return add(std::move(name), width, {rate * 0.99, rate, rate * 1.01}, speculates);
  }
  static std::vector<results::Round>& rounds(Trial& trial) {
    return trial.measurements.back().run.cases[0].rounds;
  }
  static void watch_gpus(Trial& trial, double free_gib) {
    for (results::Round& round : rounds(trial)) fixtures::add_gpus(round, 8, free_gib);
  }
  static void answer_with(Trial& trial, double tokens) {
    for (results::Round& round : rounds(trial)) round.work = fixtures::work_of(tokens);
  }
  static void lapse(Trial& trial, int responses) {
    for (results::Round& round : rounds(trial)) fixtures::spoil(round, responses, "noAnswer");
  }
  Decision decided() const { return decide(sweep, trials); }
  Outcome outcome() const { return decided().outcome; }

  api::SweepSpec sweep{.suites = {{.name = "chat",
                                   .rounds = 3,
                                   .settings = api::ChatSuite{.users = {32}, .window = 1min}}},
                       .objective = {.suite = "chat"}};
  std::vector<Trial> trials;
};

TEST_F(Decide, PromotesTheHighestGainAndSaysWhy) {
  steady("baseline", 8, 1642);
  steady("tp4", 4, 2439);
  steady("tp2-dspark", 2, 3467.6, true);
  const Decision decision = decided();
  EXPECT_EQ(decision.outcome, Outcome::kWinner);
  EXPECT_EQ(decision.winner, "tp2-dspark");
  EXPECT_EQ(
      decision.message,
      "tp2-dspark (4×TP2) serves 3,468 tok/s, +111% on baseline (95% interval +99.3% to +124%); it "
      "differs in parallelism and speculation, so the gain belongs to neither alone.");
  EXPECT_THAT(decision.warnings, Contains(HasSubstr("sweep.vary")));
  EXPECT_EQ(decision.layouts[1].reason, Reason::kBetter);
  EXPECT_EQ(to_json(parse_decision(to_json(decision))), to_json(decision));

  trials[2].measurements[0].run.simulated = true;
  EXPECT_THAT(decided().message, HasSubstr("a simulated 3,468 tok/s"));
}

TEST_F(Decide, OnlyMeasuresALoneBaseline) {
  steady("baseline", 8, 1000);
  steady("twin", 8, 2000).variant.same_as = "baseline";
  EXPECT_EQ(outcome(), Outcome::kBaselineRetained);
  EXPECT_THAT(decided().message, HasSubstr("1,000 tok/s"));
}

TEST_F(Decide, TellsASmallGainFromAnUnprovenOne) {
  steady("baseline", 8, 1000);
  steady("equal", 4, 1020);
  EXPECT_EQ(outcome(), Outcome::kBaselineRetained);
  steady("lucky", 2, 1045);
  EXPECT_EQ(outcome(), Outcome::kInconclusive);
  EXPECT_THAT(decided().message, AllOf(HasSubstr("lucky"), HasSubstr("within noise")));
  EXPECT_EQ(decided().winner, "");
}

TEST_F(Decide, PassesOverAHigherGainThatIsNoise) {
  steady("baseline", 8, 1000);
  add("wild", 4, {820, 1350, 2230});
  steady("sure", 2, 1220);
  EXPECT_EQ(decided().winner, "sure");
}

TEST_F(Decide, BarsACandidateThatLapsesMoreThanTheBaseline) {
  lapse(steady("baseline", 8, 1000), 20);
  lapse(steady("alike", 4, 1500), 22);
  lapse(steady("brooding", 2, 2000), 100);
  EXPECT_EQ(outcome(), Outcome::kWinner);
  EXPECT_EQ(decided().winner, "alike");
  EXPECT_TRUE(decided().layouts[1].change);
  EXPECT_THAT(
      decided().layouts[2].message,
      AllOf(HasSubstr("minValidPercent"), HasSubstr("300 noAnswer"), HasSubstr("against 60")));
  EXPECT_TRUE(certain_failure(sweep, trials[2], trials[0]));
}

TEST_F(Decide, AsksForApprovalOfOtherWorkAndPrefersTheSameWork) {
  answer_with(steady("baseline", 8, 1000), 100);
  answer_with(steady("curt", 4, 2000), 40);
  EXPECT_EQ(outcome(), Outcome::kNeedsApproval);
  EXPECT_THAT(decided().message, HasSubstr("answers average 40.0 tokens against 100.0"));
  EXPECT_FALSE(decided().layouts[1].change);

  answer_with(steady("honest", 2, 1200), 100);
  EXPECT_EQ(outcome(), Outcome::kWinner);
  EXPECT_EQ(decided().winner, "honest");
  EXPECT_EQ(decided().layouts[1].reason, Reason::kWithheld);
}

TEST_F(Decide, AsksForApprovalOfMoreGpusThatEachDoLess) {
  steady("baseline", 2, 1000).variant.workers.layout.replicas = 1;
  Trial& doubled = steady("doubled", 2, 1380);
  doubled.variant.workers.layout.replicas = 2;
  EXPECT_EQ(outcome(), Outcome::kNeedsApproval);
  EXPECT_THAT(decided().message,
              AllOf(HasSubstr("+38.0% on baseline"), HasSubstr("4 GPUs against 2"),
                    HasSubstr("345.0 tok/s per GPU against 500.0 (-31.0%)")));
  doubled.measurements[0].run = fixtures::run_at({2000, 2000, 2000});
  EXPECT_EQ(outcome(), Outcome::kWinner);
}

TEST_F(Decide, AsksForApprovalOfALatencyThatFailedRequestsImproved) {
  sweep.objective.metric = api::Metric::kTtftP95;
  sweep.gates.min_valid_percent = 50;
  for (const char* name : {"baseline", "shedding"}) {
    steady(name, 8, 1000)
        .measurements[0]
        .run.cases.push_back(fixtures::case_at({1, 1, 1}, "users=1"));
  }
  for (results::Round& round : rounds(trials[1])) {
    fixtures::spoil(round, 400, "httpStatus");
    round.ttft_ms->p95 = 100;
  }
  EXPECT_EQ(outcome(), Outcome::kNeedsApproval);
  EXPECT_THAT(decided().message, HasSubstr("its gain lies in cases with invalid responses"));
}

TEST_F(Decide, BarsAFasterCandidateThatFails) {
  sweep.gates.min_gpu_memory_headroom = parse_quantity("10Gi");
  watch_gpus(steady("baseline", 8, 1000), 20);
  watch_gpus(steady("empty", 4, 2000), 20);
  fixtures::spoil(rounds(trials.back())[0], 50);
  watch_gpus(steady("tight", 4, 2000), 9);
  steady("unwatched", 4, 2000);
  watch_gpus(steady("restarted", 4, 2000), 20);
  trials.back().restarts = 1;
  add("oom", 1, {}).failure = Failure{Reason::kOutOfMemory, "CUDA out of memory."};

  const Decision decision = decided();
  EXPECT_EQ(decision.outcome, Outcome::kNoCandidatePassed);
  EXPECT_THAT(decision.layouts[1].message, HasSubstr("50 emptyText"));
  EXPECT_FALSE(decision.layouts[1].change);
  EXPECT_THAT(decision.layouts[2].message, HasSubstr("9.0 GiB free"));
  EXPECT_EQ(decision.layouts[3].reason, Reason::kGateUnknown);
  EXPECT_THAT(decision.layouts[4].message, HasSubstr("maxRestarts"));
  EXPECT_EQ(decision.layouts[5].reason, Reason::kOutOfMemory);
  EXPECT_FALSE(certain_failure(sweep, trials[0], trials[0]));
  for (const Trial& trial : std::span(trials).subspan(1))
    EXPECT_TRUE(certain_failure(sweep, trial, trials[0])) << trial.variant.name;
}

TEST_F(Decide, PromotesNoLoserWhenTheBaselinesTelemetryDropsOut) {
  sweep.gates.min_gpu_memory_headroom = parse_quantity("10Gi");
  watch_gpus(steady("baseline", 8, 1000), 20);
  rounds(trials[0])[1].gpus.clear();
  watch_gpus(steady("slower", 4, 800), 20);
  EXPECT_EQ(outcome(), Outcome::kBaselineRetained);
  EXPECT_THAT(decided().warnings, Contains(HasSubstr("could not be checked")));
}

TEST_F(Decide, AsksBeforeReplacingAFailingBaselineByASlowerLayout) {
  sweep.gates.min_gpu_memory_headroom = parse_quantity("10Gi");
  watch_gpus(steady("baseline", 8, 1000), 5);
  watch_gpus(steady("slowest", 2, 700), 20);
  watch_gpus(steady("slower", 4, 800), 20);
  EXPECT_EQ(outcome(), Outcome::kNeedsApproval);
  EXPECT_EQ(decided().winner, "slower");
  watch_gpus(steady("faster", 1, 1500), 20);
  EXPECT_EQ(outcome(), Outcome::kWinner);
}

TEST_F(Decide, IsInconclusiveWithoutASoundFigureOnEitherSide) {
  const std::pair<const char*, void (*)(Trial&)> faults[] = {
      {"zero", [](Trial& trial) { rounds(trial)[1].output_tokens_per_second = 0; }},
      {"missing", [](Trial& trial) { rounds(trial)[1].output_tokens_per_second.reset(); }},
      {"disturbed", [](Trial& trial) { rounds(trial)[1].disturbed = true; }},
      {"other requests", [](Trial& trial) { rounds(trial)[1].fingerprint = "other"; }}};
  for (const auto& [why, apply] : faults) {
    for (const int side : {0, 1}) {
      trials.clear();
      steady("baseline", 8, 1000);
      steady("tp4", 4, 2000);
      apply(trials[side]);
      EXPECT_EQ(outcome(), Outcome::kInconclusive) << why << side;
    }
  }
}

TEST_F(Decide, IsInconclusiveWithoutTheBaseline) {
  add("baseline", 8, {}).failure = Failure{Reason::kBenchmarkLost, "Its Job was lost twice."};
  trials[0].restarts = 3;
  steady("tp4", 4, 2000);
  EXPECT_EQ(outcome(), Outcome::kInconclusive);
  EXPECT_THAT(decided().message, HasSubstr("lost twice"));
}

TEST_F(Decide, ShowsProgressButPromotesNothingUnfinished) {
  steady("baseline", 8, 1000);
  add("tp4", 4, {2000}).measurements[0].run.complete = false;
  EXPECT_EQ(decided().layouts[1].output_tokens_per_second, 2000);
  EXPECT_EQ(decided().winner, "");
  EXPECT_FALSE(certain_failure(sweep, trials[1], trials[0]));
}

TEST_F(Decide, ASecondPassExposesALuckyLaunch) {
  sweep.passes = 2;
  steady("baseline", 8, 1000)
      .measurements.push_back({2, "chat", fixtures::run_at({990, 1000, 1010})});
  Trial& candidate = steady("tp4", 4, 1200);
  EXPECT_EQ(decided().layouts[1].reason, Reason::kNotMeasured);
  candidate.measurements.push_back({2, "chat", fixtures::run_at({990, 1000, 1010})});
  EXPECT_EQ(outcome(), Outcome::kInconclusive);
  candidate.measurements[1].run = fixtures::run_at({1190, 1200, 1210});
  EXPECT_EQ(outcome(), Outcome::kWinner);
}

TEST_F(Decide, ExpectsASuiteOnlyOfTheLayoutsThatItNames) {
  sweep.gates.max_regression_percent = 5;
  sweep.suites.push_back(sweep.suites[0]);
  sweep.suites[1].name = "crowd";
  sweep.suites[1].only = {"tp2"};
  steady("baseline", 8, 1000);
  steady("tp4", 4, 1500);
  Trial& crowded = steady("tp2", 2, 2000);
  EXPECT_EQ(decided().winner, "tp4");
  crowded.measurements.push_back(
      {1, "crowd", {.cases = {fixtures::case_at({1}, "users=32", "crowd")}}});
  EXPECT_EQ(decided().winner, "tp2");
}

TEST_F(Decide, OneRegressedCaseOutweighsAGoodAverage) {
  sweep.gates.max_regression_percent = 5;
  steady("baseline", 8, 1000)
      .measurements[0]
      .run.cases.push_back(fixtures::case_at({100, 100, 100}, "users=1"));
  auto& cases = steady("tp4", 4, 3000).measurements[0].run.cases;
  cases.push_back(fixtures::case_at({80, 80, 80}, "users=1"));
  EXPECT_THAT(decided().layouts[1].message, AllOf(HasSubstr("20.0% worse"), HasSubstr("users=1")));
  cases[1] = fixtures::case_at({70, 90, 115}, "users=1");
  EXPECT_EQ(outcome(), Outcome::kWinner) << "that loss is within noise";
}

TEST_F(Decide, ARegressionIsCertainOnceBothHaveFinishedItsSuite) {
  sweep.gates.max_regression_percent = 5;
  sweep.suites.push_back(sweep.suites[0]);
  sweep.suites[1].name = "later";
  Trial& baseline = steady("baseline", 8, 1000);
  Trial& slower = steady("tp4", 4, 800);
  EXPECT_FALSE(certain_failure(sweep, slower, baseline)) << "the baseline has a suite to go";

  baseline.measurements.push_back(
      {1, "later", {.cases = {fixtures::case_at({1, 1, 1}, "users=32", "later")}}});
  EXPECT_TRUE(certain_failure(sweep, slower, baseline));
  EXPECT_THAT(decided().layouts[1].message, HasSubstr("failed maxRegressionPercent"));

  slower.measurements[0].run.complete = false;
  EXPECT_FALSE(certain_failure(sweep, slower, baseline)) << "more rounds may change it";
}

TEST_F(Decide, FollowsTheObjectivesMetric) {
  steady("baseline", 8, 1000);
  for (results::Round& round : rounds(steady("quick", 4, 700))) round.ttft_ms->p95 = 600;
  steady("small", 2, 600).variant.workers.layout.replicas = 1;
  EXPECT_EQ(outcome(), Outcome::kBaselineRetained);
  sweep.objective.metric = api::Metric::kOutputThroughputPerGpu;
  EXPECT_EQ(decided().winner, "small");
  sweep.objective.metric = api::Metric::kTokensPerJoule;
  EXPECT_EQ(outcome(), Outcome::kInconclusive);
  sweep.objective.metric = api::Metric::kTtftP95;
  EXPECT_THAT(decided().message,
              HasSubstr("quick (2×TP4) has a p95 time to first token of 600 ms, -40.0%"));
  EXPECT_THAT(
      decided().trade_offs,
      Contains("baseline has more throughput than quick: 1,000 tok/s against 700.0 tok/s."));
}

TEST_F(Decide, SeparatesTheSettingsOfAGrid) {
  steady("baseline", 4, 1000);
  steady("tp2-dspark", 2, 1800, true);
  steady("tp2", 2, 1200);
  steady("tp4-dspark", 4, 1500, true);
  const Decision decision = decided();
  ASSERT_EQ(decision.effects.size(), 2);
  for (const Effect& effect : decision.effects) {
    EXPECT_NEAR(effect.percent, effect.setting == "parallelism" ? 20 : 50, 1e-6) << effect.setting;
    EXPECT_EQ(effect.pairs.size(), 2);
  }
  EXPECT_THAT(decision.warnings, Not(Contains(HasSubstr("sweep.vary"))));
}

TEST_F(Decide, PrefersThePublishedUpgradeAndAsksForApproval) {
  sweep = {.suites = {{.name = "matrix", .rounds = 3, .settings = api::MatrixSuite{}}},
           .objective = {.suite = "matrix"},
           .gates = {.max_regression_percent = 5}};
  add("baseline", 8, {}).measurements = {{1, "matrix", fixtures::published_run(0)}};
  add("v0-33", 8, {}).measurements = {{1, "matrix", fixtures::published_run(1)}};
  const Decision decision = decided();
  EXPECT_TRUE(decision.layouts[0].passed);
  EXPECT_TRUE(decision.layouts[1].passed);
  EXPECT_EQ(decision.winner, "v0-33");
  EXPECT_EQ(decision.outcome, Outcome::kNeedsApproval);
  EXPECT_THAT(decision.message,
              AllOf(HasSubstr("+14.8% on baseline in the 3 cases"), HasSubstr("only 3 of")));
}

TEST_F(Decide, TellsAWarningOnceWhateverItsFigures) {
  steady("baseline", 8, 1000).measurements[0].run.warnings = {"users=32: latency is 1.20 s."};
  steady("tp4", 4, 1000).measurements[0].run.warnings = {"users=32: latency is 640 ms.",
                                                         "users=64: latency is 990 ms."};
  EXPECT_THAT(decided().warnings,
              ::testing::ElementsAre("baseline: users=32: latency is 1.20 s. Likewise for tp4.",
                                     "tp4: users=64: latency is 990 ms."));
}

TEST_F(Decide, JudgesASoak) {
  sweep.soak = 1h;
  Trial& trial = add("tp4", 4, {});
  trial.measurements = {
      {1, "soak", {.complete = false, .cases = {fixtures::case_at({3549}, "users=32", "soak")}}}};
  fixtures::spoil(rounds(trial)[0], 2);
  EXPECT_FALSE(judge_soak(sweep, trial)) << "59 minutes may make up for it";
  trial.measurements[0].run.complete = true;
  EXPECT_THAT(judge_soak(sweep, trial)->message, HasSubstr("minValidPercent"));
  rounds(trial) = {fixtures::round_at(3549)};
  EXPECT_FALSE(judge_soak(sweep, trial));
  trial.restarts = 1;
  EXPECT_THAT(judge_soak(sweep, trial)->message, HasSubstr("1 restart"));
  trial.restarts = 0;
  rounds(trial) = {results::Round{}};
  EXPECT_TRUE(judge_soak(sweep, trial)) << "no request is no proof";
}

TEST_F(Decide, HoldsASoakToTheAnswersThatWon) {
  sweep.soak = 1h;
  answer_with(steady("baseline", 8, 1000), 100);
  answer_with(steady("tp4", 4, 2000), 50);
  for (Trial& trial : trials) lapse(trial, 10);
  const auto breach = [&](double tokens, int lapses) {
    Trial soak{.variant = trials[1].variant};
    soak.measurements = {{1, "soak", {.cases = {fixtures::case_at({2000}, "users=32", "soak")}}}};
    answer_with(soak, tokens);
    lapse(soak, lapses);
    return judge_soak(sweep, soak, trials).value_or(Failure{}).message;
  };
  EXPECT_EQ(breach(50, 12), "") << "its shorter answers were approved";
  EXPECT_THAT(breach(50, 100), HasSubstr("100 noAnswer"));
  EXPECT_THAT(breach(10, 12), HasSubstr("other work in the soak"));

  std::get<api::ChatSuite>(sweep.suites[0].settings).conversations = "/chats.jsonl";
  EXPECT_EQ(breach(10, 12), "") << "the soak reaches conversations that no round did";
  EXPECT_THAT(breach(50, 100), HasSubstr("100 noAnswer"));
}

}  // namespace
}  // namespace relayout::decision
