#pragma once

#include "fleet/fleet.h"
#include "sweep/record.h"

namespace relayout::sweep {

using cluster::Pod;
using fleet::PoolState;

// Why a sweep that has not ended is standing still.
struct Wait {
  enum class Kind { kPending, kLiveTraffic, kSuspended, kTelemetryMissing, kTransient };
  Kind kind;
  std::string message;
};

struct Context : cluster::Context {
  const fleet::Fleet& fleet;
  api::Telemetry telemetry;  // the spec's, or else the operator's

  // Only while the record has a sweep.
  const api::SweepSpec& sweep_spec() const { return *layout.spec.sweep; }

  bool has_trial_pool() const { return layout.trial_gpus().has_value(); }
  // Whether scaling has left layout.replicas at the number that is measured.
  bool is_at_measured_scale() const {
    return layout.spec.layout.replicas == layout.baseline().workers.layout.replicas;
  }

  // One that the record names. Throws BadInput if the spec lacks it, which only damage explains.
  const api::Variant& variant(const std::string& name) const {
    const api::Variant* found = layout.find_variant(name);
    if (found == nullptr) throw BadInput("it names a layout \"{}\", which the spec lacks", name);
    return *found;
  }
};

}  // namespace relayout::sweep
