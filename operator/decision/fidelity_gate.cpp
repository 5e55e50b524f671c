#include "decision/fidelity_gate.h"

#include "decision/scoring.h"

namespace relayout::decision {
namespace {

std::optional<FidelityVerdict> verdict_in(const api::SweepSpec& sweep, const api::Suite& suite,
                                          const Trial& baseline, const Trial& trial) {
  if (suite.kind() != api::SuiteKind::kFidelity || !suite.runs_on(baseline.variant.name) ||
      !suite.runs_on(trial.variant.name) || !is_measured(sweep, trial, suite.name)) {
    return std::nullopt;
  }
  if (!is_measured(sweep, baseline, suite.name)) {
    return FidelityVerdict{.message = "the baseline has no complete result"};
  }
  const auto rounds = [&](const Trial& of) {
    return CaseSample{.launches = runs_of(of).cases(suite.name)}.rounds();
  };
  const FidelityComparison comparison =
      compare_fidelity(rounds(baseline), rounds(trial), sweep.gates.max_divergence);
  return static_cast<const FidelityVerdict&>(comparison);
}

GateState gate_state(const FidelityVerdict& fidelity, bool user_set) {
  if (user_set && fidelity.verdict == Sameness::kDiverged) return GateState::kFailed;
  if (user_set && fidelity.verdict == Sameness::kWithheld) return GateState::kUnknown;
  return fidelity_doubt(fidelity).empty() ? GateState::kPassed : GateState::kNeedsApproval;
}

}  // namespace

std::optional<FidelityVerdict> fidelity_of(const api::SweepSpec& sweep, const Trial& baseline,
                                           const Trial& trial) {
  const auto badness = [](const FidelityVerdict& one) {
    return std::pair(one.verdict, one.weakened);
  };
  std::optional<FidelityVerdict> worst;
  for (const api::Suite& suite : sweep.suites) {
    auto found = verdict_in(sweep, suite, baseline, trial);
    if (found && (!worst || badness(*found) > badness(*worst))) worst = std::move(found);
  }
  return worst;
}

std::vector<GateResult> divergence_gates(const api::SweepSpec& sweep, const Trial& baseline,
                                         const Trial& trial) {
  std::vector<GateResult> gates;
  for (const api::Suite& suite : sweep.suites) {
    if (!is_measured(sweep, baseline, suite.name)) continue;
    if (const auto found = verdict_in(sweep, suite, baseline, trial)) {
      gates.push_back({"maxDivergence", suite.name,
                       gate_state(*found, sweep.gates.max_divergence.has_value()), found->message});
    }
  }
  return gates;
}

std::string fidelity_doubt(const std::optional<FidelityVerdict>& fidelity) {
  if (!fidelity || (fidelity->verdict == Sameness::kSame && !fidelity->weakened)) return "";
  if (fidelity->verdict == Sameness::kDiverged) {
    return "its answers diverged from the baseline's, past maxDivergence: " + fidelity->message;
  }
  return "its fidelity to the baseline could not be fully checked: " + fidelity->message;
}

}  // namespace relayout::decision
