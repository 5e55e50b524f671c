// The pretend GPUs of one node, as dcgm-exporter would report them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sim/cost_model.h"
#include "sim/gpu.h"

namespace relayout::sim {

// A running simulated worker.
struct Tenant {
  std::string uid;
  std::string namespace_name;
  std::string pod;
  std::vector<int> claimed;  // the devices of its ResourceClaim, if it has one
  GpuReport report;
};

// A device's counters outlast its tenants. A tenant without a claim gets free devices and keeps
// them; the node grows if there are none.
class Node {
 public:
  Node(std::string name, int gpus);

  // The /metrics page.
  std::string scrape(std::span<const Tenant> tenants, Seconds now);

 private:
  struct Device {
    std::string tenant;  // its uid
    int tenant_ecc_errors = 0;
    double energy_joules = 0;
    int ecc_errors = 0;
  };
  using Placement = std::map<int, const Tenant*>;

  Placement place(std::span<const Tenant> tenants) const;
  static void update(Device& device, const std::string& tenant, const GpuReport& report,
                     Seconds elapsed);

  std::string name_;
  std::map<int, Device> devices_;
  Seconds last_scrape_{};
};

}  // namespace relayout::sim
