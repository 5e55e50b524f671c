#include "forecast/forecast.h"

#include <cmath>

#include "base/redact.h"
#include "sweep/schedule.h"

namespace relayout::forecast {
namespace {

// Follows the workers from one layout to the next.
class StepList {
 public:
  StepList(const api::Resolved& layout, Duration launch_time)
      : layout_(layout), launch_time_(launch_time) {}

  void measure(const sweep::MeasurementId& id) {
    if (steps_.empty() || steps_.back().layout != id.candidate || steps_.back().pass != id.pass) {
      const bool relaunch = !steps_.empty() && steps_.back().pass != id.pass;
      launch(PlannedAction::kMeasure, *layout_.find_variant(id.candidate), relaunch);
      steps_.back().pass = id.pass;
    }
    steps_.back().suites.push_back(id.suite);
    steps_.back().expected += api::expected_duration(*layout_.spec.sweep->find_suite(id.suite));
  }

  void restore_baseline() {
    if (serving_ != &layout_.baseline()) launch(PlannedAction::kRestore, layout_.baseline(), false);
  }

  void promote() {
    PlannedStep step{
        .action = PlannedAction::kPromote, .gpus = layout_.budget, .expected = launch_time_};
    for (const api::Variant& winner : layout_.variants) {
      if (winner.is_tried() && interrupts(winner, false)) step.outage_for.push_back(winner.name);
    }
    steps_.push_back(std::move(step));
  }

  void soak() {
    steps_.push_back({.action = PlannedAction::kSoak,
                      .gpus = layout_.budget,
                      .expected = api::expected_duration(api::soak_suite(*layout_.spec.sweep))});
  }

  std::vector<PlannedStep> take_steps() { return std::move(steps_); }

 private:
  bool interrupts(const api::Variant& next, bool relaunch) const {
    return serving_ != nullptr &&
           interrupts_service(serving_->workers, next.workers, layout_.budget,
                              layout_.spec.rollout.strategy == api::Strategy::kRecreate, relaunch);
  }

  void launch(PlannedAction action, const api::Variant& next, bool relaunch) {
    PlannedStep step{.action = action,
                     .layout = next.name,
                     .gpus = next.workers.gpu_total(),
                     .expected = launch_time_};
    if (interrupts(next, relaunch)) step.outage_for.push_back(next.name);
    steps_.push_back(std::move(step));
    serving_ = &next;
  }

  const api::Resolved& layout_;
  Duration launch_time_;
  const api::Variant* serving_ = nullptr;
  std::vector<PlannedStep> steps_;
};

std::vector<PlannedStep> planned_steps(const api::Resolved& layout, Duration launch_time) {
  if (!layout.spec.sweep) return {};
  const api::SweepSpec& settings = *layout.spec.sweep;
  StepList steps{layout, launch_time};
  bool has_candidate = false;
  for (const sweep::MeasurementId& id : sweep::schedule(layout)) {
    steps.measure(id);
    has_candidate |= id.candidate != layout.baseline().name;
  }
  if (settings.promotion != api::PromotionPolicy::kAutomatic) steps.restore_baseline();
  if (has_candidate && settings.promotion != api::PromotionPolicy::kNever) {
    steps.promote();
    if (settings.soak) steps.soak();
  }
  return steps.take_steps();
}

// Two layouts know only their own secrets, and the spec may name more.
void hide(std::vector<api::Difference>& differences, const Secrets& secrets) {
  for (api::Difference& each : differences) {
    each = {each.setting, redact(each.from, secrets), redact(each.to, secrets)};
  }
}

double to_hundredths(double value) { return std::round(value * 100) / 100; }

}  // namespace

Forecast forecast(const api::Resolved& layout, Duration launch_time,
                  const std::optional<ClusterFacts>& cluster) {
  const api::WorkerSpec& base = layout.baseline().workers;
  const Secrets secrets = secrets_of(layout.raw_spec);
  Forecast plan{.name = layout.name,
                .model = redact(base.model.source, secrets),
                .engine = base.engine.type,
                .budget = layout.budget,
                .steps = planned_steps(layout, launch_time),
                .launch_time = launch_time,
                .warnings = plan_warnings(layout, cluster ? cluster->nodes : std::nullopt),
                .spec = redact_json(layout.raw_spec, "", secrets)};
  for (PlanWarning& warning : plan.warnings) warning.message = redact(warning.message, secrets);
  for (const api::Variant& variant : layout.variants) {
    if (variant.left_out) continue;  // A warning names it.
    const api::WorkerSpec& workers = variant.workers;
    plan.candidates.push_back({variant.name, workers.shape(), workers.gpu_total(),
                               api::revision(workers), variant.same_as,
                               api::differences(base, workers)});
    hide(plan.candidates.back().differences, secrets);
  }
  double hours = 0;  // Of GPUs, or of the shares that stand for them.
  for (const PlannedStep& step : plan.steps) {
    plan.expected += step.expected;
    hours += step.gpus * to_seconds(step.expected) / 3600;
  }
  if (!base.gpus.cpu_only()) plan.gpu_hours = to_hundredths(hours);
  plan.price_per_hour = base.gpus.price_per_hour;
  if (plan.price_per_hour) plan.cost = to_hundredths(hours * *plan.price_per_hour);
  if (layout.spec.sweep) plan.promotion = layout.spec.sweep->promotion;
  if (cluster) {
    plan.impact = impact_of(layout, cluster->record);
    hide(plan.impact->differences, secrets);
  }
  return plan;
}

}  // namespace relayout::forecast
