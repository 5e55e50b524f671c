#include "fleet/pool.h"

#include <set>

#include "api/names.h"
#include "fleet/admission.h"
#include "fleet/old_engine.h"

namespace relayout::fleet {
namespace {

bool suits_launch(const Pod& pod, const Pool& pool) {
  if (pool.keep == Pool::Keep::kAll || pod.launch == pool.launch) return true;
  return pool.keep == Pool::Keep::kIfOnPoolNodes && std::ranges::count(pool.nodes, pod.node) > 0;
}

std::optional<Failure> replica_failure(const Context& context, const FleetRecord& record,
                                       const Pool& pool, const Replica& replica) {
  const Pod& leader = replica.leader();
  if (replica.serves() || !rejected_defaults(pool.workers, leader).empty()) return std::nullopt;
  if (pool.vetted && replica.ready() && !leader.drain_by) {
    if (const std::string flaw = vet(context, pool, replica).flaw; !flaw.empty()) {
      return Failure{Reason::kInvalidAnswers, fmt::format("{} {}.", leader.name, flaw)};
    }
  }
  for (const Pod* pod : replica.pods) {
    if (auto failure = worker_failure(context, record, *pod, pool.workers)) return failure;
  }
  return std::nullopt;
}

std::optional<Failure> launch_failure(const Context& context, const Fleet& fleet,
                                      const PoolState& pool) {
  if (auto failure = admission_failure(context, fleet.record, pool)) return failure;
  const bool room_can_be_made = std::ranges::any_of(fleet.replicas, [&](const Replica& replica) {
    return !replica.any(&Pod::terminating) && !pool.contains(replica);
  });
  for (const Replica& replica : pool.replicas) {
    if (replica.any(&Pod::terminating)) continue;
    if (room_can_be_made && is_crowded_out(replica, pool.workers.gpus)) continue;
    if (auto failure = replica_failure(context, fleet.record, pool, replica)) return failure;
  }
  return std::nullopt;
}

}  // namespace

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
  state.slots = slots_of(context.layout.name, state.workers);
  for (const Replica& replica : fleet.replicas) {
    if (state.has_slot(replica.leader().name) && suits_launch(replica.leader(), state)) {
      state.replicas.push_back(replica);
    }
  }
  state.ready = static_cast<int>(std::ranges::count_if(state.replicas, &Replica::serves));
  state.settled =
      state.ready == std::ssize(state.slots) && fleet.replicas.size() == state.slots.size();
  state.failure = launch_failure(context, fleet, state);
  return state;
}

cluster::Vetting vet(const Context& context, const Pool& pool, const Replica& replica) {
  const Pod& pod = replica.leader();
  return context.lookups.ask(cluster::AskVetting{pod.uid, pod.url(api::kWorkerPort),
                                                 pool.workers.model.served_name, pool.must_chat});
}

bool is_crowded_out(const Replica& replica, const api::Gpus& gpus) {
  const std::string shortage =
      gpus.claim ? "cannot allocate all claims" : "Insufficient " + gpus.resource_name;
  return replica.any([&](const Pod* pod) {
    // Those of our workers that hold a named GPU are stopped before its next Pod is made.
    return pod->unschedulable && pod->uuids.empty() &&
           pod->unschedulable->message.find(shortage) != std::string::npos;
  });
}

}  // namespace relayout::fleet
