#include "fleet/first_cause.h"

#include "engines/diagnose.h"

namespace relayout::fleet {
namespace {

// A node may only have been out of touch, and loading a model again costs more than this.
constexpr Duration kNodeGrace = std::chrono::seconds{30};

std::optional<Failure> disruption_of(const Pod& pod) {
  const auto was = [&](std::string_view what) {
    return Failure{Reason::kDisrupted, fmt::format("{} {}.", pod.name, what)};
  };
  if (!pod.node_refusal.empty()) return was("was turned away by node " + pod.node);
  if (!pod.eviction.empty() && (pod.terminating || pod.ended)) {
    return was(fmt::format("was evicted ({})", pod.eviction));
  }
  if (pod.terminating) return was("was deleted");
  if (went_down_with_its_node(pod)) return was("went down with node " + pod.node);
  if (pod.ended && !pod.exit && !pod.other_exit) return was("was stopped by node " + pod.node);
  return std::nullopt;
}

// A follower exits with 0 when its leader tells it to. So does vLLM's when its own rank has died.
bool followed_another(const Pod& pod) {
  if (pod.exit->reason == "OOMKilled") return false;
  const engines::Diagnosis found = engines::diagnose(pod.exit->message);
  return found.lost_peer || (pod.pod_index > 0 && pod.exit_code == 0 && !found.is_fatal);
}

// The logs count before the times, which are whole seconds on different clocks.
std::optional<Cause> first_exit(const Replica& replica) {
  std::vector<const Pod*> exited;
  std::ranges::copy_if(replica.pods, std::back_inserter(exited),
                       [](const Pod* pod) { return pod->exit.has_value(); });
  std::optional<Cause> cause;
  if (!exited.empty()) {
    const Pod& first = *std::ranges::min(exited, {}, [](const Pod* pod) {
      return std::pair{followed_another(*pod), pod->exit->since};
    });
    cause = Cause{crash_of(first), !followed_another(first)};
  }
  if (cause && cause->certain) return cause;
  for (const Pod* pod : replica.pods) {
    if (pod->other_exit && !pod->exit) return Cause{other_crash_of(*pod)};
  }
  return cause;
}

}  // namespace

std::optional<Cause> first_cause(const Context& context, const Replica& replica,
                                 const std::vector<std::string>& members) {
  const std::optional<Cause> exit = first_exit(replica);
  for (const Pod* pod : replica.pods) {
    if (was_evicted_from_lost_node(context, *pod)) return Cause{loss_of_node(*pod)};
    if (pod->node_lost && (exit || context.alarm.has_passed(pod->ready_changed_at + kNodeGrace))) {
      return Cause{loss_of_node(*pod)};
    }
  }
  for (const Pod* pod : replica.pods) {
    if (const auto disruption = disruption_of(*pod)) return Cause{*disruption};
  }
  for (const std::string& name : members) {
    if (std::ranges::count(replica.pods, name, &Pod::name) > 0) continue;
    return Cause{{Reason::kDisrupted, name + " was deleted."}};
  }
  return exit;
}

bool was_evicted_from_lost_node(const Context& context, const Pod& pod) {
  return pod.eviction == "DeletionByTaintManager" &&
         context.lookups.ask(cluster::AskNodeLost{pod.node});
}

Failure loss_of_node(const Pod& pod) {
  return {Reason::kDisrupted, fmt::format("Node {} was lost, and {} with it.", pod.node, pod.name)};
}

}  // namespace relayout::fleet
