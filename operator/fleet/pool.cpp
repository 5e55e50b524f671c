#include "fleet/pool.h"

#include <set>
#include <tuple>

#include "api/names.h"
#include "fleet/admission.h"
#include "fleet/group.h"
#include "fleet/loan.h"
#include "fleet/old_engine.h"

namespace relayout::fleet {
namespace {

bool suits_launch(const Replica& replica, const Pool& pool) {
  if (pool.keep == Pool::Keep::kAll || replica.leader().launch == pool.launch) return true;
  const auto is_elsewhere = [&](const Pod* pod) {
    return std::ranges::count(pool.nodes, pod->node) == 0;
  };
  return pool.keep == Pool::Keep::kIfOnPoolNodes && !replica.any(is_elsewhere);
}

// It then starts again without them.
bool rejects_defaults(const Pool& pool, const Replica& replica) {
  return replica.any(
      [&](const Pod* pod) { return !rejected_defaults(pool.workers, *pod).empty(); });
}

bool tells_of_shortage(const std::string& message, const api::Gpus& gpus) {
  const std::string shortage =
      gpus.claim ? "cannot allocate all claims" : "Insufficient " + gpus.resource_name;
  return message.find(shortage) != std::string::npos;
}

// A cluster autoscaler takes minutes to add a node for a replica that scaling has added.
bool may_await_node(const FleetRecord& record, const Pool& pool) {
  if (pool.awaits_nodes) return true;
  if (!pool.launch.empty()) return false;
  return record.from_zero ||
         (has_served(record, pool.workers) &&
          pool.workers.layout.replicas > record.last_ready->workers.layout.replicas);
}

std::optional<Failure> slot_failure(const Context& context, const FleetRecord& record,
                                    const PoolState& pool, const ReplicaSlot& slot,
                                    bool room_can_be_made) {
  std::optional<Failure> failure = group_failure(record, pool, slot.name);
  if (!failure) return failure;
  // Each of a group's tries at finding nodes lasts a minute, and then it pauses for up to five.
  const Duration waited = std::chrono::minutes{4} * (group_of(record, slot.name).failures - 1);
  if (failure->reason == Reason::kUnschedulable && may_await_node(record, pool) &&
      waited < context.layout.spec.rollout.startup_timeout) {
    return std::nullopt;
  }
  const auto replica = std::ranges::find(pool.replicas, slot.name, &Replica::name);
  const bool can_be_helped = (replica != pool.replicas.end() && rejects_defaults(pool, *replica)) ||
                             (room_can_be_made && slot.uuids.empty() &&
                              tells_of_shortage(failure->message, pool.workers.gpus));
  return can_be_helped ? std::nullopt : failure;
}

std::optional<Failure> replica_failure(const Context& context, const FleetRecord& record,
                                       const PoolState& pool, const Replica& replica) {
  const Pod& leader = replica.leader();
  if (replica.serves() || rejects_defaults(pool, replica)) return std::nullopt;
  if (pool.is_vetting(replica)) {
    if (const std::string flaw = vet(context, pool, replica).flaw; !flaw.empty()) {
      return Failure{Reason::kInvalidAnswers, fmt::format("{} {}.", leader.name, flaw)};
    }
  }
  const Duration startup_timeout = context.layout.spec.rollout.startup_timeout;
  for (const Pod* pod : replica.pods) {
    if (pod->unschedulable && may_await_node(record, pool) &&
        !context.alarm.has_passed(pod->created + startup_timeout)) {
      continue;
    }
    if (auto failure = worker_failure(context, record, *pod, pool.workers)) {
      if (failure->reason == Reason::kStartupTimeout && pool.is_vetting(replica))
        failure->message += " It had loaded, but did not answer the test requests.";
      return failure;
    }
  }
  return std::nullopt;
}

std::optional<Failure> launch_failure(const Context& context, const Fleet& fleet,
                                      const PoolState& pool) {
  if (auto failure = admission_failure(context, fleet.record, pool)) return failure;
  const std::vector<Replica>& present = fleet.in_place_of(pool);
  const bool room_can_be_made = std::ranges::any_of(present, [&](const Replica& replica) {
    return !replica.any(&Pod::terminating) && !pool.contains(replica);
  });
  // A group that has given up its nodes stays on record while the old workers stop.
  const bool old_remain = present.size() > pool.replicas.size();
  for (const ReplicaSlot& slot : pool.slots) {
    if (auto failure = slot_failure(context, fleet.record, pool, slot, old_remain)) return failure;
  }
  for (const Replica& replica : pool.replicas) {
    if (replica.any(&Pod::terminating)) continue;
    if (room_can_be_made && is_crowded_out(replica, pool.workers.gpus)) continue;
    if (auto failure = replica_failure(context, fleet.record, pool, replica)) return failure;
  }
  return std::nullopt;
}

// A group's followers outlast the leader that has the drain's deadline.
bool is_draining(const FleetRecord& record, const Replica& replica) {
  const GroupRecord& group = group_of(record, replica.name());
  return replica.leader().drain_by ||
         (replica.leader().pod_index > 0 && group.stopping && !group.is_down());
}

// The highest goes first. One that has begun to go stays chosen, so the choice holds at each pass.
auto rank_for_going(const Fleet& fleet, const Pool& pool, const ReplicaSlot& slot) {
  const auto replica = std::ranges::find(fleet.replicas, slot.name, &Replica::name);
  if (replica == fleet.replicas.end() || is_draining(fleet.record, *replica)) {
    // One that drains is taken back before another is started, unless a trial waits for its GPUs.
    const bool drains = replica != fleet.replicas.end();
    return std::tuple{true,      drains == pool.loan.has_value(), false, false, std::string{},
                      slot.index};
  }
  if (!pool.loan || pool.loan->is_placed)
    return std::tuple{false, false, false, !replica->serves(), std::string{}, slot.index};
  // A Pod that is terminating may be on a lost node, and free nothing for a trial.
  const bool frees = !replica->any(&Pod::terminating);
  const bool in_its_place = replica->any(
      [&](const Pod* pod) { return std::ranges::count(pool.loan->nodes, pod->node) > 0; });
  return std::tuple{false,     frees, in_its_place, !replica->serves(), replica->leader().node,
                    slot.index};
}

// Replicas are alike, so whichever exist stay, whatever their index; unless that names their GPUs.
std::vector<ReplicaSlot> serving_slots(const Context& context, const Fleet& fleet,
                                       const Pool& pool) {
  const api::WorkerSpec& workers = pool.workers;
  std::vector<ReplicaSlot> slots =
      slots_of(context.layout.name, workers, fleet.record.slot_revisions);
  const size_t kept =
      pool.loan ? replicas_kept(context.layout, workers, pool.loan->gpus) : slots.size();
  if (!slots.empty() && slots.front().uuids.empty()) {
    const std::string revision = slots.front().revision;
    for (const Replica& replica : fleet.replicas) {
      const Pod& pod = replica.leader();
      if (pod.revision != revision || pod.index < workers.layout.replicas) continue;
      slots.push_back(slot_at(context.layout.name, workers, pod.index, revision));
    }
    if (slots.size() > kept) {
      std::ranges::sort(slots, {},
                        [&](const ReplicaSlot& slot) { return rank_for_going(fleet, pool, slot); });
    }
  }
  slots.resize(kept);
  std::ranges::sort(slots, {}, &ReplicaSlot::index);
  return slots;
}

}  // namespace

std::vector<Replica> Fleet::all() const {
  std::vector<Replica> both = replicas;
  both.insert(both.end(), on_trial.begin(), on_trial.end());
  return both;
}

bool PoolState::has_slot(const std::string& name) const {
  return std::ranges::any_of(slots, [&](const ReplicaSlot& slot) { return slot.has_pod(name); });
}

bool PoolState::contains(const Replica& replica) const {
  return std::ranges::count(replicas, replica.pods, &Replica::pods) > 0;
}

std::vector<const Pod*> PoolState::pods() const {
  std::vector<const Pod*> all;
  for (const Replica& replica : replicas) std::ranges::copy(replica.pods, std::back_inserter(all));
  return all;
}

std::vector<std::string> PoolState::nodes_in_use() const {
  std::set<std::string> used;
  for (const Pod* pod : pods()) used.insert(pod->node);
  return {used.begin(), used.end()};
}

PoolState state_of(const Context& context, const Fleet& fleet, Pool pool) {
  PoolState state{std::move(pool)};
  state.slots = state.is_trial() ? trial_slots_of(context.layout.name, state.workers)
                                 : serving_slots(context, fleet, state);
  const std::vector<Replica>& present = fleet.in_place_of(state);
  for (const Replica& replica : present) {
    if (state.has_slot(replica.name()) && suits_launch(replica, state)) {
      state.replicas.push_back(replica);
    }
  }
  state.ready = static_cast<int>(std::ranges::count_if(state.replicas, &Replica::serves));
  state.settled = state.ready == std::ssize(state.slots) && present.size() == state.slots.size();
  state.failure = launch_failure(context, fleet, state);
  return state;
}

cluster::Vetting vet(const Context& context, const Pool& pool, const Replica& replica) {
  const Pod& pod = replica.leader();
  return context.lookups.ask(cluster::AskVetting{pod.uid, pod.url(api::kWorkerPort),
                                                 pool.workers.model.served_name, pool.must_chat});
}

bool is_crowded_out(const Replica& replica, const api::Gpus& gpus) {
  return replica.any([&](const Pod* pod) {
    // Those of our workers that hold a named GPU are stopped before its next Pod is made.
    return pod->unschedulable && pod->uuids.empty() &&
           tells_of_shortage(pod->unschedulable->message, gpus);
  });
}

}  // namespace relayout::fleet
