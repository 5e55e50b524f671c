#include "decision/ranking.h"

#include "results/comparison.h"

namespace relayout::decision {

Standing standing_of(const api::SweepSpec& sweep, const results::Launches& baseline,
                     const results::Launches& contender, double change_percent, size_t candidates) {
  const api::Metric metric = sweep.objective.metric;
  const double least = sweep.min_improvement_percent;
  const auto gain = results::estimate_gain(baseline, contender, sweep.launch_noise_percent);
  // The tolerance lets a gain of exactly the minimum survive its logarithm.
  if (gain.value <= 0 || results::gain_percent(metric, gain.value) < least - 1e-9) {
    const bool loses = gain.value < 0 && gain.beyond_noise(results::kAlpha) &&
                       results::bears_out(metric, change_percent, gain.value, 0);
    return loses ? Standing::kLoses : Standing::kTooSmall;
  }
  const bool wins = gain.beyond_noise(results::kAlpha / static_cast<double>(candidates)) &&
                    results::bears_out(metric, change_percent, gain.value, least);
  return wins ? Standing::kWins : Standing::kWithinNoise;
}

}  // namespace relayout::decision
