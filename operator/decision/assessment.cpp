#include "decision/assessment.h"

#include "api/names.h"
#include "base/figures.h"
#include "base/text.h"
#include "decision/capacity.h"
#include "decision/fidelity_gate.h"
#include "decision/layout_gates.h"
#include "decision/scoring.h"

namespace relayout::decision {
namespace {

std::optional<Failure> why_out(const api::SweepSpec& sweep, const Trial& trial,
                               const Assessment& layout) {
  if (trial.failure) return trial.failure;
  if (auto failure = gate_failure(layout.gates)) return failure;
  if (const auto suite = missing_suite(sweep, trial)) {
    return Failure{Reason::kNotMeasured,
                   fmt::format("It has no complete result for suite {}.", *suite)};
  }
  const api::Suite* objective = sweep.find_suite(sweep.objective.suite);
  if (objective != nullptr && !objective->runs_on(layout.name)) {
    return Failure{Reason::kNotMeasured,
                   fmt::format("The objective's suite {} does not run on it.", objective->name)};
  }
  return std::nullopt;
}

std::string describe_figure(const Assessment& layout, api::Metric metric, bool simulated) {
  if (!layout.objective) return fmt::format("has no figure for {}", metric_title(metric));
  std::string figure = format_metric(metric, *layout.objective);
  if (simulated) figure = "a simulated " + figure;
  if (metric == api::Metric::kUsersWithinLimits) {
    if (*layout.objective == 0) return "breaks the limits with even one user";
    return fmt::format("holds {}{} within the limits", layout.users_at_least ? "at least " : "",
                       figure);
  }
  if (layout.cases > 1) figure += fmt::format(" (geometric mean of {} cases)", layout.cases);
  if (!lower_is_better(metric)) return "serves " + figure;
  return fmt::format("has a {} of {}", metric_title(metric), figure);
}

std::string describe_change(const Assessment& layout, api::Metric metric) {
  const bool same_work = layout.different_work.empty();
  if (!layout.change) {
    if (layout.cases == 0 || layout.clean_cases > 0) return "";
    return same_work ? ", with no change quoted, as no case is free of invalid responses"
                     : ", with no change quoted";
  }
  const Change& change = *layout.change;
  std::string scope;
  std::string figures;
  if (layout.clean_cases < layout.cases) {
    scope = fmt::format(" in the {} {}", count_of(layout.clean_cases, "case"),
                        same_work ? "without invalid responses" : "that may be compared");
    figures = fmt::format("{} against {}; ", format_metric(metric, *change.to),
                          format_metric(metric, *change.from));
  }
  return fmt::format(", {} on baseline{} ({}95% interval {} to {})", format_change(change.percent),
                     scope, figures, format_change(change.low_percent),
                     format_change(change.high_percent));
}

}  // namespace

Assessment assess(const api::SweepSpec& sweep, const Trial& trial, const Trial* baseline) {
  const api::Variant& variant = trial.variant;
  Assessment layout{.name = variant.name, .shape = variant.workers.shape()};
  if (baseline != nullptr) {
    for (const auto& difference : api::differences(baseline->variant.workers, variant.workers)) {
      layout.differences.push_back(difference.setting);
    }
  }
  if (variant.left_out) {
    layout.reason = Reason::kLeftOut;
    layout.message = sentence("It is left out: " + *variant.left_out);
    return layout;
  }
  if (variant.same_as) {
    layout.reason = Reason::kDuplicate;
    layout.message = fmt::format("It is the same layout as {}, which is measured in its place.",
                                 *variant.same_as);
    return layout;
  }

  const auto& [suite, metric] = sweep.objective;
  layout.objective = overall_figure(trial, suite, metric);
  layout.output_tokens_per_second = overall_figure(trial, suite, api::Metric::kOutputThroughput);
  layout.ttft_p95_ms = worst_latency(trial, suite, api::Metric::kTtftP95);
  layout.answer_start_p95_ms = worst_latency(trial, suite, api::Metric::kAnswerStartP95);
  layout.cases = static_cast<int>(case_names(trial, suite).size());
  const Pairing pairing = pair_up(sweep, baseline != nullptr ? *baseline : trial, trial);
  layout.clean_cases = static_cast<int>(pairing.clean_cases.size());
  if (baseline != nullptr) {
    layout.change = pairing.change;
    layout.different_work = different_work(sweep, *baseline, trial);
    layout.fidelity = fidelity_of(sweep, *baseline, trial);
  }
  assess_capacity(layout, sweep, trial);
  const Round all = overall_summary(trial);
  layout.headroom_bytes = results::headroom_bytes(all);
  if (all.requests > 0)
    layout.valid_percent = 100 * static_cast<double>(all.valid) / static_cast<double>(all.requests);

  layout.gates = judge_gates(sweep, trial, baseline);
  const auto failure = why_out(sweep, trial, layout);
  layout.passed = !failure;
  if (failure) {
    layout.reason = failure->reason;
    layout.message = failure->message;
  }
  return layout;
}

std::string describe(const Assessment& layout, api::Metric metric, bool simulated) {
  const bool is_baseline = layout.name == api::kBaseline;
  return fmt::format("{} ({}) {}{}", layout.name, layout.shape,
                     describe_figure(layout, metric, simulated),
                     is_baseline ? "" : describe_change(layout, metric));
}

}  // namespace relayout::decision
