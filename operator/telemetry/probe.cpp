#include "telemetry/probe.h"

#include <algorithm>
#include <future>
#include <map>

#include "base/text.h"
#include "telemetry/sources.h"

namespace relayout::telemetry {
namespace {

struct GpuInventory {
  std::map<std::string, GpuReading> gpus;  // by UUID
  std::string failure;
};

GpuInventory scrape_all(const std::vector<std::function<GpuScrape()>>& sources) {
  std::vector<std::future<GpuScrape>> scrapes;
  for (const auto& source : sources) scrapes.push_back(std::async(std::launch::async, source));
  GpuInventory found;
  for (auto& scrape : scrapes) {
    try {
      for (const GpuReading& reading : scrape.get()) found.gpus.emplace(reading.uuid, reading);
    } catch (const Error& error) {
      found.failure = error.what();
    }
  }
  return found;
}

// Empty if every worker has all its GPUs.
std::string missing_gpus(const GpuInventory& found,
                         const std::vector<results::BenchWorker>& workers) {
  for (size_t index = 0; index < workers.size(); ++index) {
    const auto seen = std::ranges::count_if(
        found.gpus, [&](const auto& gpu) { return gpu.second.worker == index; });
    if (seen >= workers[index].gpus) continue;
    if (!found.failure.empty()) return found.failure;
    return fmt::format(
        "the exporter reports {} of the {} of Pod {}; it must run on that node with its Kubernetes "
        "labels on (DCGM_EXPORTER_KUBERNETES=true)",
        seen, count_of(workers[index].gpus, "GPU"), workers[index].pod);
  }
  return found.gpus.empty() ? "there is no worker with a GPU to ask about" : "";
}

}  // namespace

results::GpuData probe(const results::BenchRequest& request, Duration timeout) {
  const auto sources = gpu_sources(request, timeout);
  if (sources.empty()) {
    return {.problem =
                "no exporter was found; set spec.sweep.telemetry.dcgmService to a Service "
                "with a Pod on the workers' nodes, or set prometheusUrl"};
  }
  const GpuInventory found = scrape_all(sources);
  if (std::string problem = missing_gpus(found, request.workers); !problem.empty()) {
    return {.problem = std::move(problem)};
  }

  const auto all = [&](auto test) {
    return std::ranges::all_of(found.gpus, [&](const auto& gpu) { return test(gpu.second); });
  };
  const bool whole = all([](const GpuReading& gpu) { return !gpu.is_slice; });
  results::GpuData available{
      .memory = all([](const GpuReading& gpu) { return gpu.free_bytes.has_value(); }),
      .energy =
          whole && all([](const GpuReading& gpu) { return gpu.energy_joules || gpu.power_watts; }),
      .ecc = all([](const GpuReading& gpu) { return gpu.ecc_errors.has_value(); })};

  std::vector<std::string> lacking;
  if (!available.memory) lacking.emplace_back("DCGM_FI_DEV_FB_FREE");
  if (!available.energy && whole) lacking.emplace_back("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION");
  if (!available.ecc) lacking.emplace_back("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL");
  std::vector<std::string> problems;
  if (!whole) problems.emplace_back("a MIG slice has no energy figure of its own");
  if (!lacking.empty()) {
    problems.push_back(fmt::format("the exporter has no value for {}; add to its list of counters",
                                   join_words(lacking)));
  }
  available.problem = join_words(problems);
  return available;
}

}  // namespace relayout::telemetry
