// What a suite's cases show together. As everywhere, no change is given for a case that is
// not clean. They are written into the result file, so they are part of its format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/run.h"

namespace relayout::results {

// From one user count to the next.
struct Scaling {
  std::string suite;
  std::string from;
  std::string to;
  std::optional<double> throughput_percent;
  std::optional<double> wait_percent;  // Of the median time to the visible answer.
};
BOOST_DESCRIBE_STRUCT(Scaling, (), (suite, from, to, throughput_percent, wait_percent))

// Warm against cold.
struct CacheEffect {
  std::string suite;
  std::optional<double> throughput_ratio;
  std::optional<double> ttft_percent;  // Of the median.
  std::optional<int64_t> cached_tokens;
  std::optional<double> cached_percent;
};
BOOST_DESCRIBE_STRUCT(CacheEffect, (),
                      (suite, throughput_ratio, ttft_percent, cached_tokens, cached_percent))

struct Capacity {
  std::string suite;
  // The server kept up, and no request failed, at this rate and at each lower one.
  std::optional<double> highest_clean_rate;
  std::optional<double> best_goodput;
  std::optional<double> lowest_overloaded_rate;
};
BOOST_DESCRIBE_STRUCT(Capacity, (),
                      (suite, highest_clean_rate, best_goodput, lowest_overloaded_rate))

struct Findings {
  std::vector<Scaling> scaling;
  std::vector<CacheEffect> prefix_cache;
  std::vector<Capacity> capacity;
};
BOOST_DESCRIBE_STRUCT(Findings, (), (scaling, prefix_cache, capacity))

Findings findings_of(const Run& run);

// The share of the prompt tokens that the server reported as cached.
std::optional<double> cached_percent(std::optional<int64_t> cached, std::optional<int64_t> prompt);

}  // namespace relayout::results
