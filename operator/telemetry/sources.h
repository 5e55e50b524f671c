// Where telemetry is fetched from. Each call blocks, and throws Error that names the address.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/time.h"
#include "protocol/gateway_status.h"
#include "results/bench_request.h"
#include "telemetry/dcgm.h"
#include "telemetry/engine_summary.h"

namespace relayout::telemetry {

// An address without a path gets /metrics.
std::string fetch_metrics_page(const std::string& url, Duration timeout);

// One for each exporter of the request, or else one for its Prometheus.
std::vector<std::function<GpuScrape()>> gpu_sources(const results::BenchRequest& request,
                                                    Duration timeout);

// One for each worker of the request that has an address.
std::vector<std::function<EngineReading()>> engine_sources(const results::BenchRequest& request,
                                                           Duration timeout);

// Blocks. `admin_url` has no path: "http://10.0.0.7:8001". Throws Error.
protocol::GatewayStatus gateway_status(const std::string& admin_url, const std::string& key,
                                       Duration timeout = std::chrono::seconds{2});

}  // namespace relayout::telemetry
