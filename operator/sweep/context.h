#pragma once

#include "api/resolve.h"
#include "sweep/alarm.h"
#include "sweep/observed.h"
#include "sweep/questions.h"
#include "workloads/site.h"

namespace relayout::sweep {

// What every part of one plan may read.
struct Context {
  const api::Resolved& layout;  // the spec in force
  const Observed& seen;
  Inquiry& inquiry;
  Alarm& alarm;
  workloads::Site site;
  api::Telemetry telemetry;  // the spec's, or else the operator's
  Time now;

  // Only while the record has a sweep.
  const api::SweepSpec& sweep_spec() const { return *layout.spec.sweep; }

  // One that the record names. Throws BadInput if the spec lacks it, which only damage explains.
  const api::Variant& variant(const std::string& name) const {
    const api::Variant* found = layout.find_variant(name);
    if (found == nullptr) throw BadInput("it names a layout \"{}\", which the spec lacks", name);
    return *found;
  }
};

}  // namespace relayout::sweep
