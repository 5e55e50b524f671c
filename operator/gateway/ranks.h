// A worker's data-parallel ranks, each of which has its own cache: their load, and the choice of
// one for a request that has its worker. Pure.
//
// A rank is placed apart from its worker, under another key. So a replica that knows nothing of
// ranks, as in an upgrade, still agrees on workers, and hands the ranks on with its table.
#pragma once

#include <span>
#include <vector>

#include "gateway/routing.h"

namespace relayout::gateway {

// Under which the table has the rank of `worker` that has seen `key`.
Key rank_key(Key key, WorkerId worker);

// Of one worker. In its loads and placements, a rank's number stands where a worker's id does.
class Ranks {
 public:
  int count() const { return count_; }
  void set_count(int count);

  // This replica's share. Empty if there is one rank.
  std::span<const Load> loads() const;
  // What other replicas are told, after the workers' own loads, and what is made of that.
  void share_loads(WorkerId worker, std::vector<Load>& shared) const;
  static void add_shared_loads(WorkerId worker, std::span<const Load> shared,
                               std::span<Load> loads);

  void begin_request(const Route& route);
  void end_request(int rank) { --loads_[rank].in_flight; }
  void age(double factor);

 private:
  int count_ = 1;
  std::vector<Load> loads_;  // never shrinks: a rank that has gone may still have requests
};

// By the rules that choose among workers.
Route route_to_rank(const Conversation& conversation, WorkerId worker, std::span<const Load> ranks,
                    const PlacementTable& table, int siblings);

}  // namespace relayout::gateway
