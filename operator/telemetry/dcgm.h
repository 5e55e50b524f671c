// Picks a layout's own GPUs out of one scrape of dcgm-exporter's series.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/bench_request.h"
#include "telemetry/prometheus.h"

namespace relayout::telemetry {

inline constexpr double kMaxWatts = 5000;

// A value that is missing, a sentinel or impossible is absent.
struct GpuValues {
  std::optional<double> used_bytes;
  std::optional<double> free_bytes;
  std::optional<double> reserved_bytes;
  std::optional<double> utilization_percent;
  std::optional<double> power_watts;
  std::optional<double> energy_joules;
  std::optional<double> ecc_errors;
  std::optional<double> corrected_ecc_errors;
  std::optional<double> last_xid;

  bool operator==(const GpuValues&) const = default;
};

struct GpuReading : GpuValues {
  std::string uuid;  // for a MIG slice, its GPU's and then "/" and the instance's number
  std::string model;
  size_t worker = 0;  // an index into the workers
  int dropped = 0;
  bool shared = false;
  bool is_slice = false;  // only its memory is its own; the rest is the whole GPU's
};

using GpuScrape = std::vector<GpuReading>;

const std::vector<std::string_view>& dcgm_metric_names();

// One reading for each device that a worker names by UUID or, if it names none, that carries its
// Pod's labels. A device that neither way ties to a worker is nobody's.
GpuScrape read_gpus(std::span<const Sample> samples, std::span<const results::BenchWorker> workers);

// PromQL for every series of those devices, whoever else it is labelled with.
std::string dcgm_query(std::span<const results::BenchWorker> workers);

}  // namespace relayout::telemetry
