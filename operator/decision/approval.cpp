#include "decision/approval.h"

#include "base/figures.h"
#include "base/text.h"
#include "decision/capacity.h"
#include "decision/fidelity_gate.h"
#include "decision/scoring.h"

namespace relayout::decision {
namespace {

std::string work_reason(const api::SweepSpec& sweep, const Trial& winner,
                        const Assessment& layout) {
  if (!layout.different_work.empty()) {
    return "it did not do the same work as the baseline: " + layout.different_work;
  }
  if (2 * layout.clean_cases < layout.cases) {
    return fmt::format(
        "{} of the objective's {} {} free of invalid responses",
        layout.clean_cases == 0 ? "none" : fmt::format("only {}", layout.clean_cases),
        count_of(layout.cases, "case"), layout.clean_cases > 1 ? "are" : "is");
  }
  // A failed request has no latency, so failing the slow ones improves it.
  const auto& [suite, metric] = sweep.objective;
  if (!lower_is_better(metric) || results::is_clean(suite_summary(winner, suite))) return "";
  if (layout.change && -layout.change->percent >= sweep.min_improvement_percent) return "";
  return "its gain lies in cases with invalid responses, which have no latency";
}

std::string gpu_reason(const api::SweepSpec& sweep, const Trial& baseline, const Trial& winner) {
  const bool of_users = sweep.objective.metric == api::Metric::kUsersWithinLimits;
  const auto metric = of_users ? sweep.objective.metric : api::Metric::kOutputThroughputPerGpu;
  const int had = baseline.variant.workers.gpu_total();
  const int takes = winner.variant.workers.gpu_total();
  auto before = overall_figure(baseline, sweep.objective.suite, metric);
  auto after = overall_figure(winner, sweep.objective.suite, metric);
  if (takes <= had || !before || !after) return "";
  if (of_users) {
    *before /= had;
    *after /= takes;
  }
  if (*after >= *before * (1 - 1e-9)) return "";
  return fmt::format("it takes {} GPUs against {}, and does less with each: {} against {} ({})",
                     takes, had, format_metric(metric, *after), format_figure(*before),
                     format_change(100 * (*after / *before - 1)));
}

}  // namespace

std::vector<std::string> reasons_for_approval(const api::SweepSpec& sweep, const Trial& baseline,
                                              const Trial& winner, const Assessment& layout) {
  std::vector reasons{fidelity_doubt(layout.fidelity), work_reason(sweep, winner, layout),
                      gpu_reason(sweep, baseline, winner),
                      capacity_reason(sweep, baseline, winner)};
  std::erase(reasons, "");
  return reasons;
}

}  // namespace relayout::decision
