#include "telemetry/dcgm.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace relayout::telemetry {
namespace {

struct DcgmField {
  std::string_view name;
  std::optional<double> GpuValues::* value;
  double most;       // in the unit of `value`
  double scale = 1;  // from the exporter's unit to that one
};

constexpr double kBytesPerMebibyte = 1 << 20;
constexpr double kMaxGpuBytes = 0x1p42;
constexpr double kMaxJoules = 1e13;
constexpr double kMaxXid = 1e4;

constexpr DcgmField kDcgmFields[] = {
    {"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", &GpuValues::ecc_errors, 1e9},
    {"DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", &GpuValues::corrected_ecc_errors, 1e9},
    // The defaults from dcgm-exporter 4.9.
    {"DCGM_FI_DEV_FB_USED_BYTES", &GpuValues::used_bytes, kMaxGpuBytes},
    {"DCGM_FI_DEV_FB_FREE_BYTES", &GpuValues::free_bytes, kMaxGpuBytes},
    {"DCGM_FI_DEV_FB_RESERVED_BYTES", &GpuValues::reserved_bytes, kMaxGpuBytes},
    {"DCGM_FI_DEV_GPU_UTIL_RATIO", &GpuValues::utilization_percent, 100, 100},
    {"DCGM_FI_DEV_BOARD_POWER_WATTS", &GpuValues::power_watts, kMaxWatts},
    {"DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", &GpuValues::energy_joules, kMaxJoules},
    {"DCGM_FI_DEV_XID_ERROR", &GpuValues::last_xid, kMaxXid},
    // The defaults before it, which a custom list of counters may still name.
    {"DCGM_FI_DEV_FB_USED", &GpuValues::used_bytes, kMaxGpuBytes, kBytesPerMebibyte},
    {"DCGM_FI_DEV_FB_FREE", &GpuValues::free_bytes, kMaxGpuBytes, kBytesPerMebibyte},
    {"DCGM_FI_DEV_FB_RESERVED", &GpuValues::reserved_bytes, kMaxGpuBytes, kBytesPerMebibyte},
    {"DCGM_FI_DEV_GPU_UTIL", &GpuValues::utilization_percent, 100},
    {"DCGM_FI_DEV_POWER_USAGE", &GpuValues::power_watts, kMaxWatts},
    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", &GpuValues::energy_joules, kMaxJoules, 1e-3},
    {"DCGM_FI_DEV_XID_ERRORS", &GpuValues::last_xid, kMaxXid},
};

// DCGM's "blank", "not supported" and the like, as a 32-bit integer and as a double. The 64-bit
// ones are beyond every field's range.
bool is_sentinel(double value) {
  const auto among = [&](double first) { return value >= first && value < first + 16; };
  return among(0x7ffffff0) || among(0x1p47);
}

// One exporter's account of a device, under one Pod's labels.
struct DeviceView {
  std::string_view namespace_name;
  std::string_view pod;
  GpuReading reading;
};

std::string_view first_label(const Sample& sample, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (!sample.label(key).empty()) return sample.label(key);
  }
  return {};
}

// Prometheus renames the exporter's labels where they clash with those of the exporter's own Pod.
// Under --use-old-namespace the exporter itself writes pod_namespace, pod_name and uuid.
DeviceView view_of(const Sample& sample) {
  DeviceView view{first_label(sample, {"exported_namespace", "pod_namespace", "namespace"}),
                  first_label(sample, {"exported_pod", "pod_name", "pod"})};
  GpuReading& reading = view.reading;
  reading.uuid = first_label(sample, {"UUID", "uuid"});
  reading.model = ellipsize(sample.label("modelName"), 100);
  // The MIG slices of one GPU all carry its UUID.
  const std::string_view instance = sample.label("GPU_I_ID");
  reading.is_slice = !instance.empty() && !reading.uuid.empty();
  if (reading.is_slice) reading.uuid += fmt::format("/{}", instance);
  return view;
}

// By UUID, then by all the labels that the fields of one view have in common.
using DeviceViews = std::map<std::string, std::map<decltype(Sample::labels), DeviceView>>;

DeviceViews group_views(std::span<const Sample> samples) {
  DeviceViews devices;
  for (const Sample& sample : samples) {
    const auto* field = std::ranges::find(kDcgmFields, sample.name, &DcgmField::name);
    if (field == std::end(kDcgmFields)) continue;
    const DeviceView view = view_of(sample);
    if (view.reading.uuid.empty()) continue;
    auto labels = sample.labels;
    labels.erase("err_code");
    labels.erase("err_msg");
    GpuReading& reading =
        devices[view.reading.uuid].try_emplace(std::move(labels), view).first->second.reading;
    const double value = sample.value * field->scale;
    if (value >= 0 && value <= field->most && !is_sentinel(sample.value)) {
      reading.*field->value = value;
    } else {
      ++reading.dropped;
    }
  }
  return devices;
}

bool belongs_to(const DeviceView& view, const results::BenchWorker& worker) {
  if (worker.gpu_uuids.empty()) {
    return !view.pod.empty() && view.pod == worker.pod &&
           view.namespace_name == worker.namespace_name;
  }
  return std::ranges::any_of(worker.gpu_uuids, [&](const std::string& uuid) {
    return to_lower(uuid) == to_lower(view.reading.uuid);
  });
}

// A sharer repeats the device's figures. A series left over from a replaced Pod has older ones.
bool is_sharer(const DeviceView& other, const DeviceView& ours) {
  return !other.pod.empty() && !ours.pod.empty() &&
         std::tie(other.namespace_name, other.pod) != std::tie(ours.namespace_name, ours.pod) &&
         other.reading.energy_joules == ours.reading.energy_joules &&
         other.reading.power_watts == ours.reading.power_watts;
}

// A raw PromQL string. A dot in a name matches too much, which read_gpus() then leaves out.
std::string any_of_names(const std::vector<std::string>& names) {
  return fmt::format("`(?i){}`", fmt::join(names, "|"));
}

}  // namespace

const std::vector<std::string_view>& dcgm_metric_names() {
  static const auto kNames = [] {
    std::vector<std::string_view> names;
    for (const DcgmField& field : kDcgmFields) names.push_back(field.name);
    return names;
  }();
  return kNames;
}

GpuScrape read_gpus(std::span<const Sample> samples,
                    std::span<const results::BenchWorker> workers) {
  GpuScrape scrape;
  for (const auto& [uuid, views] : group_views(samples)) {
    const DeviceView* newest = nullptr;
    size_t owner = 0;
    for (const auto& [labels, view] : views) {
      const auto worker =
          std::ranges::find_if(workers, [&](const auto& each) { return belongs_to(view, each); });
      if (worker == workers.end()) continue;
      if (newest && view.reading.energy_joules <= newest->reading.energy_joules) continue;
      newest = &view;
      owner = worker - workers.begin();
    }
    if (newest == nullptr) continue;
    GpuReading& reading = scrape.emplace_back(newest->reading);
    reading.worker = owner;
    reading.shared = std::ranges::any_of(
        views, [&](const auto& other) { return is_sharer(other.second, *newest); });
  }
  return scrape;
}

std::string dcgm_query(std::span<const results::BenchWorker> workers) {
  std::vector<std::string> pods;
  std::vector<std::string> uuids;
  for (const results::BenchWorker& worker : workers) {
    pods.push_back(worker.pod);
    uuids.insert(uuids.end(), worker.gpu_uuids.begin(), worker.gpu_uuids.end());
  }
  const auto names = fmt::format(R"(__name__=~"{}")", fmt::join(dcgm_metric_names(), "|"));
  std::vector<std::string> ours;
  for (const char* key : {"pod", "exported_pod", "pod_name"}) {
    ours.push_back(fmt::format("{{{},{}=~{}}}", names, key, any_of_names(pods)));
  }
  if (!uuids.empty()) {
    for (const char* key : {"UUID", "uuid"}) {
      ours.push_back(fmt::format("{{{},{}=~{}}}", names, key, any_of_names(uuids)));
    }
  }
  return fmt::format("{{{}}} and on (UUID, uuid) ({})", names, fmt::join(ours, " or "));
}

}  // namespace relayout::telemetry
