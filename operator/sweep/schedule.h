#pragma once

#include "api/resolve.h"

namespace relayout::sweep {

// One suite on one launch of one layout: a Job and a result.
struct MeasurementId {
  int pass = 1;
  std::string candidate;  // or "baseline"
  std::string suite;
  bool operator==(const MeasurementId&) const = default;
};

// Every measurement of the sweep, in order; none without a sweep. Every other pass runs backwards,
// so that a drift over the hours favours nobody. The soak is not among them.
std::vector<MeasurementId> schedule(const api::Resolved& layout);

}  // namespace relayout::sweep
