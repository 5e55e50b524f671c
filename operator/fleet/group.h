// The life of a replica of several Pods. Kubernetes restarts none of them: when one dies or cannot
// be placed, the whole group is stopped, and after a pause it is made again.
#pragma once

#include "cluster/action.h"
#include "fleet/pool.h"

namespace relayout::fleet {

// Notes which groups have broken and why, and which have stopped or serve.
void note_groups(const Context& context, const std::vector<Replica>& replicas, FleetRecord& record);

// Only the pass that meets a refusal sees it, but the group may give up in another.
void note_group_refusal(const Context& context, const PoolState& pool, FleetRecord& record);

// A blank one if nothing is known of it.
const GroupRecord& group_of(const FleetRecord& record, const std::string& name);

// From now on add_group_stops() removes its Pods.
void stop_group(GroupRecord& group);

// Forgets why it is down, and ends its pause.
void forgive_group(GroupRecord& group);

// Deletes a leader, and its followers once it has ended; or all at once, if they cannot serve.
void add_group_stops(cluster::Actions& actions, const Context& context,
                     const std::vector<Replica>& replicas, FleetRecord& record);

// The breakage of this slot's group, if it shows that the pool will not get anywhere by itself.
std::optional<Failure> group_failure(const FleetRecord& record, const Pool& pool,
                                     const std::string& name);

// What has become of a pool's groups so far.
struct GroupTally {
  int crashes = 0;
  int other_stops = 0;
  bool undecided = false;  // one has broken, and it is not known yet which of the two that is
  std::optional<Failure> crash;
};
GroupTally tally_groups(const FleetRecord& record, const PoolState& pool);

// Sentences on a group that is down, or else on the last one that was. Empty if none has been.
std::string describe_breakage(const Context& context, const FleetRecord& record,
                              const PoolState& pool);

}  // namespace relayout::fleet
