#pragma once

#include <optional>
#include <span>
#include <vector>

#include "results/run.h"

namespace relayout::results {

// All but percentiles_of() need at least one value.
double mean(std::span<const double> values);
double median(std::vector<double> values);

// Interpolated linearly between ranks, as NumPy does.
std::optional<Percentiles> percentiles_of(std::vector<double> values);

// Two sets of responses as one.
Work pooled(const Work& a, const Work& b);

}  // namespace relayout::results
