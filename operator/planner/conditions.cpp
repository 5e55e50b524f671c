#include "base/text.h"
#include "fleet/admission.h"
#include "fleet/group.h"
#include "planner/intent.h"
#include "planner/status.h"

namespace relayout::planner {
namespace {

using api::Condition;
using cluster::Pod;
using sweep::Context;
using sweep::Sweep;
using sweep::Wait;
using enum api::ConditionReason;

Condition condition(ConditionType type, bool holds, Explanation why) {
  return {type, holds ? api::ConditionStatus::kTrue : api::ConditionStatus::kFalse, why.reason,
          std::move(why.message)};
}

std::string title_of(const fleet::NamedWorkers& layout) {
  return fmt::format("{} ({})", layout.name, layout.workers.shape());
}

bool is_unschedulable(const api::Failure& failure) {
  return failure.reason == api::Reason::kUnschedulable;
}

Explanation as_stall(const api::Failure& failure, const std::string& sequel) {
  return {is_unschedulable(failure) ? kUnschedulable : kWorkerFailed, failure.message + sequel};
}

std::string state_of_fallback(const Context& context, const fleet::PoolState& pool) {
  if (!pool.failure) {
    return fmt::format(" The last ready layout, {}, {}; edit the spec, or run `relayout rerun {}`.",
                       title_of(pool), pool.settled ? "serves instead" : "is coming back",
                       context.layout.name);
  }
  return fmt::format(" The last ready layout, {}, cannot come back{}. {}", title_of(pool),
                     is_unschedulable(*pool.failure) ? ", as its GPUs were taken" : "",
                     pool.failure->message);
}

std::optional<Explanation> stall_of(const Context& context, const PlanState& state) {
  const auto& [record, spec_error, next, prefetch, pool, trial] = state;
  if (spec_error) {
    return Explanation{spec_error->reason,
                       spec_error->message + "\nThe previous spec stays in force."};
  }
  if (record.rejection) return as_stall(*record.rejection, state_of_fallback(context, *pool));
  if (record.fetch_failure) {
    return as_stall(*record.fetch_failure, " No worker is stopped until the fetch succeeds.");
  }
  if (pool && pool->failure && (!next.pool || next.pool->is_trial())) {
    const bool lost_gpus =
        is_unschedulable(*pool->failure) && !context.fleet.serves() && record.last_ready;
    return as_stall(*pool->failure, lost_gpus ? " The GPUs that it had may have been taken." : "");
  }
  if (context.seen.refusal && !awaits_quota(context, record)) return explain(*context.seen.refusal);
  for (const Pod& pod : context.seen.workers) {
    if (auto why = fleet::stuck_terminating(context, pod)) return Explanation{kWorkerStuck, *why};
  }
  for (const Pod& pod : context.seen.gateways) {
    if (pod.terminating) continue;
    auto failure = fleet::blocked(context, record, pod);
    if (!failure && !pod.ready && pod.exit && pod.restarts > 1) failure = fleet::crash_of(pod);
    if (failure) return Explanation{kGatewayFailed, failure->message};
  }
  if (next.wait && next.wait->kind == Wait::Kind::kTelemetryMissing) {
    return Explanation{kTelemetryMissing, next.wait->message};
  }
  return std::nullopt;
}

// What is being replaced, if anything.
std::optional<Explanation> rollout_of(const Context& context, const PlanState& state) {
  if (state.prefetch && !state.next.prefetch) {
    return Explanation{kPrefetching, fmt::format("Fetching the image and weights of {}.",
                                                 title_of(state.prefetch->layout))};
  }
  const fleet::PoolState& pool = *state.pool;
  if (pool.settled) return std::nullopt;
  std::string message = fmt::format("{} of {} of {} are ready", pool.ready,
                                    count_of(std::ssize(pool.slots), "worker"), title_of(pool));
  const auto old = std::ssize(context.fleet.replicas) - std::ssize(pool.replicas);
  if (old > 0) message += fmt::format(", with {} still to stop", count_of(old, "old worker"));
  const auto deadline_of = [&](const Pod& pod) {
    return format_time(pod.ready_changed_at + context.layout.spec.rollout.startup_timeout);
  };
  for (const Pod* pod : pool.pods()) {
    if (pod->ready || pod->terminating || (pod->group_size > 1 && pod->exit)) continue;
    message += pod->unschedulable
                   ? fmt::format("; {} is waiting for a node", pod->name)
                   : fmt::format("; {} has until {} to start", pod->name, deadline_of(*pod));
    break;
  }
  for (const fleet::Replica& replica : pool.replicas) {
    if (!pool.is_vetting(replica)) continue;
    message += fmt::format("; {} has loaded, and has until {} to answer the test requests",
                           replica.leader().name, deadline_of(replica.leader()));
    break;
  }
  message += ".";
  const auto is_down = [&](const fleet::ReplicaSlot& slot) {
    return group_of(state.record, slot.name).is_down();
  };
  if (std::ranges::any_of(pool.slots, is_down))
    message += describe_breakage(context, state.record, pool);
  return Explanation{old > 0 ? kWorkersReplacing : kWorkersStarting, message};
}

Explanation availability(const Context& context, const PlanState& state) {
  const bool has_gateway = std::ranges::any_of(
      context.seen.gateways, [](const Pod& pod) { return pod.ready && !pod.terminating; });
  if (!has_gateway) return {kNoGateway, "No gateway replica is ready."};
  const std::string breakage =
      state.pool ? describe_breakage(context, state.record, *state.pool) : "";
  if (!context.fleet.serves() && state.pool && state.pool->slots.empty()) {
    return {kNoWorker, "It is scaled to zero; the gateway answers 503."};
  }
  if (!state.pool || !context.fleet.serves()) {
    return {kNoWorker, "No worker is ready; the gateway answers 503." + breakage};
  }
  std::string message = fmt::format("Serving at {}.", workloads::endpoint(context.site));
  std::vector<std::string> ejected;
  for (const Pod& pod : context.seen.workers) {
    if (!pod.ejected_for.empty())
      ejected.push_back(fmt::format("{} ({})", pod.name, pod.ejected_for));
  }
  if (!ejected.empty()) message += fmt::format(" The gateway has ejected {}.", join_words(ejected));
  if (const auto& outage = state.record.outage; outage && outage->duration) {
    message += fmt::format(" The last outage began at {} and lasted {}.",
                           format_time(outage->start), format_duration(*outage->duration));
  }
  return {kServing, message + breakage};
}

Explanation readiness(const Context& context, const PlanState& state,
                      const std::optional<Explanation>& stall,
                      const std::optional<Explanation>& rollout) {
  if (stall && (state.spec_error || state.record.rejection || rollout || context.seen.refusal)) {
    return *stall;
  }
  if (rollout) return *rollout;
  if (!context.seen.gateway_rolled_out) {
    return {kGatewayStarting, "The workers are ready; the gateway is not yet."};
  }
  return {kServing,
          fmt::format("The gateway and all workers of {} are ready.", title_of(*state.pool))};
}

std::string activity_of(const Context& context, const PlanState& state, const Sweep& sweep) {
  if (const auto& prefetch = state.prefetch) {
    if (prefetch->purpose != fleet::Prefetch::Purpose::kFetch)
      return "Looking at the images and the model";
    return fmt::format("Fetching the image and weights of {}", prefetch->layout.name);
  }
  if (!state.next.pool && sweep.stage() == sweep::Stage::kRollingOut)
    return "About to roll out " + sweep.decision->winner;
  const fleet::PoolState& pool = state.sweep_pool();
  const std::string title = title_of(pool) + (pool.is_trial() ? " in the trial pool" : "");
  const sweep::Step* step = sweep.current_step();
  if (step == nullptr) {
    const bool chosen = sweep.decision && sweep.decision->chosen == true;
    return fmt::format("Rolling to the {}, {}", chosen ? "chosen layout" : "winner", title);
  }
  if (!step->attempt) {
    return fmt::format("{} {}", pool.settled ? "About to measure" : "Rolling to", title);
  }
  if (sweep.stage() == sweep::Stage::kSoaking) {
    return fmt::format("Soaking {} until about {}", title,
                       format_time(step->attempt->started + *context.sweep_spec().soak));
  }
  if (step->is_screening()) return "Screening " + title;
  const int passes = context.sweep_spec().passes;
  return fmt::format("Running suite {} on {}{}", step->suite, title,
                     passes > 1 ? fmt::format(", pass {} of {}", step->pass, passes) : "");
}

ConditionReason reason_for(api::SweepPhase phase) {
  using Phase = api::SweepPhase;
  static const std::map<Phase, ConditionReason> kReasons{{Phase::kPending, kPending},
                                                         {Phase::kSuspended, kSuspended},
                                                         {Phase::kLiveTraffic, kLiveTraffic},
                                                         {Phase::kMeasuring, kRunning},
                                                         {Phase::kPromoting, kRunning},
                                                         {Phase::kSoaking, kSoaking},
                                                         {Phase::kCompleted, kCompleted},
                                                         {Phase::kAborted, kAborted},
                                                         {Phase::kFailed, kFailed}};
  return kReasons.at(phase);
}

bool scaling_waits(const Context& context, const PlanState& state) {
  return state.next.pool && !context.has_trial_pool() &&
         state.next.pool->workers.layout.replicas !=
             context.layout.at_scale(context.variant(state.next.pool->name)).layout.replicas;
}

Condition benchmarked(const Context& context, const PlanState& state, const Sweep& sweep) {
  const auto& wait = state.next.wait;
  const sweep::Ended* ended = sweep.ended();
  Explanation why{reason_for(phase_of(sweep, wait))};
  if (sweep.running() != nullptr) {
    why.message = activity_of(context, state, sweep) + (wait ? ": " + wait->message : "") + ".";
    if (scaling_waits(context, state)) why.message += " Scaling waits for the sweep's end.";
  } else if (ended == nullptr) {
    why.message = wait ? wait->message : "The sweep starts once the layout is ready.";
  } else if (ended->closed) {
    why.message = ended->message;
  } else {
    why = {kRunning, fmt::format("The sweep has ended; returning to {}.",
                                 resting_layout(context.layout, state.record).name)};
  }
  return condition(ConditionType::kBenchmarked, ended != nullptr && ended->closed, std::move(why));
}

std::string next_move_after(const Context& context, const Sweep& sweep) {
  const std::string& name = context.layout.name;
  if (sweep.workers_hash != sweep::workers_hash(context.layout)) {
    return fmt::format(" The workers have been edited since; `relayout rerun {}` measures again.",
                       name);
  }
  if (!sweep.has_verdict(kAwaitingApproval)) return "";
  return fmt::format(" `relayout approve {}` promotes {}.", name, sweep.decision->winner);
}

Explanation promotion(const Context& context, const Record& record) {
  const Sweep* sweep = record.sweep();
  const sweep::Ended* ended = sweep != nullptr ? sweep->ended() : nullptr;
  if (record.promotion) {
    if (ended == nullptr) return {kCandidatePromoted, record.promotion->message};
    const std::string preface =
        ended->verdict == kCandidatePromoted
            ? ""
            : fmt::format("{} stays promoted. The latest verdict: ", record.promotion->candidate);
    return {kCandidatePromoted, preface + ended->message + next_move_after(context, *sweep)};
  }
  if (sweep == nullptr || sweep->has_verdict(kCandidatePromoted)) {
    return {kBaselineRetained, "The spec serves as it is written."};
  }
  if (ended == nullptr) return {kPending, "Nothing is promoted before the sweep ends."};
  return {ended->verdict, ended->message + next_move_after(context, *sweep)};
}

}  // namespace

Explanation explain(const cluster::ApiRefusal& refusal) {
  return {refusal.reason == api::Reason::kNameTaken ? kNameTaken : kRefused, refusal.message};
}

api::SweepPhase phase_of(const Sweep& sweep, const std::optional<Wait>& wait) {
  if (!std::holds_alternative<sweep::Paused>(sweep.state)) return sweep.phase();
  if (wait && wait->kind == Wait::Kind::kSuspended) return api::SweepPhase::kSuspended;
  if (wait && wait->kind == Wait::Kind::kLiveTraffic) return api::SweepPhase::kLiveTraffic;
  return api::SweepPhase::kPending;
}

std::vector<Condition> conditions_of(const Context& context, const PlanState& state) {
  const std::optional<Explanation> stall = stall_of(context, state);
  const std::optional<Explanation> rollout = rollout_of(context, state);
  const Explanation available = availability(context, state);
  const Explanation ready = readiness(context, state, stall, rollout);
  // kstatus takes whichever of Reconciling and Stalled comes first.
  std::vector conditions{
      condition(ConditionType::kAvailable, available.reason == kServing, available),
      condition(ConditionType::kReady, ready.reason == kServing, ready),
      condition(ConditionType::kStalled, stall.has_value(),
                stall.value_or(Explanation{kNotStalled, "Nothing needs a person."})),
      condition(ConditionType::kReconciling, rollout.has_value(),
                rollout.value_or(Explanation{kSettled, "No worker is being replaced."}))};
  if (const Sweep* sweep = state.record.sweep()) {
    conditions.push_back(benchmarked(context, state, *sweep));
  }
  conditions.push_back(condition(ConditionType::kPromoted, state.record.promotion.has_value(),
                                 promotion(context, state.record)));
  return conditions;
}

std::vector<Condition> stalled_conditions(const cluster::Observed& seen, const Explanation& why) {
  const auto is_ready_leader = [](const Pod& pod) {
    return pod.ready && pod.pod_index == 0 && !pod.on_trial;
  };
  const bool serves = std::ranges::any_of(seen.workers, is_ready_leader) &&
                      std::ranges::any_of(seen.gateways, &Pod::ready);
  return {
      condition(ConditionType::kAvailable, serves,
                serves ? Explanation{kServing, "The workers are left as they are."}
                       : Explanation{kNoWorker, "No worker is ready."}),
      condition(ConditionType::kReady, false, why), condition(ConditionType::kStalled, true, why),
      condition(ConditionType::kReconciling, false, {why.reason, "No worker is being replaced."})};
}

}  // namespace relayout::planner
