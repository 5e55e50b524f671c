#include "decision/noise.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <initializer_list>
#include <limits>

namespace relayout::decision {
namespace {

// Boost.Math takes infinite degrees of freedom for the normal distribution.
using StudentsT = boost::math::students_t_distribution<
    double, boost::math::policies::policy<boost::math::policies::promote_double<false>>>;

constexpr double kAssumedRoundNoise = 0.05;
constexpr double kRoundsToTrust = 3;

constexpr double square(double x) { return x * x; }

struct Side {
  double rounds = 0;
  double launches = 0;
  double mean = 0;
  double round_variance = 0;  // Within launches.
  bool assumed = false;
  // Between the launches' means, less what round noise explains; may be negative.
  double launch_squares = 0;
};

Side describe_side(const Launches& launches) {
  Side side{.launches = static_cast<double>(launches.size())};
  double within = 0;
  double between = 0;
  double seen = 0;
  for (const auto& scores : launches) {
    const auto count = static_cast<double>(scores.size());
    double launch_mean = 0;
    for (const double score : scores) launch_mean += score / count;
    for (const double score : scores) within += square(score - launch_mean);
    side.rounds += count;
    const double step = launch_mean - side.mean;  // Welford's update.
    side.mean += step / ++seen;
    between += step * (launch_mean - side.mean);
  }

  const bool measurable = side.rounds > side.launches;
  if (measurable) side.round_variance = within / (side.rounds - side.launches);
  side.assumed = (!measurable || side.rounds < kRoundsToTrust) &&
                 side.round_variance < square(kAssumedRoundNoise);
  if (side.assumed) side.round_variance = square(kAssumedRoundNoise);
  side.launch_squares =
      between - (side.launches - 1) * side.round_variance * side.launches / side.rounds;
  return side;
}

Estimate with_noise(double value, std::initializer_list<Side> sides, double launch_noise_percent) {
  double launch_squares = 0;
  double relaunches = 0;
  for (const Side& side : sides) {
    launch_squares += side.launch_squares;
    relaunches += side.launches - 1;
  }
  const double launch_variance = std::max(square(launch_noise_percent / 100),
                                          relaunches > 0 ? launch_squares / relaunches : 0);

  Estimate estimate{.value = value};
  double uncertainty = 0;
  for (const Side& side : sides) {
    const double of_mean = side.round_variance / side.rounds;
    estimate.variance += of_mean + launch_variance / side.launches;
    if (!side.assumed) uncertainty += square(of_mean) / (side.rounds - 1);
  }
  estimate.degrees_of_freedom = uncertainty > 0 ? square(estimate.variance) / uncertainty
                                                : std::numeric_limits<double>::infinity();
  return estimate;
}

}  // namespace

bool Estimate::beyond_noise(double alpha) const {
  // The tolerance keeps a gain of exactly one step from surviving its logarithms.
  const double certain = std::abs(value) - resolution * (1 + 1e-9);
  if (variance <= 0) return certain > 0;
  return cdf(StudentsT(degrees_of_freedom), -certain / std::sqrt(variance)) < alpha;
}

double Estimate::margin() const {
  return quantile(StudentsT(degrees_of_freedom), 1 - kAlpha / 2) * std::sqrt(variance) + resolution;
}

Estimate estimate_level(const Launches& launches, double launch_noise_percent) {
  const Side side = describe_side(launches);
  return with_noise(side.mean, {side}, launch_noise_percent);
}

Estimate estimate_gain(const Launches& baseline, const Launches& candidate,
                       double launch_noise_percent, double resolution) {
  const Side before = describe_side(baseline);
  const Side after = describe_side(candidate);
  Estimate gain = with_noise(after.mean - before.mean, {before, after}, launch_noise_percent);
  gain.resolution = resolution;
  return gain;
}

}  // namespace relayout::decision
