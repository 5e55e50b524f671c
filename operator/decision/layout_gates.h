// Rule 1: every gate of one layout.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "decision/decision.h"

namespace relayout::decision {

// One result for each gate and suite: that of the worst pass. `baseline` is null for the baseline.
std::vector<GateResult> judge_gates(const api::SweepSpec& sweep, const Trial& trial,
                                    const Trial* baseline);

// The first gate that is failed, or else the first that is unknown.
std::optional<Failure> gate_failure(std::span<const GateResult> gates);

}  // namespace relayout::decision
