#include "fleet/fleet.h"
#include "fleet/group.h"

namespace relayout::fleet {
namespace {

std::vector<Replica> replicas_of(const std::vector<Pod>& workers) {
  std::map<std::string, Replica> by_name;
  for (const Pod& pod : workers) by_name[pod.replica].pods.push_back(&pod);
  std::vector<Replica> replicas;
  replicas.reserve(by_name.size());
  for (auto& [name, replica] : by_name) {
    std::ranges::sort(replica.pods, {}, &Pod::pod_index);
    replicas.push_back(std::move(replica));
  }
  return replicas;
}

void note_slot_revisions(const NamedWorkers& resting, FleetRecord& record) {
  SlotRevisions kept;
  if (record.last_ready) kept = revisions_of(record.last_ready->workers, record.slot_revisions);
  record.slot_revisions.insert(kept.begin(), kept.end());
  kept.merge(revisions_of(resting.workers, record.slot_revisions));
  record.slot_revisions = std::move(kept);
}

void note_outage(const Fleet& fleet, Time now, FleetRecord& record) {
  const bool ongoing = record.outage && !record.outage->duration;
  if (!fleet.serves() && !ongoing && record.last_ready) record.outage = api::Outage{now};
  if (fleet.serves() && ongoing) {
    record.outage->duration = std::chrono::floor<std::chrono::seconds>(now - record.outage->start);
  }
}

void note_rollout(const PoolState& resting, FleetRecord& record) {
  if (resting.settled) {
    record.last_ready = NamedWorkers{resting.name, resting.workers};
  } else if (resting.failure && record.last_ready && !has_served(record, resting.workers)) {
    record.rejection = FailedRollout{*resting.failure, identity(resting.workers)};
  }
}

// Only a gateway replica knows when its last request came, so it matters when one goes or restarts.
void note_gateways(const Context& context, FleetRecord& record) {
  if (!record.last_ready) return;  // No client has been served yet.
  std::map<std::string, int> restarts;
  for (const Pod& pod : context.seen.gateways) {
    const bool served = pod.ready || record.gateway_restarts.contains(pod.uid);
    if (served && !pod.terminating && !pod.ended) restarts[pod.uid] = pod.restarts;
  }
  if (!std::ranges::includes(restarts, record.gateway_restarts)) {
    record.traffic_forgotten = context.now;
  }
  record.gateway_restarts = std::move(restarts);
}

}  // namespace

Fleet observe(const Context& context, const NamedWorkers& resting, FleetRecord& record) {
  if (record.rejection && record.rejection->identity != identity(resting.workers)) {
    record.rejection.reset();
  }
  Fleet fleet{record, replicas_of(context.seen.workers)};
  note_slot_revisions(resting, record);
  note_groups(context, fleet.replicas, record);
  note_blocked_pods(context, record);
  note_fetches(context, resting, record);
  note_outage(fleet, context.now, record);
  if (const auto pool = at_rest(context, fleet, resting).pool; pool && !pool->fallback) {
    note_rollout(state_of(context, fleet, *pool), record);
  }
  note_gateways(context, record);
  return fleet;
}

void retry(FleetRecord& record) {
  record.rejection.reset();
  record.omitted_flags.clear();  // The image may have changed under its tag.
  for (auto& [name, group] : record.groups) forgive_group(group);
}

Desired at_rest(const Context& context, const Fleet& fleet, const NamedWorkers& resting) {
  Desired desired{.prefetch = next_prefetch(context, fleet.record, resting)};
  if (!desired.prefetch && !fleet.record.rejection) {
    desired.pool = Pool{resting};
  } else if (fleet.record.last_ready) {
    desired.pool = Pool{*fleet.record.last_ready};
    desired.pool->fallback = true;
  }
  return desired;
}

}  // namespace relayout::fleet
