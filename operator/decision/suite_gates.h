// The gates that one suite's own rounds can settle. layout_gates.h adds restarts and regressions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/spec.h"
#include "decision/metric.h"

namespace relayout::decision {

// From best to worst. kNotChecked: a default gate lacks its data. kUnknown: one that the user set.
// kNeedsApproval bars nobody, and is only for the default of maxDivergence.
BOOST_DEFINE_ENUM_CLASS(GateState, kPassed, kNotChecked, kNeedsApproval, kUnknown, kFailed)

struct GateResult {
  std::string gate;   // Its field, such as "minValidPercent", or "acceptance".
  std::string suite;  // Empty for a gate on the whole layout.
  GateState state = GateState::kNotChecked;
  std::string message;  // A clause with the figures, without a capital or a full stop.
};
BOOST_DESCRIBE_STRUCT(GateResult, (), (gate, suite, state, message))

// The user's, or the default for the kind of suite.
std::optional<double> min_valid_percent(const api::Gates& gates, const api::Suite& suite);

// Under the default, lapses are not held against that minimum: see excess_lapses().
bool counts_against_validity(const api::Gates& gates, results::InvalidReason reason);

// Judges the cases that belong to `suite`. GPU gates need data from `gpu_count` GPUs in each round.
std::vector<GateResult> check_gates(const api::Gates& gates, const api::Suite& suite,
                                    std::span<const Case> cases, int gpu_count = 0);

// A gate that is failed whatever the suite's remaining rounds bring.
std::optional<GateResult> certainly_failed(const api::Gates& gates, const api::Suite& suite,
                                           std::span<const Case> cases);

}  // namespace relayout::decision
