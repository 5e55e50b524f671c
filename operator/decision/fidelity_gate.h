// maxDivergence, in a sweep.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decision/decision.h"

namespace relayout::decision {

// The worst of the fidelity suites that the layout has finished, and that the baseline runs too.
std::optional<FidelityVerdict> fidelity_of(const api::SweepSpec& sweep, const Trial& baseline,
                                           const Trial& trial);

// One for each such suite that the baseline has finished, so the outcome is final.
std::vector<GateResult> divergence_gates(const api::SweepSpec& sweep, const Trial& baseline,
                                         const Trial& trial);

// Why a person must look at its answers, as a clause. Empty if nobody need.
std::string fidelity_doubt(const std::optional<FidelityVerdict>& fidelity);

}  // namespace relayout::decision
