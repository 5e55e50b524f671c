#include "telemetry/sampler.h"

#include <list>

#include "protocol/gateway_status.h"
#include "telemetry/engine_summary.h"
#include "telemetry/gpu_summary.h"
#include "telemetry/poller.h"
#include "telemetry/sources.h"

namespace relayout::telemetry {
namespace {

constexpr Duration kPollTimeout = std::chrono::seconds(3);

// Sources tend to fail alike, so one failure speaks for them all.
void warn_of(std::string_view what, const std::string& failure, Observation& seen) {
  if (!failure.empty()) seen.warnings.push_back(fmt::format("{}: {}", what, failure));
}

}  // namespace

struct Sampler::Sources {
  std::vector<results::BenchWorker> workers;
  Lag lag = Lag::kExporter;
  PollClock::time_point start = PollClock::now();
  std::list<Poller<GpuScrape>> exporters;
  std::list<Poller<EngineReading>> engines;
  std::list<Poller<protocol::GatewayStatus>> gateways;

  void for_each(const auto& action) {
    for (auto& poller : exporters) action(poller);
    for (auto& poller : engines) action(poller);
    for (auto& poller : gateways) action(poller);
  }

  double elapsed() const { return std::chrono::duration<double>(PollClock::now() - start).count(); }

  void observe_gpus(Observation& seen) const {
    if (exporters.empty()) return;
    std::vector<Timed<GpuScrape>> scrapes;
    std::string failure;
    for (const auto& poller : exporters) {
      const auto log = poller.log();
      if (log.earlier) scrapes.push_back({-1, *log.earlier});
      scrapes.insert(scrapes.end(), log.readings.begin(), log.readings.end());
      if (!log.failure.empty()) failure = log.failure;
    }
    std::ranges::sort(scrapes, {}, &Timed<GpuScrape>::seconds);
    seen.gpus = summarize_gpus(scrapes, workers, elapsed(), lag);

    const auto gap = std::ranges::find_if(
        seen.gpus, [](const auto& gpu) { return !gpu.min_free_bytes && !gpu.notes.empty(); });
    if (gap != seen.gpus.end()) {
      warn_of("GPU telemetry is incomplete", failure.empty() ? gap->notes.back() : failure, seen);
    }
  }

  void observe_engines(Observation& seen) const {
    std::vector<EngineHistory> histories;
    std::string failure;
    for (const auto& poller : engines) {
      auto log = poller.log();
      histories.push_back(std::move(log.readings));
      if (!log.failure.empty()) failure = log.failure;
    }
    seen.engine = summarize_engines(histories, workers, elapsed());
    if (!seen.engine) warn_of("The engines' metrics are missing", failure, seen);
  }

  void observe_traffic(Observation& seen) const {
    std::string failure;
    for (const auto& poller : gateways) {
      const auto log = poller.log();
      if (log.readings.size() < 2) {
        if (!log.failure.empty()) failure = log.failure;
        continue;
      }
      const auto growth = [&](int64_t protocol::GatewayStatus::* count) {
        results::Series counter;
        for (const auto& reading : log.readings) counter.values.push_back(reading.value.*count);
        return static_cast<int64_t>(increase_of(counter));
      };
      if (!seen.traffic) seen.traffic = Traffic{};
      seen.traffic->outside_requests += growth(&protocol::GatewayStatus::outside_requests);
      seen.traffic->bench_requests += growth(&protocol::GatewayStatus::bench_requests);
    }
    warn_of("Outside requests may have gone uncounted", failure, seen);
  }
};

Sampler::Sampler(const results::BenchRequest& request, std::string gateway_key)
    : sources_(std::make_unique<Sources>()) {
  sources_->workers = request.workers;
  if (request.dcgm_urls.empty()) sources_->lag = Lag::kExporterAndPrometheus;
  for (auto& source : gpu_sources(request, kPollTimeout)) {
    sources_->exporters.emplace_back(std::move(source));
  }
  for (auto& source : engine_sources(request, kPollTimeout)) {
    sources_->engines.emplace_back(std::move(source));
  }
  for (const std::string& url : request.gateway_admin_urls) {
    sources_->gateways.emplace_back(
        [url, gateway_key] { return gateway_status(url, gateway_key, kPollTimeout); });
  }
}

Sampler::~Sampler() {
  sources_->for_each([](auto& poller) { poller.request_stop(); });
}

void Sampler::begin_window() {
  sources_->start = PollClock::now();
  sources_->for_each([&](auto& poller) { poller.open(sources_->start); });
}

Observation Sampler::so_far() const {
  Observation seen;
  sources_->observe_gpus(seen);
  sources_->observe_engines(seen);
  sources_->observe_traffic(seen);
  return seen;
}

Observation Sampler::end_window() {
  sources_->for_each([](auto& poller) { poller.close(); });
  return so_far();
}

}  // namespace relayout::telemetry
