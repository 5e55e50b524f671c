// Turns a rollout's moves into writes.
#include <fmt/ranges.h>

#include <algorithm>

#include "api/names.h"
#include "sweep/fleet.h"
#include "sweep/old_engine.h"
#include "sweep/prefetch.h"
#include "workloads/worker.h"

namespace relayout::sweep {
namespace {

// A Pod that the kubelet rejects ends at once; without a pause it would be remade in a tight loop.
constexpr Duration kRemakePause = std::chrono::seconds{5};

Worker as_worker(const Context& context, const Record& record, const Fleet& fleet, const Pod& pod) {
  Worker worker{.seat = {pod.name, pod.gpus, pod.uuids},
                .node = pod.node,
                .wanted = std::ranges::count(fleet.wanted, &pod) > 0,
                .serving = pod.serves(),
                .dead = pod.ended && context.alarm.has_passed(pod.created + kRemakePause),
                .terminating = pod.terminating,
                .drain_by = pod.drain_by};
  if (pod.drain_by && !pod.terminating) {
    const Traffic traffic = context.inquiry.ask(AskTraffic{});
    worker.idle = pod.ip.empty() || (traffic.problem.empty() && !traffic.in_use.contains(pod.name));
  }
  if (pod.unschedulable && worker.wanted) {
    worker.crowded_out = is_crowded_out(pod, fleet.target.workers.gpus);
    // It is still held to the nodes of a sweep that is over.
    worker.dead = worker.dead || (!pod.launch.empty() && fleet.target.launch.empty());
  }
  if (worker.wanted && needs_fewer_flags(record, fleet.target.workers, pod)) worker.dead = true;
  return worker;
}

Rollout as_rollout(const Context& context, const Record& record, const Fleet& fleet) {
  const api::WorkerSpec& to = fleet.target.workers;
  const api::WorkerSpec& from = record.last_ready ? record.last_ready->workers : to;
  // Nobody is served while outside requests are refused, so the quicker way costs nothing.
  Rollout rollout{.seats = fleet.seats,
                  .budget = std::max(rollout_budget(context.layout, from), to.gpu_total()),
                  .recreate = context.layout.spec.rollout.strategy == api::Strategy::kRecreate ||
                              refuses_outside(context, record, fleet)};
  for (const Pod& pod : context.seen.workers) {
    rollout.workers.push_back(as_worker(context, record, fleet, pod));
  }
  return rollout;
}

Json pod_for_seat(const Context& context, const Record& record, const Fleet& fleet, int index) {
  const Target& target = fleet.target;
  const api::RolloutSpec& timeouts = context.layout.spec.rollout;
  const std::vector<std::string> omitted = omitted_flags(record, target.workers);
  Json pod = workloads::worker_pod(context.site, target.workers,
                                   {.index = index,
                                    .nodes = target.nodes,
                                    .model_revision = model_commit(record, target.workers.model),
                                    .serving = !target.vetted,
                                    .startup_timeout = timeouts.startup_timeout,
                                    .drain_timeout = timeouts.drain_timeout,
                                    .omitted_flags = omitted});
  const Seat& seat = fleet.seats[index];
  Json& annotations = pod["metadata"]["annotations"];
  annotations[kGpusAnnotation] = std::to_string(seat.gpus);
  if (!seat.uuids.empty()) {
    annotations[kUuidsAnnotation] = fmt::to_string(fmt::join(seat.uuids, ","));
  }
  if (!target.launch.empty()) annotations[kLaunchAnnotation] = target.launch;
  if (!omitted.empty()) {
    annotations[kOmittedFlagsAnnotation] = fmt::to_string(fmt::join(omitted, " "));
  }
  return pod;
}

// With a deadline the worker drains; without one it serves.
Action routing_patch(const Object& pod, std::optional<Time> drain_by) {
  return metadata_patch(pod, {{"labels", {{api::kServingLabel, drain_by ? Json() : Json("true")}}},
                              {"annotations", {{api::kDrainDeadlineAnnotation, drain_by}}}});
}

void add_admissions(Actions& actions, const Context& context, const Fleet& fleet) {
  for (const Pod* pod : fleet.wanted) {
    if (pod->admitted || pod->drain_by || pod->terminating || !pod->ready) continue;
    if (!fleet.target.vetted || vet(context, fleet, *pod).passed) {
      actions.push_back(routing_patch(*pod, std::nullopt));
    }
  }
}

void add_claim_actions(Actions& actions, const Context& context, const Fleet& fleet) {
  for (const Object& object : context.seen.objects) {
    if (object.kind != "ResourceClaim" || object.terminating) continue;
    const bool needed = context.seen.find("Pod", object.name) != nullptr ||
                        std::ranges::count(fleet.seats, object.name, &Seat::name) > 0;
    if (!needed) actions.push_back(deletion_of(object));
  }
  // A claim holds no GPU until its Pod is scheduled.
  for (int index = 0; index < std::ssize(fleet.seats); ++index) {
    if (context.seen.find("ResourceClaim", fleet.seats[index].name) != nullptr) continue;
    if (auto claim = workloads::worker_claim(context.site, fleet.target.workers, index)) {
      actions.push_back(
          {.verb = Action::Verb::kCreate, .object = std::move(*claim), .vital = true});
    }
  }
}

}  // namespace

void add_worker_actions(Actions& actions, const Context& context, const Record& record,
                        const Fleet& fleet) {
  add_claim_actions(actions, context, fleet);
  add_admissions(actions, context, fleet);

  const std::vector<Move> moves = next_moves(as_rollout(context, record, fleet), context.now);
  if (std::ranges::count(moves, Move::Verb::kDrain, &Move::verb) > 0) {
    // Nothing stops for a successor that has nowhere to go, or that the API server would refuse.
    const std::vector<std::string>& nodes = fleet.target.nodes;
    if (!nodes.empty() && !context.inquiry.ask(AskUnusableNodes{nodes}).empty()) return;
    if (fleet.wanted.empty()) {
      actions.push_back({.verb = Action::Verb::kTryCreate,
                         .object = pod_for_seat(context, record, fleet, 0),
                         .vital = true});
    }
  }
  for (const Move& move : moves) {
    const Object* pod = context.seen.find("Pod", move.worker);
    switch (move.verb) {
      case Move::Verb::kCreate: {
        const auto seat = std::ranges::find(fleet.seats, move.worker, &Seat::name);
        const auto index = static_cast<int>(seat - fleet.seats.begin());
        actions.push_back({Action::Verb::kCreate, pod_for_seat(context, record, fleet, index)});
        break;
      }
      case Move::Verb::kDrain:
        actions.push_back(
            routing_patch(*pod, context.now + context.layout.spec.rollout.drain_timeout));
        break;
      case Move::Verb::kUndrain:
        // It may have been drained before it ever passed its test requests.
        actions.push_back(fleet.target.vetted
                              ? metadata_patch(*pod, {{"annotations",
                                                       {{api::kDrainDeadlineAnnotation, nullptr}}}})
                              : routing_patch(*pod, std::nullopt));
        break;
      case Move::Verb::kDelete:
        actions.push_back(deletion_of(*pod));
        break;
    }
  }
}

}  // namespace relayout::sweep
