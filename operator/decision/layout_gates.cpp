#include "decision/layout_gates.h"

#include <algorithm>

#include "api/names.h"
#include "base/figures.h"
#include "base/text.h"
#include "decision/capacity.h"
#include "decision/fidelity_gate.h"
#include "decision/scoring.h"
#include "decision/work.h"
#include "results/capacity.h"

namespace relayout::decision {
namespace {

void keep_worst(std::vector<GateResult>& gates, GateResult result) {
  const auto same = std::ranges::find_if(gates, [&](const GateResult& known) {
    return known.gate == result.gate && known.suite == result.suite;
  });
  if (same == gates.end()) {
    gates.push_back(std::move(result));
  } else if (result.state > same->state) {
    *same = std::move(result);
  }
}

GateResult check_restarts(const api::Gates& gates, int restarts) {
  const int limit = gates.max_restarts.value_or(0);
  return {.gate = "maxRestarts",
          .state = restarts <= limit ? GateState::kPassed : GateState::kFailed,
          .message =
              fmt::format("it had {}, and the limit is {}", count_of(restarts, "restart"), limit)};
}

// Errors that stay under the limit in each suite may still pass it together.
std::optional<GateResult> check_total_ecc(const api::Gates& gates, const Trial& trial) {
  int64_t total = 0;
  for (const auto& gpu : overall_summary(trial).gpus) total += gpu.ecc_errors.value_or(0);
  const int limit = gates.max_ecc_errors.value_or(0);
  if (limit == 0 || total <= limit) return std::nullopt;
  return GateResult{.gate = "maxEccErrors",
                    .state = GateState::kFailed,
                    .message = fmt::format("the GPUs had {} in all, and the limit is {}",
                                           count_of(total, "uncorrectable ECC error"), limit)};
}

// A suite may be unable to show a figure. A gate that the user set needs one suite that did.
void require_evidence(std::vector<GateResult>& results, const api::Gates& gates) {
  const std::pair<const char*, bool> user_set[] = {
      {"maxEccErrors", gates.max_ecc_errors.has_value()},
      {"minGpuMemoryHeadroom", gates.min_gpu_memory_headroom.has_value()},
      {"maxAnswerStartP95", gates.max_answer_start_p95.has_value()},
      {"maxTpotP95", gates.max_tpot_p95.has_value()}};
  for (const auto& [gate, is_set] : user_set) {
    const bool judged = std::ranges::any_of(results, [name = gate](const GateResult& result) {
      return result.gate == name && result.state != GateState::kNotChecked;
    });
    if (is_set && !judged)
      results.push_back({gate, "", GateState::kUnknown, "no suite measured it"});
  }
}

struct CaseGain {
  std::string name;
  api::Metric metric;
  std::optional<Estimate> gain;
  bool quotable = false;
};

CaseGain gain_in_case(const api::SweepSpec& sweep, const Trial& baseline, const Trial& trial,
                      const std::string& suite, const std::string& name, api::Metric metric) {
  const CaseSample before = runs_of(baseline).sample(suite, name, metric);
  const CaseSample after = runs_of(trial).sample(suite, name, metric);
  CaseGain result{.name = fmt::format("{} of suite {}", name, suite), .metric = metric};
  if (const auto a = before.scores(), b = after.scores(); a && b) {
    result.gain =
        estimate_gain(*a, *b, sweep.launch_noise_percent, resolution_between(before, after));
    result.quotable = why_withheld(before.rounds(), after.rounds()).empty() &&
                      after.gauge.typical(after.rounds()) > 0;
  }
  return result;
}

bool is_compared(const api::Suite& suite, const Trial& baseline, const Trial& trial) {
  return suite.traits().measures_speed && suite.runs_on(baseline.variant.name) &&
         suite.runs_on(trial.variant.name);
}

// Those of suites that the layout has yet to run too, since each is a chance to be unlucky.
size_t count_compared_cases(const api::SweepSpec& sweep, const Trial& baseline,
                            const Trial& trial) {
  size_t count = 0;
  for (const api::Suite& suite : sweep.suites) {
    if (!is_compared(suite, baseline, trial)) continue;
    count +=
        case_names(is_measured(sweep, trial, suite.name) ? trial : baseline, suite.name).size();
  }
  return count;
}

// In the suites that the layout has finished.
std::vector<CaseGain> gains_by_case(const api::SweepSpec& sweep, const Trial& baseline,
                                    const Trial& trial) {
  std::vector<CaseGain> gains;
  for (const api::Suite& suite : sweep.suites) {
    if (!is_compared(suite, baseline, trial) || !is_measured(sweep, trial, suite.name)) continue;
    for (const std::string& name : case_names(trial, suite.name)) {
      const api::Metric metric = counts_users(sweep, suite.name) ? api::Metric::kUsersWithinLimits
                                                                 : sweep.objective.metric;
      CaseGain gain = gain_in_case(sweep, baseline, trial, suite.name, name, metric);
      // Other suites need not have the objective's metric.
      if (!gain.gain && suite.name != sweep.objective.suite) {
        gain =
            gain_in_case(sweep, baseline, trial, suite.name, name, api::Metric::kOutputThroughput);
      }
      gains.push_back(std::move(gain));
    }
  }
  return gains;
}

GateResult check_regression(const api::SweepSpec& sweep, const Trial& baseline,
                            const Trial& trial) {
  constexpr const char* kGate = "maxRegressionPercent";
  const double limit = *sweep.gates.max_regression_percent;
  const std::vector<CaseGain> gains = gains_by_case(sweep, baseline, trial);
  if (gains.empty())
    return {kGate, "", GateState::kUnknown, "no case was measured on both layouts"};

  const double alpha = kAlpha / static_cast<double>(count_compared_cases(sweep, baseline, trial));
  for (const CaseGain& one : gains) {
    if (!one.gain) continue;
    const double loss = -gain_percent(one.metric, one.gain->value);
    if (loss <= limit || !one.gain->beyond_noise(alpha)) continue;
    const std::string size = one.quotable ? fmt::format("{:.1f}% ", loss) : "";
    return {kGate, "", GateState::kFailed,
            fmt::format("its {} is {}worse than baseline's at {}, by more than the limit of {:g}%",
                        metric_title(one.metric), size, one.name, limit)};
  }
  for (const CaseGain& one : gains) {
    if (one.gain) continue;
    return {kGate, "", GateState::kUnknown,
            fmt::format("a figure for {} is zero, missing or disturbed", one.name)};
  }
  return {kGate, "", GateState::kPassed,
          fmt::format("none of {} lost more than {:g}% beyond noise",
                      count_of(std::ssize(gains), "case"), limit)};
}

// Once the baseline has all its results, a finished suite's loss is final.
std::optional<GateResult> certain_regression(const api::SweepSpec& sweep, const Trial& baseline,
                                             const Trial& trial) {
  if (!sweep.gates.max_regression_percent || missing_suite(sweep, baseline)) return std::nullopt;
  GateResult result = check_regression(sweep, baseline, trial);
  return result.state == GateState::kFailed ? std::optional{std::move(result)} : std::nullopt;
}

Failure failure_of(const GateResult& gate) {
  const std::string where = gate.suite.empty() ? "" : " in suite " + gate.suite;
  if (gate.state == GateState::kFailed) {
    return {Reason::kGateFailed,
            sentence(fmt::format("It failed {}{}: {}", gate.gate, where, gate.message))};
  }
  return {Reason::kGateUnknown, sentence(fmt::format("Its {} could not be checked{}: {}", gate.gate,
                                                     where, gate.message))};
}

std::vector<GateResult> check_measurement(const api::Gates& gates, const api::Suite& suite,
                                          const Trial& trial, const Run& run) {
  if (run.complete) {
    return check_gates(gates, suite, run.cases, trial.variant.workers.gpu_total());
  }
  const auto failed = certainly_failed(gates, suite, run.cases);
  return failed ? std::vector{*failed} : std::vector<GateResult>{};
}

// Under the default gate, a layout may lapse as often as the baseline does.
void check_lapses(std::vector<GateResult>& gates, const api::SweepSpec& sweep,
                  std::string_view suite, const Round& of_baseline, const Round& own) {
  if (sweep.gates.min_valid_percent) return;
  const std::string excess = excess_lapses(of_baseline, own);
  if (excess.empty()) return;
  keep_worst(gates, {"minValidPercent", std::string(suite), GateState::kFailed, excess});
}

// In the suites that both have finished, so the outcome is final.
void check_lapses(std::vector<GateResult>& gates, const api::SweepSpec& sweep,
                  const Trial& baseline, const Trial& trial) {
  for (const api::Suite& suite : sweep.suites) {
    if (!is_compared(suite, baseline, trial) || !is_measured(sweep, baseline, suite.name) ||
        !is_measured(sweep, trial, suite.name)) {
      continue;
    }
    check_lapses(gates, sweep, suite.name, suite_summary(baseline, suite.name),
                 suite_summary(trial, suite.name));
  }
}

// Lapses are held to the baseline's share, and answers to the winner's own, which may be approved.
std::optional<Failure> judge_soak_answers(const api::SweepSpec& sweep, const Trial& soak,
                                          std::span<const Trial> measured) {
  const auto winner = std::ranges::find(measured, soak.variant.name,
                                        [](const Trial& trial) { return trial.variant.name; });
  if (winner == measured.end()) return std::nullopt;
  for (const std::string& name : case_names(soak, api::kSoakSuite)) {
    const Round soaked = suite_summary(soak, api::kSoakSuite, name);
    const std::string origin =
        counts_users(sweep, sweep.objective.suite) ? results::kCapacityCase : name;
    std::vector<GateResult> gates;
    check_lapses(gates, sweep, api::kSoakSuite,
                 suite_summary(measured.front(), sweep.objective.suite, origin), soaked);
    if (!gates.empty()) return failure_of(gates.front());
    // A round replays the file's start and the soak all of it, so they ask different things.
    if (api::round_plan(api::soak_suite(sweep)).replays_file) continue;
    const std::string change =
        different_answers(suite_summary(*winner, sweep.objective.suite, origin), soaked);
    if (change.empty()) continue;
    return Failure{Reason::kGateFailed,
                   fmt::format("It did other work in the soak than when it won: {}.", change)};
  }
  return std::nullopt;
}

// Those that need no other layout.
std::vector<GateResult> own_gates(const api::SweepSpec& sweep, const Trial& trial) {
  std::vector<GateResult> gates;
  for (const Measurement& measurement : trial.measurements) {
    const api::Suite* suite = sweep.find_suite(measurement.suite);
    if (suite == nullptr) continue;
    for (GateResult& result : check_measurement(sweep.gates, *suite, trial, measurement.run)) {
      keep_worst(gates, std::move(result));
    }
  }
  if (auto ecc = check_total_ecc(sweep.gates, trial)) gates.push_back(std::move(*ecc));
  if (!trial.measurements.empty() || trial.restarts > 0) {
    gates.push_back(check_restarts(sweep.gates, trial.restarts));
  }
  return gates;
}

}  // namespace

std::vector<GateResult> judge_gates(const api::SweepSpec& sweep, const Trial& trial,
                                    const Trial* baseline) {
  std::vector<GateResult> gates = own_gates(sweep, trial);
  if (baseline != nullptr) {
    check_lapses(gates, sweep, *baseline, trial);
    std::ranges::move(divergence_gates(sweep, *baseline, trial), std::back_inserter(gates));
  }
  if (missing_suite(sweep, trial)) {
    auto loss = baseline != nullptr ? certain_regression(sweep, *baseline, trial) : std::nullopt;
    if (loss) gates.push_back(std::move(*loss));
    return gates;
  }
  require_evidence(gates, sweep.gates);
  if (baseline != nullptr && sweep.gates.max_divergence &&
      std::ranges::count(gates, "maxDivergence", &GateResult::gate) == 0) {
    gates.push_back({"maxDivergence", "", GateState::kUnknown,
                     "no fidelity suite was measured on both layouts"});
  }
  if (baseline != nullptr && sweep.gates.max_regression_percent) {
    gates.push_back(check_regression(sweep, *baseline, trial));
  }
  return gates;
}

std::optional<Failure> gate_failure(std::span<const GateResult> gates) {
  const auto worst = std::ranges::max_element(gates, {}, &GateResult::state);
  if (worst == gates.end() || worst->state < GateState::kUnknown) return std::nullopt;
  return failure_of(*worst);
}

std::optional<Failure> certain_failure(const api::SweepSpec& sweep, const Trial& trial,
                                       const Trial& baseline) {
  if (trial.failure) return trial.failure;
  std::vector<GateResult> gates = own_gates(sweep, trial);
  check_lapses(gates, sweep, baseline, trial);
  if (sweep.gates.max_divergence && trial.variant.name != baseline.variant.name) {
    std::ranges::move(divergence_gates(sweep, baseline, trial), std::back_inserter(gates));
  }
  if (auto loss = certain_regression(sweep, baseline, trial)) gates.push_back(std::move(*loss));
  // A finished measurement's missing data never arrives, so an unknown gate is final too.
  return gate_failure(gates);
}

std::optional<Failure> judge_soak(const api::SweepSpec& sweep, const Trial& trial,
                                  std::span<const Trial> measured) {
  if (trial.failure) return trial.failure;
  std::vector<GateResult> gates{check_restarts(sweep.gates, trial.restarts)};
  gates.front().suite = api::kSoakSuite;
  const auto soak = std::ranges::find(trial.measurements, api::kSoakSuite, &Measurement::suite);
  if (soak == trial.measurements.end()) return gate_failure(gates);

  const Run& run = soak->run;
  for (GateResult& result :
       check_measurement(soak_gates(sweep), api::soak_suite(sweep), trial, run)) {
    gates.push_back(std::move(result));
  }
  if (auto failure = gate_failure(gates); failure || !run.complete) return failure;
  if (!run.stopped_early.empty()) {
    return Failure{Reason::kGateFailed, sentence("The soak stopped early: " + run.stopped_early)};
  }
  if (!(overall_figure(trial, api::kSoakSuite, api::Metric::kOutputThroughput) > 0)) {
    return Failure{Reason::kGateFailed, "It gave no valid answer inside the soak's window."};
  }
  return judge_soak_answers(sweep, trial, measured);
}

}  // namespace relayout::decision
