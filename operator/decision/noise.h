// Whether a difference between two layouts is more than luck. docs/decision.md gives the formula.
#pragma once

#include <optional>
#include <vector>

namespace relayout::decision {

// The scores of each launch's rounds: logarithms, and higher is better. None may be empty.
using Launches = std::vector<std::vector<double>>;

struct Margins {
  double min_improvement_percent = 3;
  double launch_noise_percent = 2;
  std::optional<double> max_divergence;
};

// An estimate on the logarithmic scale.
struct Estimate {
  double value = 0;
  double variance = 0;
  double degrees_of_freedom = 0;  // Infinite for the normal distribution.
  // So much of `value` may come from the figures' coarseness, which no number of rounds removes.
  double resolution = 0;

  // One-sided: luck alone would put it this far from zero, on its side, less often than `alpha`.
  bool beyond_noise(double alpha) const;
  // Half the width of the 95% interval.
  double margin() const;
};

inline constexpr double kAlpha = 0.05;

// One layout's mean score.
Estimate estimate_level(const Launches& launches, double launch_noise_percent);

// The candidate's mean score less the baseline's.
Estimate estimate_gain(const Launches& baseline, const Launches& candidate,
                       double launch_noise_percent, double resolution = 0);

}  // namespace relayout::decision
