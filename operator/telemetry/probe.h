#pragma once

#include <string>

#include "base/time.h"
#include "results/bench_request.h"

namespace relayout::telemetry {

// The data that a gate or an objective can need. Each kind is true only if it can be had for every
// GPU of every worker.
struct Available {
  bool memory = false;
  bool energy = false;  // from the energy counter, or from power
  bool ecc = false;
  // Why a kind is missing, with the way out. Empty when all are there.
  std::string problem;
};

// Asks once. Reads only the order's workers, dcgm_urls and prometheus_url. Blocks for at most about
// `timeout`, and reports an exporter that does not answer in `problem` instead of throwing.
Available probe(const results::BenchRequest& order, Duration timeout = std::chrono::seconds{3});

}  // namespace relayout::telemetry
