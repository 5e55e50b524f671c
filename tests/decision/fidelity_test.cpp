#include "decision/fidelity.h"

#include <gmock/gmock.h>

#include "decision/comparison.h"
#include "decision/decision.h"
#include "decision/divergence.h"
#include "tests/results/continuations.h"
#include "tests/results/rounds.h"

namespace relayout::decision {
namespace {

using fixtures::fidelity_run;
using fixtures::moved_by;
using fixtures::on_both;
using results::Continuation;
using results::Sample;
using ::testing::AllOf;
using ::testing::HasSubstr;

FidelityComparison judged(const results::Run& before, const results::Run& after,
                          std::optional<double> most = {}) {
  return compare_fidelity(before.cases[0].rounds, after.cases[0].rounds, most);
}

fixtures::SampleEdit repeat_moved_by(double share) {
  return [=](Sample& sample) { sample.repeated = fixtures::continuation(share); };
}

void drop_logprobs(Continuation& one) { one.positions.clear(); }

TEST(MovedProbability, IsWhatTheListedTokensProve) {
  const results::Position base{{{1, 0.5}, {2, 0.3}, {3, 0.1}}};
  const std::tuple<const char*, results::Position, double> cases[] = {
      {"the same", base, 0},
      {"a near tie falls the other way", {{{2, 0.41}, {1, 0.39}, {3, 0.1}}}, 0.11},
      {"the last place changes hands", {{{1, 0.5}, {2, 0.3}, {4, 0.1}}}, 0},
      {"a likely token vanishes", {{{1, 0.5}, {3, 0.1}, {4, 0.05}}}, 0.25},
      {"no overlap, though both are flat", {{{7, 0.5}, {8, 0.5}}}, 1},
      {"the sampler ignores its probabilities", {{{3, 0.1}, {1, 0.5}, {2, 0.3}}}, 0.2}};
  for (const auto& [why, other, moved] : cases) {
    EXPECT_NEAR(moved_probability(base, other), moved, 1e-9) << why;
  }
}

TEST(Fidelity, IgnoresWhatFollowsANearTie) {
  const auto tied = [](uint16_t chosen, uint16_t rival) {
    return fidelity_run(on_both([=](Continuation& one) {
      one.positions[3] = {{{chosen, 0.401}, {rival, 0.399}}};
      for (size_t i = 4; i < 10; ++i) one.positions[i] = {{{chosen, 0.9}}};
      one.text += std::to_string(chosen);
    }));
  };
  const auto result = judged(tied(1, 2), tied(2, 1));
  EXPECT_EQ(result.verdict, Sameness::kSame);
  EXPECT_NEAR(*result.divergence_percent, 0.2 / 4, 1e-9);
}

TEST(Fidelity, SaysAtWhichLengthADivergenceBegins) {
  const auto result = judged(fidelity_run(), fidelity_run([](Sample& sample) {
                               moved_by(0.04, 1024)(sample);
                               if (sample.id == "8192-2") moved_by(0.2)(sample);
                             }));
  EXPECT_EQ(result.verdict, Sameness::kDiverged);
  EXPECT_EQ(result.begins_at_tokens, 1024);
  EXPECT_EQ(result.sizes.at(0).verdict, Sameness::kSame);
  EXPECT_EQ(result.message,
            "it diverges from 1,024 tokens of context on: by 8.00% at 8,192 tokens, and the limit "
            "is 1.50%");
  EXPECT_NEAR(*result.worst->before_percent - *result.worst->after_percent, 20, 1e-9);
}

TEST(Fidelity, TakesItsLimitFromTheBaselineAlone) {
  EXPECT_EQ(judged(fidelity_run(), fidelity_run(moved_by(0.014))).verdict, Sameness::kSame);
  EXPECT_EQ(judged(fidelity_run(), fidelity_run(moved_by(0.016))).verdict, Sameness::kDiverged);
  EXPECT_EQ(judged(fidelity_run(), fidelity_run(moved_by(0.016)), 4).verdict, Sameness::kSame);

  const results::Run noisy = fidelity_run(repeat_moved_by(0.02));
  EXPECT_NEAR(*judged(noisy, noisy).limit_percent, 6, 1e-9);
  EXPECT_EQ(judged(noisy, fidelity_run(moved_by(0.05))).verdict, Sameness::kSame);
  EXPECT_EQ(judged(noisy, fidelity_run(moved_by(0.07))).verdict, Sameness::kDiverged);

  const auto sick_cache = judged(fidelity_run(), noisy);
  EXPECT_EQ(sick_cache.verdict, Sameness::kDiverged);
  EXPECT_TRUE(sick_cache.worst->repeated);
}

TEST(Fidelity, NeverSaysSameWithoutTheData) {
  const results::Run sound = fidelity_run();
  const results::Run wild = fidelity_run(repeat_moved_by(0.15));
  const results::Run gappy = fidelity_run([](Sample& sample) {
    if (sample.id == "1024-1") sample.repeated.reset();
  });
  results::Run brief = sound;
  brief.cases[0].rounds[0].fidelity->samples.resize(8);
  brief.cases[0].rounds[0].fidelity->skipped = {8192};
  results::Run reseeded = sound;
  reseeded.cases[0].rounds[0].fingerprint = "other";
  results::Run bare = sound;
  bare.cases[0].rounds[0].fidelity.reset();
  const results::Run nan = fidelity_run(on_both([](Continuation& one) {
    one.positions.clear();
    one.broken = true;
  }));
  const std::tuple<const results::Run&, const results::Run&, const char*> cases[] = {
      {wild, wild, "diverges from itself by 15.0%"},
      {sound, gappy, "it lacks a valid answer to 1 prompt at 1,024 tokens"},
      {gappy, sound, "the baseline lacks a valid answer"},
      {sound, brief, "it took no prompt at 8,192 tokens"},
      {sound, reseeded, "the requests differ"},
      {sound, bare, "it lacks a valid answer to 4 prompts"},
      {bare, bare, "the baseline answered no prompt"},
      {sound, nan, "null or positive"}};
  for (const auto& [before, after, says] : cases) {
    const auto result = judged(before, after);
    EXPECT_EQ(result.verdict, Sameness::kWithheld) << says;
    EXPECT_THAT(result.message, HasSubstr(says));
  }
  EXPECT_EQ(judged(brief, sound).verdict, Sameness::kSame);
  EXPECT_THAT(judged(brief, sound).message, HasSubstr("context does not hold 8,192 tokens"));
}

TEST(Fidelity, SeesThroughMadeUpAnswers) {
  const std::pair<const char*, fixtures::SampleEdit> cheats[] = {
      {"constant probabilities", on_both([](Continuation& one) {
         for (auto& position : one.positions) position.tokens[0].probability = 1;
       })},
      {"other text", on_both([](Continuation& one) { one.text = "Buy now."; })},
      {"half the prompt", on_both([](Continuation& one) { one.prompt_tokens /= 2; })},
      {"one prompt without log-probabilities", [](Sample& sample) {
         moved_by(0.05)(sample);
         if (sample.id.ends_with("-0")) on_both(drop_logprobs)(sample);
       }}};
  for (const auto& [cheat, edit] : cheats) {
    EXPECT_EQ(judged(fidelity_run(), fidelity_run(edit)).verdict, Sameness::kDiverged) << cheat;
  }
  const auto flat = [](uint16_t chosen, uint16_t rival) {
    return fidelity_run(on_both([=](Continuation& one) {
      std::ranges::fill(one.positions, results::Position{{{chosen, 0.2}, {rival, 0.2}}});
    }));
  };
  EXPECT_EQ(judged(flat(1, 2), flat(2, 1)).verdict, Sameness::kDiverged);
}

TEST(Fidelity, ComparesTextWithoutLogProbabilities) {
  const results::Run mute = fidelity_run(on_both(drop_logprobs));
  const auto alike = judged(mute, mute);
  EXPECT_EQ(alike.verdict, Sameness::kSame);
  EXPECT_THAT(alike.message, HasSubstr("only text was compared"));
  EXPECT_FALSE(alike.weakened);
  EXPECT_TRUE(judged(fidelity_run(), mute).weakened);

  const auto apart =
      judged(mute, fidelity_run(on_both([](Continuation& one) { one.text = " w0 w1 w2 w3 xx"; })));
  EXPECT_EQ(apart.verdict, Sameness::kDiverged);
  EXPECT_NEAR(*apart.divergence_percent, 100.0 / 5, 1e-9);
}

TEST(Fidelity, ComparesTextWhereTokensAreSpelledOtherwise) {
  const auto result = judged(fidelity_run(), fidelity_run(on_both([](Continuation& one) {
                               for (auto& position : one.positions) position.tokens[0].token += 500;
                             })));
  EXPECT_EQ(result.verdict, Sameness::kSame);
  EXPECT_TRUE(result.weakened);
  EXPECT_THAT(result.message, HasSubstr("spell their tokens differently"));
}

TEST(Fidelity, ASizeThatOneLaunchRefusedIsNotSame) {
  results::Run twice = fidelity_run();
  results::Round& relaunch = twice.cases[0].rounds.emplace_back(fidelity_run().cases[0].rounds[0]);
  relaunch.fidelity->samples.resize(8);
  relaunch.fidelity->skipped = {8192};
  EXPECT_EQ(judged(fidelity_run(), twice).verdict, Sameness::kWithheld);
}

TEST(Fidelity, ComparesTheRoundsThatBothRan) {
  results::Run longer = fidelity_run();
  longer.cases[0].rounds.push_back(
      fidelity_run([](Sample& sample) { sample.id += "b"; }).cases[0].rounds[0]);
  const Comparison all = compare(longer, fidelity_run(), api::Metric::kOutputThroughput, {});
  EXPECT_EQ(all.cases.at(0).fidelity.value().verdict, Sameness::kSame);
}

TEST(Fidelity, IsAVerdictOfCompare) {
  const auto verdict = [](const results::Run& after, const Margins& margins = {}) {
    const Comparison all = compare(fidelity_run(), after, api::Metric::kOutputThroughput, margins);
    return to_json(all)["cases"][0]["verdict"];
  };
  EXPECT_EQ(verdict(fidelity_run()), "Same");
  EXPECT_EQ(verdict(fidelity_run(moved_by(0.1))), "Diverged");
  EXPECT_EQ(verdict(fidelity_run(moved_by(0.1)), {.max_divergence = 30}), "Same");
}

class FidelityInASweep : public ::testing::Test {
 protected:
  FidelityInASweep() { add("baseline", 1000, fidelity_run()); }

  void add(std::string name, double rate, results::Run fidelity) {
    Trial& trial = trials.emplace_back();
    trial.variant.name = std::move(name);
    trial.measurements = {{1, "chat", fixtures::run_at({rate * 0.99, rate, rate * 1.01})},
                          {1, "fidelity", std::move(fidelity)}};
  }
  Decision decided() const { return decide(sweep, trials); }

  api::SweepSpec sweep{
      .suites = {{.name = "chat",
                  .rounds = 3,
                  .settings = api::ChatSuite{.users = {32}, .window = std::chrono::minutes(1)}},
                 {.name = "fidelity", .settings = api::FidelitySuite{.documents = {{128}}}}},
      .objective = {.suite = "chat"}};
  std::vector<Trial> trials;
};

TEST_F(FidelityInASweep, AWinnerPastTheDefaultNeedsApprovalAndAFaithfulOneGoesFirst) {
  add("quantized", 2000, fidelity_run(moved_by(0.05, 1024)));
  EXPECT_EQ(decided().outcome, Outcome::kNeedsApproval);
  EXPECT_THAT(decided().message, AllOf(HasSubstr("maxDivergence"), HasSubstr("from 1,024 tokens")));
  EXPECT_FALSE(certain_failure(sweep, trials[1], trials[0]));

  add("faithful", 1500, fidelity_run());
  const Decision decision = decided();
  EXPECT_EQ(decision.outcome, Outcome::kWinner);
  EXPECT_EQ(decision.winner, "faithful");
  EXPECT_FALSE(decision.layouts[0].fidelity);
  EXPECT_TRUE(decision.trade_offs.empty());
  EXPECT_EQ(decision.layouts[1].reason, Reason::kWithheld);
  EXPECT_THAT(decision.layouts[1].message, HasSubstr("diverged"));
  EXPECT_EQ(parse_decision(to_json(decision)).layouts[1].fidelity->begins_at_tokens, 1024);
}

TEST_F(FidelityInASweep, AValueThatTheUserSetIsFinal) {
  add("quantized", 2000, fidelity_run(moved_by(0.05)));
  sweep.gates.max_divergence = 3;
  EXPECT_EQ(decided().outcome, Outcome::kNoCandidatePassed);
  EXPECT_EQ(certain_failure(sweep, trials[1], trials[0]).value().reason, Reason::kGateFailed);
  sweep.gates.max_divergence = 20;
  EXPECT_EQ(decided().outcome, Outcome::kWinner);
  sweep.suites[1].only = {"baseline"};
  EXPECT_EQ(decided().layouts[1].reason, Reason::kGateUnknown);
}

TEST_F(FidelityInASweep, WhatCouldNotBeCheckedIsNotPromoted) {
  add("mute", 2000, fidelity_run(on_both(drop_logprobs)));
  EXPECT_EQ(decided().outcome, Outcome::kNeedsApproval);
  EXPECT_THAT(decided().message, HasSubstr("it gave no log-probabilities"));

  trials[1].measurements[1].run = fidelity_run();
  trials[1].measurements[1].run.cases[0].rounds[0].fidelity->samples.resize(8);
  EXPECT_EQ(decided().outcome, Outcome::kNeedsApproval);
  sweep.gates.max_divergence = 3;
  EXPECT_EQ(decided().layouts[1].reason, Reason::kGateUnknown);

  sweep.gates.max_divergence.reset();
  trials[1].measurements[1].run = fidelity_run();
  trials[0].measurements.pop_back();
  EXPECT_NE(decided().outcome, Outcome::kWinner);
}

TEST_F(FidelityInASweep, EveryPassCounts) {
  add("flaky", 2000, fidelity_run());
  sweep.passes = 2;
  for (Trial& trial : trials) {
    for (Measurement again : std::vector(trial.measurements)) {
      again.pass = 2;
      trial.measurements.push_back(std::move(again));
    }
  }
  EXPECT_EQ(decided().outcome, Outcome::kWinner);
  trials[1].measurements.back().run = fidelity_run(moved_by(0.05));
  EXPECT_EQ(decided().outcome, Outcome::kNeedsApproval);
}

}  // namespace
}  // namespace relayout::decision
