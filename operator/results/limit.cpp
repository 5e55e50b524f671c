// add_telemetry(): what a round cost in energy, and what held it back.
#include "base/text.h"
#include "results/records.h"
#include "results/statistics.h"

namespace relayout::results {
namespace {

constexpr double kFullPoolPercent = 90;
constexpr double kBusyGpuPercent = 70;
constexpr double kFullSlotsShare = 0.98;
// Fewer than this wait at a typical moment only for the next scheduler step.
constexpr double kStandingQueue = 1;

// Unknown unless each of the layout's GPUs has a live reading.
std::optional<double> sum_over_gpus(const Round& round, int gpu_count,
                                    std::optional<double> GpuTelemetry::* figure) {
  if (round.gpus.empty() || std::ssize(round.gpus) < gpu_count) return std::nullopt;
  double sum = 0;
  for (const GpuTelemetry& gpu : round.gpus) {
    if (gpu.frozen || !(gpu.*figure)) return std::nullopt;
    sum += *(gpu.*figure);
  }
  return sum;
}

std::string load_figures(const EngineTelemetry& engine, std::optional<double> utilization) {
  std::vector<std::string> facts;
  if (engine.peak_running) {
    facts.push_back(engine.slots ? fmt::format("up to {:.0f} of {} slots were used",
                                               *engine.peak_running, *engine.slots)
                                 : fmt::format("up to {:.0f} requests ran", *engine.peak_running));
  }
  if (engine.peak_waiting)
    facts.push_back(fmt::format("up to {:.0f} waited", *engine.peak_waiting));
  if (engine.peak_token_pool_percent) {
    facts.push_back(
        fmt::format("the token pool was at most {:.0f}% full", *engine.peak_token_pool_percent));
  }
  if (utilization) facts.push_back(fmt::format("the GPUs were {:.0f}% busy", *utilization));
  return join_words(facts);
}

std::optional<Limit> limit_of(const Round& round, std::optional<double> utilization) {
  if (round.generator && round.generator->bottleneck) {
    return Limit{Resource::kClient, "the load generator fell behind"};
  }
  if (!round.engine || !round.engine->mean_running) return std::nullopt;
  const EngineTelemetry& engine = *round.engine;
  const std::string figures = load_figures(engine, utilization);

  const bool queued = engine.mean_waiting >= kStandingQueue;
  if (engine.peak_token_pool_percent >= kFullPoolPercent && (queued || engine.preemptions > 0)) {
    return Limit{Resource::kTokenPool, figures};
  }
  // With no more requests than slots, those that wait do so for their prefill.
  const double in_engine = *engine.mean_running + engine.mean_waiting.value_or(0);
  if (queued && engine.slots && in_engine >= static_cast<double>(*engine.slots) + kStandingQueue &&
      engine.peak_running >= kFullSlotsShare * static_cast<double>(*engine.slots)) {
    return Limit{Resource::kSlots, figures};
  }
  if (!queued && utilization && *utilization < kBusyGpuPercent) {
    return Limit{Resource::kClient, "the load left the GPUs idle: " + figures};
  }
  return Limit{Resource::kCompute, figures};
}

}  // namespace

void add_telemetry(Round& round, std::vector<GpuTelemetry> gpus,
                   std::optional<EngineTelemetry> engine, int gpu_count) {
  round.gpus = std::move(gpus);
  round.engine = std::move(engine);

  const auto joules = sum_over_gpus(round, gpu_count, &GpuTelemetry::energy_joules);
  if (joules > 0 && round.output_tokens) {
    round.tokens_per_joule = static_cast<double>(*round.output_tokens) / *joules;
  }
  auto utilization = sum_over_gpus(round, gpu_count, &GpuTelemetry::mean_utilization_percent);
  if (utilization) *utilization /= static_cast<double>(round.gpus.size());
  round.limited_by = limit_of(round, utilization);
}

}  // namespace relayout::results
