#include "sim/node.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sim/metrics_page.h"

namespace relayout::sim {
namespace {

constexpr int kDoubleBitErrorXid = 48;

// The same as the stand-in for dynamic resource allocation gives its device "gpu-INDEX".
std::string gpu_uuid(int index) { return fmt::format("GPU-00000000-0000-0000-0000-{:012}", index); }

std::string device_labels(const std::string& node, int index, const Tenant* tenant) {
  std::string labels =
      fmt::format(R"(gpu="{0}",UUID="{1}",device="nvidia{0}",modelName="{2}",{3})", index,
                  gpu_uuid(index), kGpuModel, MetricsPage::label("Hostname", node));
  if (tenant == nullptr) return labels;
  return fmt::format(R"({},container="engine",{},{})", labels,
                     MetricsPage::label("namespace", tenant->namespace_name),
                     MetricsPage::label("pod", tenant->pod));
}

}  // namespace

Node::Node(std::string name, int gpus) : name_(std::move(name)) {
  for (int index = 0; index < gpus; ++index) devices_[index] = {};
}

std::string Node::scrape(std::span<const Tenant> tenants, Seconds now) {
  Placement placement = place(tenants);
  for (const auto& [index, tenant] : placement) devices_.try_emplace(index);

  MetricsPage page;
  std::set<const Tenant*> reported;
  for (auto& [index, device] : devices_) {
    const Tenant* tenant = placement[index];
    GpuReport report = tenant != nullptr ? tenant->report : GpuReport{.power_watts = kIdleWatts};
    if (!reported.insert(tenant).second) report.ecc_errors = 0;
    update(device, tenant != nullptr ? tenant->uid : "", report, now - last_scrape_);

    const std::string labels = device_labels(name_, index, tenant);
    const double used = std::round(report.used_bytes / kMebibyte);
    page.gauge("DCGM_FI_DEV_FB_USED", labels, used);
    page.gauge("DCGM_FI_DEV_FB_FREE", labels, kGpuBytes / kMebibyte - used);
    page.gauge("DCGM_FI_DEV_GPU_UTIL", labels, std::round(report.utilization_percent));
    page.gauge("DCGM_FI_DEV_POWER_USAGE", labels, report.power_watts);
    page.gauge("DCGM_FI_DEV_XID_ERRORS", labels, device.ecc_errors > 0 ? kDoubleBitErrorXid : 0);
    page.counter("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", labels,
                 std::round(device.energy_joules * 1000));
    page.counter("DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", labels, 0);
    page.counter("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", labels, device.ecc_errors);
  }
  last_scrape_ = now;
  return page.text();
}

Node::Placement Node::place(std::span<const Tenant> tenants) const {
  Placement placement;
  for (const Tenant& tenant : tenants) {
    for (const int index : tenant.claimed) placement[index] = &tenant;
  }
  for (const auto& [index, device] : devices_) {
    const auto holder = std::ranges::find(tenants, device.tenant, &Tenant::uid);
    if (holder != tenants.end()) placement.try_emplace(index, &*holder);
  }
  for (const Tenant& tenant : tenants) {
    if (!tenant.claimed.empty()) continue;
    auto held = std::ranges::count(placement, &tenant, &Placement::value_type::second);
    for (int index = 0; held < tenant.report.gpus; ++index) {
      if (placement.try_emplace(index, &tenant).second) ++held;
    }
  }
  return placement;
}

void Node::update(Device& device, const std::string& tenant, const GpuReport& report,
                  Seconds elapsed) {
  const int known_errors = tenant == device.tenant ? device.tenant_ecc_errors : 0;
  device.ecc_errors += std::max(0, report.ecc_errors - known_errors);
  device.energy_joules += report.power_watts * elapsed.count();
  device.tenant = tenant;
  device.tenant_ecc_errors = report.ecc_errors;
}

}  // namespace relayout::sim
