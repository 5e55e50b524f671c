// What the rounds of a capacity suite say about users.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "results/run.h"

namespace relayout::results {

inline constexpr char kCapacityCase[] = "capacity";

// With fewer responses than this, a p95 is little more than the slowest of them.
inline constexpr int kResponsesForP95 = 20;

// One of the limits, and the figure that it bounds.
struct LimitedLatency {
  std::string_view title;
  std::optional<Duration> api::LatencyLimits::* limit;
  std::optional<Percentiles> Latencies::* latency;
};

inline constexpr LimitedLatency kLimitedLatencies[] = {
    {"TTFT", &api::LatencyLimits::max_ttft_p95, &Latencies::ttft_ms},
    {"answer start", &api::LatencyLimits::max_answer_start_p95, &Latencies::answer_start_ms},
    {"TPOT", &api::LatencyLimits::max_tpot_p95, &Latencies::tpot_ms}};

// "TTFT ≤ 2s and TPOT ≤ 50ms".
std::string limits_in_words(const api::LatencyLimits& limits);

// The load with the fewest users above the round's figure. Null where there is none.
const TriedLoad* breaking_load(const Round& round);

// Whether `maxUsers` held in at least half of the rounds, so that their median is a lower bound.
bool holds_max_users(std::span<const Round> rounds);

}  // namespace relayout::results
