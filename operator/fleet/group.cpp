#include "fleet/group.h"

#include "base/encoding.h"
#include "base/text.h"
#include "fleet/first_cause.h"
#include "workloads/group.h"

namespace relayout::fleet {
namespace {

using namespace std::chrono_literals;

// How long some of a group's Pods may hold GPUs while the others have no node.
constexpr Duration kPlacementTime = 1min;
// The rank that failed first may be the last to exit, or the last that its kubelet reports.
constexpr Duration kEvidenceTime = 10s;
// Kubernetes takes 50 seconds to notice a lost node.
constexpr Duration kLongestDoubt = 2min;
// For a Pod that has nothing left to finish. SGLang's followers ignore SIGTERM.
constexpr Duration kShortGrace = 5s;
constexpr Duration kKubeletLag = 10s;
// After serving for this long, a group's earlier failures are forgotten.
constexpr Duration kProvenAfter = 10min;

// Doubles up to five minutes. Chance keeps two groups that want the same nodes out of step.
Duration pause_after(const GroupRecord& group, const std::string& seed) {
  const bool lacks_nodes = group.breakage->reason == Reason::kUnschedulable;
  if (group.failures == 1 && !lacks_nodes) return {};
  const int longest = std::min(10 << std::clamp(group.failures - 1, 0, 5), 300);
  const int chance = std::stoi(short_hash(fmt::format("{}/{}", seed, group.stops), 4), nullptr, 16);
  return std::chrono::seconds{longest - chance % (longest / 2 + 1)};
}

bool is_crash(const Failure& failure) {
  return failure.reason != Reason::kDisrupted && failure.reason != Reason::kUnschedulable;
}

bool is_in_doubt(const GroupRecord& group) { return group.breakage && !group.breakage->certain; }

void settle_cause(GroupRecord& group, const Failure& cause) {
  static_cast<Failure&>(*group.breakage) = cause;
  group.breakage->certain = true;
  if (is_crash(cause)) ++group.crashes;
}

std::optional<Cause> misplacement(const Context& context, const Replica& replica,
                                  GroupRecord& group) {
  const auto is_placed = [](const Pod* pod) { return !pod->node.empty(); };
  const auto placed = std::ranges::count_if(replica.pods, is_placed);
  const int size = replica.leader().group_size;
  if (placed == size && group.breakage && group.breakage->reason == Reason::kUnschedulable) {
    group.breakage.reset();
  }
  if (placed == 0 || placed == size) {
    group.half_placed_since.reset();
    return std::nullopt;
  }
  if (!group.half_placed_since) group.half_placed_since = context.now;
  if (!context.alarm.has_passed(*group.half_placed_since + kPlacementTime)) return std::nullopt;

  const auto waiting = std::ranges::find_if_not(replica.pods, is_placed);
  std::string why = waiting != replica.pods.end() ? describe_unscheduled(**waiting) : group.refusal;
  if (why.empty()) why = fmt::format("A Pod of {} could not be created.", replica.name());
  return Cause{{Reason::kUnschedulable,
                fmt::format("{} Only {} of its group's {} Pods had a node, so it gave up its GPUs.",
                            why, placed, size)}};
}

void note_breakage(const Context& context, const Replica& replica, const Cause& cause,
                   GroupRecord& group) {
  if (!is_in_doubt(group)) {
    if (group.serving_since && context.now >= *group.serving_since + kProvenAfter) {
      group.failures = 0;
    }
    ++group.failures;
    group.serving_since.reset();
    group.breakage = Breakage{cause.failure, context.now};
    if (!replica.pods.empty()) group.breakage->launch = replica.leader().launch;
  }
  if (cause.certain) settle_cause(group, cause.failure);
  if (cause.certain || context.alarm.has_passed(group.breakage->time + kEvidenceTime)) {
    stop_group(group);
  }
}

void note_running(const Context& context, const Replica& replica, GroupRecord& group) {
  if (group.pods.empty() && !replica.pods.empty() && replica.whole()) {
    for (const Pod* pod : replica.pods) group.pods.push_back(pod->name);
    group.refusal.clear();
  }
  std::optional<Cause> cause = first_cause(context, replica, group.pods);
  if (replica.pods.empty() && !cause) return group.half_placed_since.reset();
  if (!cause) cause = misplacement(context, replica, group);
  if (cause) return note_breakage(context, replica, *cause, group);
  if (replica.serves() && !group.serving_since) group.serving_since = context.now;
}

void note_stopping(const Context& context, const std::string& name, const Replica& replica,
                   GroupRecord& group) {
  if (is_in_doubt(group) &&
      (replica.pods.empty() || context.alarm.has_passed(group.breakage->time + kLongestDoubt))) {
    settle_cause(group, Failure{*group.breakage});
  }
  if (!replica.pods.empty()) return;
  group.stopping = false;
  group.pods.clear();
  group.half_placed_since.reset();
  if (group.is_down()) group.retry_at = context.now + pause_after(group, context.layout.uid + name);
}

bool can_finish_requests(const Context& context, const Replica& replica) {
  return replica.whole() && !replica.any([&](const Pod* pod) {
    return pod->ip.empty() || pod->exit || pod->ended || pod->node_lost ||
           was_evicted_from_lost_node(context, *pod) ||
           (pod->gone_by && context.alarm.has_passed(*pod->gone_by));
  });
}

// No kubelet will confirm its end, and until it is gone its group cannot start anywhere else.
bool is_stuck_on_lost_node(const Context& context, const Pod& pod) {
  return pod.gone_by && context.alarm.has_passed(*pod.gone_by + kKubeletLag) &&
         context.lookups.ask(cluster::AskNodeLost{pod.node});
}

void add_hard_stop(cluster::Actions& actions, const Context& context, const Pod& pod,
                   GroupRecord& group) {
  if (!pod.terminating || pod.grace > kShortGrace) {
    actions.push_back(deletion_of(pod, kShortGrace));
  } else if (pod.grace > 0s && is_stuck_on_lost_node(context, pod)) {
    if (is_in_doubt(group)) settle_cause(group, loss_of_node(pod));
    actions.push_back(deletion_of(pod, 0s));
  }
}

// Its grace period is zero once its containers have stopped.
void release_from_queue(cluster::Actions& actions, const Pod& pod) {
  std::vector<std::string> finalizers = pod.finalizers;
  if (!pod.terminating || pod.grace > 0s) return;
  if (std::erase(finalizers, workloads::kKueueFinalizer) == 0) return;
  actions.push_back(
      metadata_patch(pod, {{"resourceVersion", pod.version}, {"finalizers", finalizers}}));
}

}  // namespace

void note_groups(const Context& context, const std::vector<Replica>& replicas,
                 FleetRecord& record) {
  for (const Replica& replica : replicas) {
    if (replica.is_group()) record.groups.try_emplace(replica.name());
  }
  for (auto& [name, group] : record.groups) {
    const auto found = std::ranges::find(replicas, name, &Replica::name);
    const Replica replica = found != replicas.end() ? *found : Replica{};
    if (!group.stopping) note_running(context, replica, group);
    if (group.stopping) note_stopping(context, name, replica, group);
  }
}

void note_group_refusal(const Context& context, const PoolState& pool, FleetRecord& record) {
  const auto& refusal = context.seen.refusal;
  for (const ReplicaSlot& slot : pool.slots) {
    if (refusal && !slot.followers.empty() && slot.has_pod(refusal->name)) {
      record.groups[slot.name].refusal = ellipsize(refusal->message, 500);
    }
  }
}

const GroupRecord& group_of(const FleetRecord& record, const std::string& name) {
  static const GroupRecord kBlank;
  const auto found = record.groups.find(name);
  return found == record.groups.end() ? kBlank : found->second;
}

void stop_group(GroupRecord& group) {
  if (!std::exchange(group.stopping, true)) ++group.stops;
}

void forgive_group(GroupRecord& group) {
  if (!group.is_down()) return;
  group.breakage.reset();
  group.retry_at.reset();
  group.failures = 0;
}

void add_group_stops(cluster::Actions& actions, const Context& context,
                     const std::vector<Replica>& replicas, FleetRecord& record) {
  for (const Replica& replica : replicas) {
    if (!group_of(record, replica.name()).stopping) continue;
    const bool in_order = can_finish_requests(context, replica);
    if (in_order && !replica.leader().terminating) actions.push_back(deletion_of(replica.leader()));
    for (const Pod* pod : replica.pods) {
      if (!in_order) add_hard_stop(actions, context, *pod, record.groups[replica.name()]);
      release_from_queue(actions, *pod);
    }
  }
}

std::optional<Failure> group_failure(const FleetRecord& record, const Pool& pool,
                                     const std::string& name) {
  const GroupRecord& group = group_of(record, name);
  if (!group.is_down() || is_in_doubt(group)) return std::nullopt;
  const Breakage& breakage = *group.breakage;
  if (pool.keep != Pool::Keep::kAll && breakage.launch != pool.launch) return std::nullopt;
  // Workers that have served before may crash once.
  const bool counts = is_crash(breakage) ? group.failures > 1 || !has_served(record, pool.workers)
                                         : breakage.reason == Reason::kUnschedulable;
  return counts ? std::optional<Failure>{breakage} : std::nullopt;
}

GroupTally tally_groups(const FleetRecord& record, const PoolState& pool) {
  GroupTally tally;
  for (const ReplicaSlot& slot : pool.slots) {
    const GroupRecord& group = group_of(record, slot.name);
    tally.crashes += group.crashes;
    tally.other_stops += group.stops - group.crashes;
    tally.undecided |= is_in_doubt(group);
    if (group.breakage && is_crash(*group.breakage)) tally.crash = *group.breakage;
  }
  return tally;
}

std::string describe_breakage(const Context& context, const FleetRecord& record,
                              const PoolState& pool) {
  std::string text;
  std::pair<bool, Time> most_telling{false, Time::min()};
  for (const ReplicaSlot& slot : pool.slots) {
    const GroupRecord& group = group_of(record, slot.name);
    if (!group.breakage) continue;
    const std::pair weight{group.is_down(), group.breakage->time};
    if (weight <= most_telling) continue;
    most_telling = weight;
    text = fmt::format(" Group {} {} at {}: {}", slot.name,
                       group.is_down() ? "went down" : "was last restarted",
                       format_time(group.breakage->time), group.breakage->message);
    if (group.retry_at > context.now) {
      text += fmt::format(" It starts again at {}.", format_time(*group.retry_at));
    }
  }
  return text;
}

}  // namespace relayout::fleet
