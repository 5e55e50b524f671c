#include "telemetry/gpu_summary.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "results/storage.h"

namespace relayout::telemetry {
namespace {

using results::GpuTelemetry;
using results::Series;
using ValueHistory = std::vector<Timed<GpuValues>>;

struct DeviceHistory {
  GpuReading latest;
  ValueHistory all;
  int polls = 0;  // inside the window
  int dropped = 0;
  bool shared = false;
};

std::map<std::string, DeviceHistory> histories_of(std::span<const Timed<GpuScrape>> scrapes) {
  std::map<std::string, DeviceHistory> devices;
  for (const auto& [seconds, scrape] : scrapes) {
    for (const GpuReading& reading : scrape) {
      DeviceHistory& device = devices[reading.uuid];
      device.latest = reading;
      device.all.push_back({seconds, reading});
      if (seconds < 0) continue;
      ++device.polls;
      device.dropped += reading.dropped;
      device.shared |= reading.shared;
    }
  }
  return devices;
}

// An exporter repeats a reading until it collects the next, and power or energy then differ.
ValueHistory distinct_readings(const ValueHistory& all) {
  ValueHistory distinct;
  for (const auto& reading : all) {
    if (reading.seconds < 0) continue;
    const bool would_move = reading.value.power_watts || reading.value.energy_joules;
    if (would_move && !distinct.empty() && reading.value == distinct.back().value) continue;
    distinct.push_back(reading);
  }
  return distinct;
}

// An exporter collects every 30 s unless told otherwise. A round of a minute or two then has only
// one or two fresh readings, which do if they are all that such an exporter could have given.
bool covers_at_default_pace(const Series& series, double window_seconds, Lag lag) {
  constexpr double kInterval = 30;
  constexpr double kLongestGap = 35;
  return window_seconds >= 2 * kInterval && !series.values.empty() &&
         series.seconds.front() <= static_cast<int>(lag) * kLongestGap &&
         series.seconds.back() >= window_seconds - kLongestGap;
}

// The readings that were surely taken inside the window.
class FreshReadings {
 public:
  FreshReadings(ValueHistory readings, double window_seconds, Lag lag)
      : readings_(std::move(readings)), window_seconds_(window_seconds), lag_(lag) {}

  std::optional<Series> series(std::optional<double> GpuValues::* field) const {
    Series series = series_of(readings_, field);
    if (covers(series, window_seconds_) || covers_at_default_pace(series, window_seconds_, lag_)) {
      return series;
    }
    return std::nullopt;
  }
  double window_seconds() const { return window_seconds_; }

 private:
  ValueHistory readings_;
  double window_seconds_;
  Lag lag_;
};

void add_memory(const FreshReadings& fresh, GpuTelemetry& gpu) {
  const auto free = fresh.series(&GpuValues::free_bytes);
  const auto used = fresh.series(&GpuValues::used_bytes);
  const auto reserved = fresh.series(&GpuValues::reserved_bytes);
  if (free) gpu.min_free_bytes = std::ranges::min(free->values);
  if (used) {
    gpu.peak_used_bytes = peak_of(*used);
    gpu.memory_used_bytes = results::thin(*used);
  }
  if (free && used) {
    gpu.memory_total_bytes =
        free->values.back() + used->values.back() + (reserved ? reserved->values.back() : 0);
  }
}

// Absent if the counter went back, or rose faster than any GPU can draw.
std::optional<double> watts_by_counter(const Series& joules) {
  const double seconds = joules.seconds.back() - joules.seconds.front();
  const double watts = (joules.values.back() - joules.values.front()) / seconds;
  if (!std::ranges::is_sorted(joules.values) || !(watts > 0 && watts <= kMaxWatts)) return {};
  return watts;
}

void add_load(const FreshReadings& fresh, GpuTelemetry& gpu) {
  if (const auto utilization = fresh.series(&GpuValues::utilization_percent)) {
    gpu.mean_utilization_percent = mean_over(*utilization, fresh.window_seconds());
    gpu.utilization_percent = results::thin(*utilization);
  }
  if (const auto joules = fresh.series(&GpuValues::energy_joules)) {
    gpu.mean_power_watts = watts_by_counter(*joules);
  }
  if (const auto power = fresh.series(&GpuValues::power_watts); power && peak_of(*power) > 0) {
    gpu.peak_power_watts = peak_of(*power);
    gpu.power_watts = results::thin(*power);
    if (!gpu.mean_power_watts) {
      gpu.mean_power_watts = mean_over(*power, fresh.window_seconds());
      gpu.notes.emplace_back("energy is from power readings, as the counter was not usable");
    }
  }
  if (gpu.mean_power_watts) gpu.energy_joules = *gpu.mean_power_watts * fresh.window_seconds();
}

// An error that was seen is reported whatever else is missing; none needs a covered window.
void add_errors(const ValueHistory& all, const FreshReadings& fresh, GpuTelemetry& gpu) {
  const auto report = [&](auto field, int64_t count) {
    return count > 0 || fresh.series(field) ? std::optional(count) : std::nullopt;
  };
  const auto growth = [&](auto field) {
    return report(field, static_cast<int64_t>(increase_of(series_of(all, field))));
  };
  gpu.ecc_errors = growth(&GpuValues::ecc_errors);
  gpu.corrected_ecc_errors = growth(&GpuValues::corrected_ecc_errors);

  // The gauge holds the last code, so only a change tells of a new error. Recent exporters leave
  // the series out until there has been one.
  double known = all.front().value.last_xid.value_or(0);
  int64_t changes = 0;
  for (const double code : series_of(all, &GpuValues::last_xid).values) {
    if (std::exchange(known, code) == code || code == 0) continue;
    ++changes;
    gpu.last_xid = static_cast<int64_t>(code);
  }
  gpu.xid_errors = report(&GpuValues::last_xid, changes);
}

GpuTelemetry summarize_device(const DeviceHistory& device, double window_seconds, Lag lag) {
  GpuTelemetry gpu{.uuid = device.latest.uuid, .model = device.latest.model};
  gpu.dropped_samples = device.dropped;
  gpu.shared = device.shared;

  ValueHistory readings = distinct_readings(device.all);
  gpu.frozen = readings.size() == 1 && device.polls >= static_cast<int>(kMinSamples);
  readings.erase(readings.begin(), readings.begin() + std::min<ptrdiff_t>(static_cast<int>(lag),
                                                                          std::ssize(readings)));
  gpu.samples = static_cast<int>(readings.size());

  const FreshReadings fresh(std::move(readings), window_seconds, lag);
  add_memory(fresh, gpu);
  if (device.latest.is_slice) {
    gpu.notes.emplace_back("a MIG slice has no load or power of its own");
  } else {
    add_load(fresh, gpu);
  }
  add_errors(device.all, fresh, gpu);
  if (gpu.frozen) {
    gpu.notes.emplace_back("no reading moved: the exporter is frozen, or slower than the round");
  } else if (!gpu.min_free_bytes && !gpu.mean_utilization_percent && !gpu.mean_power_watts) {
    gpu.notes.push_back(fmt::format("too few fresh readings ({}) to cover the round", gpu.samples));
  }
  return gpu;
}

// Exactly as many as the worker holds. Too many come from a Pod that had its name before.
void fit_to(const results::BenchWorker& worker, std::vector<GpuTelemetry>& gpus) {
  std::ranges::sort(gpus, std::greater{}, &GpuTelemetry::samples);
  const auto unseen = [](const std::string& uuid) {
    GpuTelemetry gpu{.uuid = uuid};
    gpu.notes.emplace_back("no series names this GPU or its Pod");
    return gpu;
  };
  for (const std::string& uuid : worker.gpu_uuids) {
    const auto is_it = [&](const auto& gpu) { return to_lower(gpu.uuid) == to_lower(uuid); };
    if (std::ranges::none_of(gpus, is_it)) gpus.push_back(unseen(uuid));
  }
  gpus.resize(std::max(worker.gpus, 0), unseen(""));
  std::ranges::sort(gpus, {}, &GpuTelemetry::uuid);
}

}  // namespace

std::vector<GpuTelemetry> summarize_gpus(std::span<const Timed<GpuScrape>> scrapes,
                                         std::span<const results::BenchWorker> workers,
                                         double window_seconds, Lag lag) {
  std::vector<std::vector<GpuTelemetry>> by_worker(workers.size());
  for (const auto& [uuid, device] : histories_of(scrapes)) {
    by_worker.at(device.latest.worker).push_back(summarize_device(device, window_seconds, lag));
  }
  std::vector<GpuTelemetry> gpus;
  for (size_t index = 0; index < workers.size(); ++index) {
    fit_to(workers[index], by_worker[index]);
    for (GpuTelemetry& gpu : by_worker[index]) {
      gpu.pod = workers[index].pod;
      gpu.node = workers[index].node;
      gpus.push_back(std::move(gpu));
    }
  }
  return gpus;
}

}  // namespace relayout::telemetry
