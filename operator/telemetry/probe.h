#pragma once

#include "results/bench_request.h"

namespace relayout::telemetry {

// Asks once. Reads only the request's workers, dcgm_urls and prometheus_url. Blocks for at most
// about `timeout`, and reports an exporter that does not answer in `problem` instead of throwing.
results::GpuData probe(const results::BenchRequest& request,
                       Duration timeout = std::chrono::seconds{3});

}  // namespace relayout::telemetry
