// What should run, and how the replicas that exist compare with it.
#pragma once

#include <algorithm>

#include "fleet/health.h"
#include "fleet/rollout.h"

namespace relayout::fleet {

// Pods that serve, drain and stop as one.
struct Replica {
  std::vector<const Pod*> pods;  // by their index; never empty in a Fleet

  // It has the replica's name, and is the one that gets requests. Unless whole(), it may be
  // missing, and this is a follower.
  const Pod& leader() const { return *pods.front(); }
  const std::string& name() const { return leader().replica; }
  bool is_group() const { return leader().group_size > 1; }
  bool whole() const { return std::ssize(pods) == leader().group_size; }
  bool any(auto test) const { return std::ranges::any_of(pods, test); }
  bool ready() const {
    return whole() && std::ranges::all_of(pods, &Pod::ready) && !any(&Pod::terminating);
  }
  bool serves() const { return ready() && (leader().admitted || leader().on_trial); }
  int gpus() const { return leader().gpus * leader().group_size; }
};

// GPUs that the serving pool leaves to a trial.
struct Loan {
  int gpus = 0;
  std::vector<std::string> nodes;  // where the trial is, or is meant to go
  bool is_placed = false;          // so no further replica needs to leave those
};

// Replicas that should run alike.
struct Pool : NamedWorkers {
  enum class Audience {
    kEveryone,
    kBenchmark,  // the gateway turns all others away
    kTrial,      // it runs beside the serving pool, and no gateway knows of it
  };
  enum class Keep { kAll, kIfOnPoolNodes, kNone };

  std::vector<std::string> nodes;  // if any, its Pods are held to them
  std::vector<std::string> preferred_nodes;
  Audience audience = Audience::kEveryone;
  std::string launch;         // marks its new Pods
  Keep keep = Keep::kAll;     // of the replicas that are right, but from another launch
  bool vetted = false;        // a replica must answer test requests before it gets real ones
  bool must_chat = false;     // in those; otherwise the model may lack a chat template
  bool fallback = false;      // the last ready layout, while the right one cannot run
  bool awaits_nodes = false;  // it wants more GPUs than it had, which an autoscaler may bring
  std::optional<Loan> loan;   // it then runs only the replicas that the budget still holds

  bool is_trial() const { return audience == Audience::kTrial; }
  // Whether the replica is up, and only the test requests keep it from serving.
  bool is_vetting(const Replica& replica) const {
    return vetted && replica.ready() && !replica.serves() && !replica.leader().drain_by;
  }
};

// What exists.
struct Fleet {
  const FleetRecord& record;
  std::vector<Replica> replicas;  // for clients
  std::vector<Replica> on_trial;

  bool serves() const { return std::ranges::any_of(replicas, &Replica::serves); }
  // Those that the pool has, or is to replace.
  const std::vector<Replica>& in_place_of(const Pool& pool) const {
    return pool.is_trial() ? on_trial : replicas;
  }
  std::vector<Replica> all() const;
};

struct PoolState : Pool {
  std::vector<ReplicaSlot> slots;
  std::vector<Replica> replicas;  // those that fill a slot
  int ready = 0;
  bool settled = false;  // every slot serves, and no other replica is left
  std::optional<Failure> failure;

  // Whether a leader or a follower has this name.
  bool has_slot(const std::string& name) const;
  bool contains(const Replica& replica) const;
  std::vector<const Pod*> pods() const;
  std::vector<std::string> nodes_in_use() const;  // sorted
};

PoolState state_of(const Context& context, const Fleet& fleet, Pool pool);

// Sends a replica a few test requests.
cluster::Vetting vet(const Context& context, const Pool& pool, const Replica& replica);

// Whether it is unschedulable for want of GPUs that stopping other replicas would free.
bool is_crowded_out(const Replica& replica, const api::Gpus& gpus);

}  // namespace relayout::fleet
