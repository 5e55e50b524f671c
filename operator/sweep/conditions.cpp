#include <algorithm>

#include "base/text.h"
#include "sweep/health.h"
#include "sweep/intent.h"
#include "sweep/status.h"

namespace relayout::sweep {
namespace {

std::string title_of(const NamedWorkers& layout) {
  return fmt::format("{} ({})", layout.name, layout.workers.shape());
}

Failure as_stall(const Failure& failure, const std::string& sequel) {
  return {failure.reason == kUnschedulable ? kUnschedulable : "WorkerFailed",
          failure.message + sequel};
}

std::string fate_of_stand_in(const Context& context, const Fleet& fleet) {
  const std::string title = title_of(fleet.target);
  if (!fleet.failure) {
    return fmt::format(" The last ready layout, {}, {}; edit the spec, or run `relayout rerun {}`.",
                       title, fleet.settled ? "serves instead" : "is coming back",
                       context.layout.name);
  }
  return fmt::format(" The last ready layout, {}, cannot come back{}. {}", title,
                     fleet.failure->reason == kUnschedulable ? ", as its GPUs were taken" : "",
                     fleet.failure->message);
}

std::optional<Failure> stall_of(const Context& context, const Standing& standing) {
  const auto& [record, objection, prefetch, fleet, hold] = standing;
  if (objection) {
    return Failure{objection->reason, objection->message + "\nThe previous spec stays in force."};
  }
  if (record.rejection) return as_stall(*record.rejection, fate_of_stand_in(context, *fleet));
  if (record.fetch_failure) {
    return as_stall(*record.fetch_failure, " No worker is stopped until the fetch succeeds.");
  }
  if (fleet && fleet->failure && fleet->target.role != Target::Role::kTrial) {
    const bool lost_gpus = fleet->failure->reason == kUnschedulable && fleet->serving == 0 &&
                           record.last_ready.has_value();
    return as_stall(*fleet->failure, lost_gpus ? " The GPUs that it had may have been taken." : "");
  }
  if (const auto& refusal = context.seen.refusal; refusal && !awaits_quota(context, record)) {
    return Failure{refusal->reason, refusal->message};
  }
  for (const Pod& pod : context.seen.workers) {
    if (auto failure = lingering(context, pod)) return failure;
  }
  for (const Pod& pod : context.seen.gateways) {
    if (pod.terminating) continue;
    if (auto failure = blocked(context, pod)) return Failure{"GatewayFailed", failure->message};
    if (!pod.ready && pod.exit && pod.restarts > 1) {
      return Failure{"GatewayFailed", crash_of(pod).message};
    }
  }
  if (hold && hold->kind == Hold::Kind::kTelemetryMissing) {
    return Failure{"TelemetryMissing", hold->message};
  }
  return std::nullopt;
}

// What is being replaced, if anything.
std::optional<Failure> rollout_of(const Context& context, const Standing& standing) {
  if (const auto& prefetch = standing.prefetch; prefetch && !prefetch->for_sweep) {
    return Failure{"Prefetching", fmt::format("Fetching the image and weights of {}.",
                                              title_of(prefetch->layout))};
  }
  const Fleet& fleet = *standing.fleet;
  if (fleet.settled) return std::nullopt;
  std::string message =
      fmt::format("{} of {} of {} are ready", fleet.ready,
                  count_of(std::ssize(fleet.seats), "worker"), title_of(fleet.target));
  const auto old = std::ssize(context.seen.workers) - std::ssize(fleet.wanted);
  if (old > 0) message += fmt::format(", with {} still to stop", count_of(old, "old worker"));
  const auto starting = std::ranges::find_if(
      fleet.wanted, [](const Pod* pod) { return !pod->ready && !pod->terminating; });
  if (starting != fleet.wanted.end()) {
    const Pod& pod = **starting;
    const Time deadline = pod.unready_since + context.layout.spec.rollout.startup_timeout;
    message += pod.unschedulable
                   ? fmt::format("; {} is waiting for a node", pod.name)
                   : fmt::format("; {} has until {} to start", pod.name, format_time(deadline));
  }
  return Failure{old > 0 ? "WorkersReplacing" : "WorkersStarting", message + "."};
}

Condition available(const Context& context, const Standing& standing) {
  const bool has_gateway = std::ranges::any_of(
      context.seen.gateways, [](const Pod& pod) { return pod.ready && !pod.terminating; });
  if (!has_gateway) return {"Available", false, "NoGateway", "No gateway replica is ready."};
  if (!standing.fleet || standing.fleet->serving == 0) {
    return {"Available", false, "NoWorker", "No worker is ready; the gateway answers 503."};
  }
  const auto& outage = standing.record.outage;
  const std::string history =
      outage && outage->duration
          ? fmt::format(" The last outage began at {} and lasted {}.", format_time(outage->start),
                        format_duration(*outage->duration))
          : "";
  std::vector<std::string> ejected;
  for (const Pod& pod : context.seen.workers) {
    if (!pod.ejected_for.empty())
      ejected.push_back(fmt::format("{} ({})", pod.name, pod.ejected_for));
  }
  const std::string sick =
      ejected.empty() ? "" : fmt::format(" The gateway has ejected {}.", join_words(ejected));
  return {"Available", true, "Serving",
          fmt::format("Serving at {}.{}{}", workloads::endpoint(context.site), sick, history)};
}

Condition ready(const Context& context, const Standing& standing,
                const std::optional<Failure>& stall, const std::optional<Failure>& rollout) {
  if (stall &&
      (standing.objection || standing.record.rejection || rollout || context.seen.refusal)) {
    return {"Ready", false, stall->reason, stall->message};
  }
  if (rollout) return {"Ready", false, rollout->reason, rollout->message};
  if (!context.seen.gateway_rolled_out) {
    return {"Ready", false, "GatewayStarting", "The workers are ready; the gateway is not yet."};
  }
  return {"Ready", true, "Serving",
          fmt::format("The gateway and all workers of {} are ready.",
                      title_of(standing.fleet->target))};
}

std::string activity_of(const Context& context, const Standing& standing, const Sweep& sweep) {
  if (standing.prefetch) {
    return fmt::format("Fetching the image and weights of {}", standing.prefetch->layout.name);
  }
  const std::string title = title_of(standing.fleet->target);
  const Step* step = sweep.current_step();
  if (step == nullptr) return fmt::format("Rolling to the winner, {}", title);
  if (step->state == StepState::kWaiting) {
    return fmt::format("{} {}", standing.fleet->settled ? "About to measure" : "Rolling to", title);
  }
  if (sweep.phase == Phase::kSoaking) {
    return fmt::format("Soaking {} until about {}", title,
                       format_time(*step->started + *context.sweep_spec().soak));
  }
  const int passes = context.sweep_spec().passes;
  return fmt::format("Running suite {} on {}{}", step->suite, title,
                     passes > 1 ? fmt::format(", pass {} of {}", step->pass, passes) : "");
}

Condition benchmarked(const Context& context, const Standing& standing, const Sweep& sweep) {
  const auto is_false = [](std::string reason, std::string message) {
    return Condition{"Benchmarked", false, std::move(reason), std::move(message)};
  };
  if (sweep.closed) return {"Benchmarked", true, std::string{name_of(sweep.phase)}, sweep.message};
  if (sweep.has_ended()) {
    return is_false("Running", fmt::format("The sweep has ended; returning to {}.",
                                           resting_layout(context.layout, standing.record).name));
  }
  const auto& hold = standing.hold;
  if (!sweep.underway) {
    if (!hold) return is_false("Pending", "The sweep starts once the layout is ready.");
    if (hold->kind == Hold::Kind::kSuspended) return is_false("Suspended", hold->message);
    return is_false(hold->kind == Hold::Kind::kLiveTraffic ? "LiveTraffic" : "Pending",
                    hold->message);
  }
  return is_false(sweep.phase == Phase::kSoaking ? "Soaking" : "Running",
                  activity_of(context, standing, sweep) + (hold ? ": " + hold->message : "") + ".");
}

std::string next_move_after(const Context& context, const Sweep& sweep) {
  const std::string& name = context.layout.name;
  if (sweep.workers_hash != workers_hash(context.layout)) {
    return fmt::format(" The workers have been edited since; `relayout rerun {}` measures again.",
                       name);
  }
  if (sweep.verdict != Verdict::kAwaitingApproval) return "";
  return fmt::format(" `relayout approve {}` promotes {}.", name, sweep.decision->winner);
}

Condition promoted(const Context& context, const Record& record) {
  const Sweep* sweep = record.sweep();
  const bool decided = sweep != nullptr && sweep->verdict;
  if (record.promotion) {
    std::string message = decided ? sweep->message : record.promotion->message;
    if (decided && sweep->verdict != Verdict::kCandidatePromoted) {
      message = fmt::format("{} stays promoted. The latest verdict: {}",
                            record.promotion->candidate, sweep->message);
    }
    return {"Promoted", true, std::string{name_of(Verdict::kCandidatePromoted)},
            message + (decided ? next_move_after(context, *sweep) : "")};
  }
  if (sweep == nullptr || sweep->verdict == Verdict::kCandidatePromoted) {
    return {"Promoted", false, std::string{name_of(Verdict::kBaselineRetained)},
            "The spec serves as it is written."};
  }
  if (!decided) return {"Promoted", false, "Pending", "Nothing is promoted before the sweep ends."};
  return {"Promoted", false, std::string{name_of(*sweep->verdict)},
          sweep->message + next_move_after(context, *sweep)};
}

}  // namespace

std::vector<Condition> conditions_of(const Context& context, const Standing& standing) {
  const std::optional<Failure> stall = stall_of(context, standing);
  const std::optional<Failure> rollout = rollout_of(context, standing);
  // kstatus takes whichever of Reconciling and Stalled comes first.
  std::vector<Condition> conditions{
      available(context, standing),
      ready(context, standing, stall, rollout),
      stall ? Condition{"Stalled", true, stall->reason, stall->message}
            : Condition{"Stalled", false, "NotStalled", "Nothing needs a person."},
      rollout ? Condition{"Reconciling", true, rollout->reason, rollout->message}
              : Condition{"Reconciling", false, "Settled", "No worker is being replaced."},
  };
  if (const Sweep* sweep = standing.record.sweep()) {
    conditions.push_back(benchmarked(context, standing, *sweep));
  }
  conditions.push_back(promoted(context, standing.record));
  return conditions;
}

}  // namespace relayout::sweep
