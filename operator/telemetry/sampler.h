#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "results/bench_request.h"
#include "results/telemetry.h"

namespace relayout::telemetry {

// Requests that reached the gateways, over all replicas.
struct Traffic {
  int64_t outside_requests = 0;
  int64_t bench_requests = 0;
};

// What was seen during one window.
struct Observation {
  // One for each GPU of the layout, without figures where no data came. Empty if the order names
  // no exporter.
  std::vector<results::GpuTelemetry> gpus;
  std::optional<results::EngineTelemetry> engine;
  std::optional<Traffic> traffic;  // absent if no gateway answered twice
  std::vector<std::string> warnings;
};

// Polls the request's exporters, workers and gateways on threads of its own, several times a second
// at first and every five seconds in a long window. No call waits for the network or throws because
// of it. Use it from one thread at a time.
//
//   sampler.begin_window();   // when the warm-up ends
//   ...
//   Observation seen = sampler.end_window();   // for results::add_telemetry()
class Sampler {
 public:
  // `gateway_key` opens the gateways' admin ports.
  Sampler(const results::BenchRequest& request, std::string gateway_key);
  // Waits up to three seconds for a source that hangs: save the results first.
  ~Sampler();

  // Forgets any earlier window.
  void begin_window();
  // As if the window ended now; it stays open.
  Observation so_far() const;
  Observation end_window();

 private:
  struct Sources;
  std::unique_ptr<Sources> sources_;
};

}  // namespace relayout::telemetry
