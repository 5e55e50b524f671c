// Prometheus' text format and query replies, and a gateway's status.
#include "fuzz.h"
#include "protocol/gateway_status.h"
#include "telemetry/dcgm.h"
#include "telemetry/engine_summary.h"

namespace relayout {

void fuzz(std::string_view input) {
  using namespace telemetry;
  const results::BenchWorker workers[] = {{.pod = "w0", .namespace_name = "lab", .gpus = 1},
                                          {.pod = "w1", .gpu_uuids = {"GPU-1"}, .gpus = 1}};
  const std::vector<Sample> samples = unless_refused<Error>([&] {
                                        return parse_query_reply(input);
                                      }).value_or(parse_exposition(input));
  for (const GpuReading& gpu : read_gpus(samples, workers)) {
    const double utilization = gpu.utilization_percent.value_or(0);
    expect(!gpu.uuid.empty() && utilization >= 0 && utilization <= 100,
           "a GPU's figure is possible");
  }
  for (const engines::Engine* engine : engines::all_engines()) {
    const double pool_use = read_engine(input, engine->metrics).pool_use.value_or(0);
    expect(pool_use >= 0 && pool_use <= 1, "an engine's figure is possible");
  }
  if (unless_refused<Error>([&] { return protocol::parse_gateway_status(input); })) {
    expect(parse_json(input, "input").contains("workers"), "no odd reply reads as an idle gateway");
  }
}

}  // namespace relayout
