#include "sweep/spending.h"

#include "api/names.h"
#include "sweep/job.h"
#include "sweep/machine.h"

namespace relayout::sweep {
namespace {

// For the pass that cuts a measurement off to come, and for its Pods to stop.
constexpr Duration kCutOffMargin = std::chrono::seconds{10};

double gpu_hours_of(int gpus, Duration time) { return gpus * to_seconds(time) / 3600; }

int measured_gpus(const Context& context) {
  int most = 0;
  for (const api::Variant& variant : context.layout.variants) {
    if (variant.is_tried()) most = std::max(most, variant.workers.gpu_total());
  }
  return most;
}

// A winner's rollout is no part of it: those workers serve.
bool is_spending(const Context& context, const Sweep& sweep) {
  return sweep.running() != nullptr && sweep.stage() != Stage::kRollingOut &&
         (sweep.stage() == Stage::kMeasuring || context.sweep_spec().soak);
}

bool has_been_launched(const Sweep& sweep, const std::string& layout) {
  return std::ranges::any_of(sweep.steps, [&](const Step& step) {
    return step.candidate == layout && !step.is_screening() && step.attempts > 0;
  });
}

bool is_at_limit(const Context& context, const Sweep& sweep, double left) {
  const int gpus = sweep.meter->gpus > 0 ? sweep.meter->gpus : measured_gpus(context);
  const Duration time_left =
      std::chrono::floor<std::chrono::seconds>(std::chrono::duration<double>(3600 * left / gpus));
  return context.alarm.has_passed(context.now + time_left - kCutOffMargin);
}

// What a search must keep, once it has a candidate to confirm.
double reserve_of(const Context& context, const Sweep& sweep) {
  // Less than the search keeps when it starts a screening, so one that runs a little long may end.
  constexpr double kSlack = 1.05;
  const auto may_lead = [](const auto& each) {
    return each.first != api::kBaseline && each.second.output_tokens_per_second &&
           !each.second.failure;
  };
  if (!sweep.is_screening() || std::ranges::none_of(sweep.search->screened, may_lead)) return 0;
  const double one = cost_of(context, sweep, schedule(context.sweep_spec(), {api::kBaseline}));
  return kSlack * (2 * one + cost_of_soak(context, sweep));
}

// A search then ends by itself, and names what it can still confirm.
void cut_off_measuring(const Context& context, Sweep& sweep) {
  const Failure cut_off{Reason::kGpuHoursSpent,
                        fmt::format("It was not finished within spec.sweep.maxGpuHours, {:g}.",
                                    *context.sweep_spec().max_gpu_hours)};
  for (Step& step : sweep.steps) {
    if (step.is_over()) continue;
    step.retry();
    step.state = StepState::kSkipped;
    sweep.failures.emplace(step.candidate, cut_off);
  }
}

}  // namespace

void run_meter(const Context& context, const std::optional<fleet::Pool>& pool, Sweep& sweep) {
  if (!sweep.meter) return;
  const auto has_node = [](const Pod& pod) { return pod.on_trial && !pod.node.empty(); };
  // A trial may wait long for its first GPUs. From then on they are its own, used or not.
  const bool holds_gpus = pool && (!pool->is_trial() || sweep.meter->gpus > 0 ||
                                   std::ranges::any_of(context.seen.workers, has_node));
  sweep.meter->hold(holds_gpus && is_spending(context, sweep) ? pool->workers.gpu_total() : 0,
                    context.now);
}

void note_launch_time(const Context& context, const PoolState& pool, Sweep& sweep) {
  // As `plan` assumes. A Pod that was found serving may have become ready more than once.
  constexpr Duration kUsualLaunch = std::chrono::minutes{5};
  if (!sweep.meter) return;
  for (const Pod* pod : pool.pods()) {
    const Duration took = pod->launch == pool.launch
                              ? context.now - std::max(pod->created, sweep.progressed)
                              : std::min(pod->ready_changed_at - pod->created, kUsualLaunch);
    sweep.meter->longest_launch = std::max(sweep.meter->longest_launch, took);
  }
}

std::optional<double> gpu_hours_left(const Context& context, const Sweep& sweep) {
  const std::optional<double>& limit = context.sweep_spec().max_gpu_hours;
  if (!limit || !sweep.meter) return std::nullopt;
  return *limit - sweep.meter->gpu_hours(context.now);
}

double cost_of(const Context& context, const Sweep& sweep, const std::vector<MeasurementId>& ids) {
  double cost = 0;
  std::set<std::pair<int, std::string>> launches;
  for (const MeasurementId& id : ids) {
    Duration time = api::expected_duration(suite_of(context.sweep_spec(), id));
    if (launches.emplace(id.pass, id.candidate).second)
      time += sweep.meter.value_or(Meter{}).longest_launch;
    cost += gpu_hours_of(context.variant(id.candidate).workers.gpu_total(), time);
  }
  return cost;
}

double cost_of_soak(const Context& context, const Sweep& sweep) {
  if (!context.sweep_spec().soak || context.sweep_spec().promotion == api::PromotionPolicy::kNever)
    return 0;
  return cost_of(context, sweep, {{1, api::kBaseline, api::kSoakSuite}});
}

void skip_if_too_costly(const Context& context, Sweep& sweep) {
  const Step* next = sweep.current_step();
  const std::optional<double> left = gpu_hours_left(context, sweep);
  if (!left || next == nullptr || next->is_screening() || next->candidate == api::kBaseline ||
      has_been_launched(sweep, next->candidate)) {
    return;
  }
  // A search has kept enough for its leader, who is worth confirming even without a soak.
  if (sweep.search && next->candidate == sweep.search->finalists->front()) return;
  // Once its workers are on their way, the time that they take must not count twice.
  if (context.now > sweep.progressed) return;
  std::vector<MeasurementId> owed;
  for (const Step& step : sweep.steps) {
    const bool is_owed = step.candidate == next->candidate || step.candidate == api::kBaseline ||
                         has_been_launched(sweep, step.candidate);
    if (is_owed && !step.is_over()) owed.push_back(step);
  }
  if (cost_of(context, sweep, owed) + cost_of_soak(context, sweep) <= *left) return;
  sweep.failures.emplace(
      next->candidate,
      Failure{Reason::kGpuHoursSpent,
              fmt::format(
                  "It was not launched, as too little was left of spec.sweep.maxGpuHours, {:g}.",
                  *context.sweep_spec().max_gpu_hours)});
}

bool is_out_of_gpu_hours(const Context& context, const Sweep& sweep) {
  const std::optional<double> left = gpu_hours_left(context, sweep);
  return left && is_spending(context, sweep) && is_at_limit(context, sweep, *left);
}

void enforce_gpu_hours(const Context& context, Sweep& sweep) {
  const std::optional<double> left = gpu_hours_left(context, sweep);
  if (!left || !is_spending(context, sweep)) return;
  if (sweep.stage() == Stage::kMeasuring) {
    if (is_at_limit(context, sweep, *left - reserve_of(context, sweep)))
      cut_off_measuring(context, sweep);
    return;
  }
  const bool too_little =
      sweep.stage() == Stage::kPromoting &&
      *left < gpu_hours_of(context.variant(sweep.decision->winner).workers.gpu_total(),
                           *context.sweep_spec().soak);
  if (!too_little && !is_at_limit(context, sweep, *left)) return;
  end_sweep(sweep, Ending::kCompleted, Verdict::kAwaitingApproval,
            fmt::format(
                "{}, but spec.sweep.maxGpuHours leaves too little for its soak; raise that first.",
                how_it_won(sweep)),
            context.now);
}

}  // namespace relayout::sweep
