// The figures by which layouts are ranked.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/spec.h"
#include "results/run.h"

namespace relayout::decision {

using results::Case;
using results::Round;
using results::Run;

// One metric of one layout.
struct Gauge {
  api::Metric metric = api::Metric::kOutputThroughput;
  int gpus = 0;  // Needed for throughput per GPU.

  std::optional<double> figure(const Round& round) const;
  // The median over the rounds that have the figure.
  std::optional<double> typical(std::span<const Round> rounds) const;
  // Each figure's logarithm, negated for a latency. Unknown without rounds, or if a figure is zero,
  // missing or disturbed; but no user within the limits is a figure, and has a score.
  std::optional<std::vector<double>> scores(std::span<const Round> rounds) const;
};

bool lower_is_better(api::Metric metric);

// A difference of scores as the change in the figure, which for a latency has the other sign.
double change_percent(api::Metric metric, double gain);
// The same with the gain's own sign.
double gain_percent(api::Metric metric, double gain);

// "output throughput".
std::string_view metric_title(api::Metric metric);
// "3,468 tok/s", "8.90 s".
std::string format_metric(api::Metric metric, double figure);

// "40", or "40.5" for a median between two rounds.
std::string format_users(double users);

// In any letter case. Throws BadInput that lists the names.
api::Metric parse_metric(std::string_view name);

// False if two rounds of the same number have different fingerprints.
bool same_requests(std::span<const Round> a, std::span<const Round> b);

}  // namespace relayout::decision
