#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace relayout::protocol {

struct WorkerStatus {
  std::string name;
  bool routed = false;
  int in_flight = 0;
};

// What one gateway replica reports on its admin port. The counts start again when it restarts.
struct GatewayStatus {
  std::vector<WorkerStatus> workers;
  int64_t outside_requests = 0;
  int64_t bench_requests = 0;
  std::optional<double> seconds_since_outside_request;
  bool refusing_outside = false;
};

std::string format_gateway_status(const GatewayStatus& status);

// Throws BadInput unless `body` has every field: an odd reply must not read as "idle".
GatewayStatus parse_gateway_status(std::string_view body, std::string_view source = "the status");

}  // namespace relayout::protocol
