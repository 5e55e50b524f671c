#include "forecast/forecast.h"

#include <cmath>

#include "api/candidates.h"
#include "base/redact.h"
#include "engines/engine.h"
#include "fleet/loan.h"

namespace relayout::forecast {
namespace {

std::optional<PlannedTrial> planned_trial(const api::Resolved& layout) {
  if (!layout.trial_gpus()) return std::nullopt;
  const api::WorkerSpec serving = layout.at_scale(layout.baseline());
  PlannedTrial trial{*layout.trial_gpus(), serving.layout.replicas,
                     fleet::replicas_kept(layout, serving, *layout.trial_gpus())};
  if (trial.replicas > 0)
    trial.capacity_percent = 100.0 * (trial.replicas - trial.replicas_kept) / trial.replicas;
  return trial;
}

// Two layouts know only their own secrets, and the spec may name more.
void hide(std::vector<api::Difference>& differences, const Secrets& secrets) {
  for (api::Difference& each : differences) {
    each = {each.setting, redact(each.from, secrets), redact(each.to, secrets)};
  }
}

// Adds those of a large grid that are predicted to be fastest, and counts the rest.
PlanWarning add_best_combinations(const api::Resolved& layout, const Predict& predict,
                                  std::vector<api::Variant>& listed) {
  constexpr size_t kMostListed = 16;
  const auto size = static_cast<int>(api::Grid{layout.raw_spec.at("sweep")}.size());
  std::vector<std::pair<double, int>> by_speed;
  int too_large = 0;
  for (int i = 0; i < size; ++i) {
    const api::Variant variant = api::resolve_combination(layout, i, engines::refusals);
    if (variant.left_out) continue;
    const predict::Prediction prediction = predict(variant);
    if (prediction.fit == predict::Fit::kTooLarge) {
      ++too_large;
    } else {
      by_speed.emplace_back(-prediction.output_tokens_per_second.value_or(0), i);
    }
  }
  const auto left_out = size - too_large - std::ssize(by_speed);
  std::ranges::sort(by_speed);
  by_speed.resize(std::min(by_speed.size(), kMostListed));
  for (const auto& each : by_speed)
    listed.push_back(api::resolve_combination(layout, each.second, engines::refusals));
  return {
      "LargeGrid",
      fmt::format("of {} combinations, {} cannot start and {} are predicted not to fit; only the "
                  "{} with the best prediction are listed",
                  size, left_out, too_large, by_speed.size())};
}

// As a cluster would skip them, unless the prediction is wrong about the baseline too.
api::Resolved without_too_large(api::Resolved layout, const Predict& predict) {
  const auto is_too_large = [&](const api::Variant& variant) {
    return predict && variant.is_tried() && predict(variant).fit == predict::Fit::kTooLarge;
  };
  if (is_too_large(layout.baseline())) return layout;
  for (api::Variant& variant : layout.variants) {
    if (is_too_large(variant)) variant.left_out = "it is predicted not to fit";
  }
  return layout;
}

// The limit leaves out workers that only serve. A winner's are launched for its soak, if it has
// one.
bool counts_against_limit(const PlannedStep& step, const api::SweepSpec& sweep) {
  if (step.action == PlannedAction::kPromote) return sweep.soak.has_value();
  return step.action != PlannedAction::kRestore;
}

double to_hundredths(double value) { return std::round(value * 100) / 100; }

}  // namespace

Forecast forecast(const api::Resolved& layout, Duration launch_time,
                  const std::optional<ClusterFacts>& cluster, const Predict& predict) {
  const api::WorkerSpec& base = layout.baseline().workers;
  const Secrets secrets = secrets_of(layout.raw_spec);
  Forecast plan{.name = layout.name,
                .model = redact(base.model.source, secrets),
                .engine = base.engine.type,
                .budget = layout.budget,
                .steps = planned_steps(without_too_large(layout, predict), launch_time),
                .trial = planned_trial(layout),
                .launch_time = launch_time,
                .warnings = plan_warnings(layout, cluster ? cluster->nodes : std::nullopt),
                .spec = redact_json(layout.raw_spec, "", secrets)};
  for (PlanWarning& warning : plan.warnings) warning.message = redact(warning.message, secrets);
  std::vector<api::Variant> listed = layout.variants;
  if (predict && has_unlisted_grid(layout))
    plan.warnings.insert(plan.warnings.begin(), add_best_combinations(layout, predict, listed));
  for (const api::Variant& variant : listed) {
    if (variant.left_out) continue;  // A warning names it.
    const api::WorkerSpec& workers = variant.workers;
    plan.candidates.push_back({variant.name, workers.shape(), workers.gpu_total(),
                               api::revision(workers), variant.same_as,
                               api::differences(base, workers)});
    hide(plan.candidates.back().differences, secrets);
    if (predict) plan.candidates.back().prediction = predict(variant);
  }
  double hours = 0;  // Of GPUs, or of the shares that stand for them.
  double limited_hours = 0;
  for (const PlannedStep& step : plan.steps) {
    const double held = step.gpus * to_seconds(step.expected) / 3600;
    plan.expected += step.expected;
    hours += held;
    if (counts_against_limit(step, *layout.spec.sweep)) limited_hours += held;
  }
  if (!base.gpus.cpu_only()) plan.gpu_hours = to_hundredths(hours);
  plan.price_per_hour = base.gpus.price_per_hour;
  if (plan.price_per_hour) plan.cost = to_hundredths(hours * *plan.price_per_hour);
  if (layout.spec.sweep) plan.promotion = layout.spec.sweep->promotion;
  if (layout.is_adaptive()) plan.search_space = search_space_of(layout);
  if (const auto limit = layout.spec.sweep ? layout.spec.sweep->max_gpu_hours : std::nullopt;
      limit && limited_hours > *limit) {
    plan.warnings.insert(
        plan.warnings.begin(),
        {"OverGpuHours",
         fmt::format(
             "this is more than sweep.maxGpuHours, {:g}, so {}; raise that, or shorten the suites",
             *limit,
             layout.is_adaptive() ? "the search ends early" : "some candidates are skipped")});
  }
  if (cluster) {
    plan.impact = impact_of(layout, cluster->record);
    hide(plan.impact->differences, secrets);
  }
  return plan;
}

}  // namespace relayout::forecast
