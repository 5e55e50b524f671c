#include "decision/ranking.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "results/statistics.h"

namespace relayout::decision {
namespace {

// How often each of two candidates wins, with three rounds and 2% noise between launches.
std::array<double, 2> win_rates(double round_noise, double first_gain) {
  constexpr int kTrials = 100'000;
  std::mt19937_64 random(2026);
  std::normal_distribution normal;
  const auto launch = [&](Launches& launches, double level) {
    level += 0.02 * normal(random);
    for (double& score : launches[0]) score = level + round_noise * normal(random);
  };

  const api::SweepSpec sweep;
  Launches baseline{{0, 0, 0}};
  std::array candidates{baseline, baseline};
  std::array<double, 2> rates{};
  for (int trial = 0; trial < kTrials; ++trial) {
    launch(baseline, 0);
    launch(candidates[0], std::log1p(first_gain));
    launch(candidates[1], 0);
    std::array<std::optional<double>, 2> winning_sums;
    for (size_t i = 0; i < 2; ++i) {
      const std::vector<double>& scores = candidates[i][0];
      const double change =
          100 * std::expm1(results::median(scores) - results::median(baseline[0]));
      if (significance_of(sweep, baseline, candidates[i], change, 2) == Significance::kWins)
        winning_sums[i] = scores[0] + scores[1] + scores[2];
    }
    if (winning_sums[0] || winning_sums[1])
      rates[winning_sums[0] > winning_sums[1] ? 0 : 1] += 1.0 / kTrials;
  }
  fmt::print(
      "round noise {:.1f}%, true gain {:.0f}%: the first wins {:.2f}%, the second {:.2f}%, either "
      "{:.2f}%\n",
      100 * round_noise, 100 * first_gain, 100 * rates[0], 100 * rates[1],
      100 * (rates[0] + rates[1]));
  return rates;
}

TEST(Ranking, PromotesAnEqualCandidateAtMostOneTimeInTwenty) {
  for (const double round_noise : {0.005, 0.02, 0.035, 0.05}) {
    const auto [first, second] = win_rates(round_noise, 0);
    EXPECT_LE(first + second, 0.05) << round_noise;
  }
}

TEST(Ranking, FindsAGainOfFifteenPercent) { EXPECT_GE(win_rates(0.02, 0.15)[0], 0.95); }

TEST(Ranking, AsksMoreOfEachAmongManyCandidates) {
  const Launches gain{{0.05, 0.05, 0.05}};
  EXPECT_EQ(significance_of({}, {{0, 0, 0}}, gain, 5.1, 1), Significance::kWins);
  EXPECT_EQ(significance_of({}, {{0, 0, 0}}, gain, 5.1, 4), Significance::kWithinNoise);
}

TEST(Ranking, NeverContradictsTheQuotedChange) {
  EXPECT_EQ(significance_of({}, {{0, 0, 0}}, {{0.2, 0.2, 0.2}}, 1, 1), Significance::kWithinNoise);
  EXPECT_EQ(significance_of({}, {{0, 0, 0}}, {{-0.2, -0.2, -0.2}}, 5, 1), Significance::kTooSmall);
  EXPECT_EQ(significance_of({}, {{0, 0, 0}}, {{-0.2, -0.2, -0.2}}, -18, 1), Significance::kLoses);
}

}  // namespace
}  // namespace relayout::decision
