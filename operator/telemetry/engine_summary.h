// From the workers' own /metrics pages to one account of a window.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engines/engine.h"
#include "results/bench_request.h"
#include "results/telemetry.h"
#include "telemetry/series.h"

namespace relayout::telemetry {

// One worker at one moment, over all its schedulers. The fields are those of engines::MetricNames.
struct EngineReading {
  std::optional<double> running;
  std::optional<double> waiting;
  std::optional<double> pool_use;
  std::optional<double> cache_hits;
  std::optional<double> cache_queries;
  std::optional<double> accept_rate;
  std::optional<double> accept_length;
  std::optional<double> accepted_tokens;
  std::optional<double> drafted_tokens;
  std::optional<double> drafts;
  std::optional<double> preemptions;
};

EngineReading read_engine(std::string_view page, const engines::MetricNames& names);

// SGLang's page has only the ranks of its own Pod, and its /v1/loads has them all. That counts no
// preemptions. Throws Error if `loads` lists no rank.
EngineReading with_loads(EngineReading reading, std::string_view loads);

using EngineHistory = std::vector<Timed<EngineReading>>;

// `histories` has one entry for each worker. A figure needs every one of them, since a sum over
// some would look like a lighter load. Absent if no figure can be given.
std::optional<results::EngineTelemetry> summarize_engines(
    std::span<const EngineHistory> histories, std::span<const results::BenchWorker> workers,
    double window_seconds);

}  // namespace relayout::telemetry
