#include "results/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace relayout::results {
namespace {

double quantile_of_sorted(const std::vector<double>& sorted, double share) {
  const double rank = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(rank);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   rank - static_cast<double>(below));
}

}  // namespace

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return quantile_of_sorted(values, 0.5);
}

std::optional<Percentiles> percentiles_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  return Percentiles{.p50 = quantile_of_sorted(values, 0.50),
                     .p95 = quantile_of_sorted(values, 0.95),
                     .p99 = quantile_of_sorted(values, 0.99),
                     .mean = mean(values)};
}

Work pooled(const Work& a, const Work& b) {
  const int64_t responses = a.responses + b.responses;
  if (responses == 0) return {};
  const double weight = static_cast<double>(b.responses) / static_cast<double>(responses);
  const auto mix = [weight](const Lengths& x, const Lengths& y) {
    const double step = y.log_mean - x.log_mean;
    return Lengths{.mean = std::lerp(x.mean, y.mean, weight),
                   .log_mean = std::lerp(x.log_mean, y.log_mean, weight),
                   .log_variance = std::lerp(x.log_variance, y.log_variance, weight) +
                                   weight * (1 - weight) * step * step};
  };
  return {responses, mix(a.prompts, b.prompts), mix(a.answers, b.answers), a.cut + b.cut};
}

}  // namespace relayout::results
