// From a window's scrapes to each GPU's figures.
#pragma once

#include <span>
#include <vector>

#include "results/bench_request.h"
#include "results/telemetry.h"
#include "telemetry/dcgm.h"
#include "telemetry/series.h"

namespace relayout::telemetry {

// How many caches stand between a GPU and us. Each may still hold a reading from before the window,
// so as many readings are set aside.
enum class Lag { kExporter = 1, kExporterAndPrometheus = 2 };

// `scrapes` are in order of time; those before the window only give the error counters their start.
// There is one result for each GPU of each worker, without figures where the data is not good.
std::vector<results::GpuTelemetry> summarize_gpus(std::span<const Timed<GpuScrape>> scrapes,
                                                  std::span<const results::BenchWorker> workers,
                                                  double window_seconds, Lag lag);

}  // namespace relayout::telemetry
