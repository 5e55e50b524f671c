#include "decision/comparison.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/figures.h"
#include "tests/decision/published.h"
#include "tests/results/rounds.h"

namespace relayout::decision {
namespace {

using fixtures::run_at;
using ::testing::HasSubstr;

CaseComparison only_case(const Run& before, const Run& after,
                         api::Metric metric = api::Metric::kOutputThroughput) {
  return compare(before, after, metric).cases.at(0);
}

TEST(Noise, FollowsTheFormula) {
  // s² is 0.0004 and 0.0016.
  const Estimate gain = estimate_gain({{-0.02, 0, 0.02}}, {{0.06, 0.1, 0.14}}, 2);
  const double a = 0.0004 / 3;
  const double b = 0.0016 / 3;
  const double v = a + b + 2 * 0.02 * 0.02;
  EXPECT_NEAR(gain.value, 0.1, 1e-12);
  EXPECT_NEAR(gain.variance, v, 1e-12);
  EXPECT_NEAR(gain.degrees_of_freedom, v * v / (a * a / 2 + b * b / 2), 1e-6);
}

TEST(Noise, AssumesFivePercentForTooFewRounds) {
  const Estimate gain = estimate_gain({{0}}, {{0.1, 0.1}}, 2);
  EXPECT_NEAR(gain.variance, 0.0025 + 0.0025 / 2 + 0.0008, 1e-12);
  EXPECT_TRUE(std::isinf(gain.degrees_of_freedom));
  EXPECT_NEAR(gain.margin(), 1.959964 * std::sqrt(gain.variance), 1e-6);
}

TEST(Noise, UsesTheMeasuredSpreadBetweenLaunchesWhereItIsLarger) {
  const Launches steady{{0, 0, 0}, {0, 0, 0}};
  EXPECT_NEAR(estimate_gain(steady, steady, 2).variance, 2 * 0.0004 / 2, 1e-12);
  // Each side's launch means have a variance of 0.005, of which rounds explain 0.0001 / 3.
  const Launches moody{{-0.01, 0, 0.01}, {0.09, 0.1, 0.11}};
  EXPECT_NEAR(estimate_gain(moody, moody, 2).variance, 2 * 0.0001 / 6 + (0.005 - 0.0001 / 3),
              1e-12);
}

TEST(Compare, QuotesThreePublishedChangesAndWithholdsSeven) {
  const Comparison comparison = compare(fixtures::published_run(0), fixtures::published_run(1),
                                        api::Metric::kOutputThroughput);
  std::vector<std::string> quoted;
  int withheld = 0;
  for (const CaseComparison& one : comparison.cases) {
    if (one.change_percent)
      quoted.push_back(
          fmt::format("{} {}", format_change(*one.change_percent), name_of(one.verdict)));
    withheld += one.verdict == Verdict::kWithheld ? 1 : 0;
  }
  EXPECT_THAT(quoted,
              ::testing::ElementsAre("+11.2% Better", "+34.2% Better", "+1.4% Inconclusive"));
  EXPECT_EQ(withheld, 7);
  EXPECT_TRUE(to_json(comparison)["cases"][0].at("changePercent").is_null());
}

TEST(Compare, JudgesAgainstNoise) {
  EXPECT_EQ(only_case(run_at({100, 101, 99}), run_at({80, 81, 79})).verdict, Verdict::kWorse);
  EXPECT_EQ(only_case(run_at({100, 130, 70}), run_at({110, 140, 80})).verdict,
            Verdict::kInconclusive);
  EXPECT_EQ(only_case(run_at({100}), run_at({110})).verdict, Verdict::kInconclusive);
  EXPECT_EQ(only_case(run_at({0, 0, 0}), run_at({1, 1, 1})).verdict, Verdict::kInconclusive);
}

TEST(Compare, GivesAVerdictThatAgreesWithItsFigure) {
  // The medians rise by 5%, and the mean scores fall.
  const CaseComparison split = only_case(run_at({100, 100, 100, 100, 100, 100, 100, 100, 100}),
                                         run_at({105, 105, 105, 105, 105, 50, 50, 50, 50}));
  EXPECT_NEAR(*split.change_percent, 5, 1e-9);
  EXPECT_EQ(split.verdict, Verdict::kInconclusive);

  const CaseComparison wild = only_case(run_at({100, 100, 100}), run_at({10, 10, 900}));
  EXPECT_NEAR(*wild.change_percent, -90, 1e-9);
  EXPECT_THAT(wild.note, HasSubstr("the rounds leave it between"));
}

TEST(Compare, CarriesOverTheFilesOwnWarnings) {
  results::Run hasty = run_at({1});
  hasty.warnings = {"chat users=32: The window of 1s is under ten times the mean latency."};
  EXPECT_THAT(compare(run_at({1}), hasty, api::Metric::kOutputThroughput).warnings,
              ::testing::ElementsAre("new: " + hasty.warnings[0]));
}

TEST(Compare, TakesLessLatencyAsBetter) {
  results::Run quick = run_at({1, 1, 1});
  for (Round& round : quick.cases[0].rounds) round.ttft_ms->p95 = 750;
  const CaseComparison result = only_case(run_at({1, 1, 1}), quick, parse_metric("ttftp95"));
  EXPECT_EQ(result.verdict, Verdict::kBetter);
  EXPECT_DOUBLE_EQ(*result.change_percent, -25);
  EXPECT_LT(*result.low_percent, -25);
  EXPECT_GT(*result.high_percent, -25);
}

TEST(Compare, WithholdsDifferentWork) {
  results::Run other = run_at({200, 200, 200});
  other.cases[0].rounds[2].fingerprint = "other";
  other.cases.push_back(fixtures::case_at({1}, "users=64"));
  const Comparison comparison =
      compare(run_at({100, 100, 100}), other, api::Metric::kOutputThroughput);
  ASSERT_EQ(comparison.cases.size(), 2);
  for (const CaseComparison& one : comparison.cases) {
    EXPECT_EQ(one.verdict, Verdict::kWithheld);
    EXPECT_FALSE(one.change_percent);
  }
  EXPECT_THROW(compare(run_at({1}), fixtures::published_run(0), api::Metric::kOutputThroughput),
               BadInput);
}

TEST(Compare, WarnsOfAnUnpairedComparison) {
  results::Run a = run_at({1});
  a.provenance = {.date = parse_time("2026-03-01T10:00:00Z"), .nodes = {"n1"}, .gpu_model = "H20"};
  EXPECT_THAT(pairing_warnings(a, a), ::testing::IsEmpty());
  results::Run b = a;
  b.provenance = {.date = parse_time("2026-03-04T10:00:00Z"), .nodes = {"n2"}, .gpu_model = "B300"};
  EXPECT_THAT(pairing_warnings(a, b),
              ::testing::ElementsAre(HasSubstr("node (n1 against n2)"), HasSubstr("GPU model"),
                                     HasSubstr("2026-03-04")));
}

}  // namespace
}  // namespace relayout::decision
