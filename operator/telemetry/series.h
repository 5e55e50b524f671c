// Arithmetic on readings that come at uneven times.
#pragma once

#include <optional>
#include <vector>

#include "results/telemetry.h"

namespace relayout::telemetry {

template <typename T>
struct Timed {
  double seconds = 0;  // from the start of the window; negative before it
  T value;
};

// The readings that have `field`.
template <typename T>
results::Series series_of(const std::vector<Timed<T>>& readings, std::optional<double> T::* field) {
  results::Series series;
  for (const auto& [seconds, reading] : readings) {
    if (!(reading.*field)) continue;
    series.seconds.push_back(seconds);
    series.values.push_back(*(reading.*field));
  }
  return series;
}

inline constexpr size_t kMinSamples = 3;

// Whether figures may be drawn from it: enough readings, which reach into the first half and the
// last third of the window. A source that was away for the rest could have hidden anything.
bool covers(const results::Series& series, double window_seconds);

// These need at least one reading. Each holds until the next, and the first from the start.
double value_at(const results::Series& series, double seconds);
double mean_over(const results::Series& series, double window_seconds);
double peak_of(const results::Series& series);

// How much a counter grew, across any restart from zero.
double increase_of(const results::Series& counter);

}  // namespace relayout::telemetry
