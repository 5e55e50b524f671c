// One Pod's end brings down the rest of its group. This tells that Pod from those that followed.
#pragma once

#include "fleet/pool.h"

namespace relayout::fleet {

struct Cause {
  Failure failure;
  bool certain = true;  // otherwise only ranks that followed another have been seen to end
};

// None while the group is intact. `members` are the Pods that it is known to have had.
std::optional<Cause> first_cause(const Context& context, const Replica& replica,
                                 const std::vector<std::string>& members);

// A Pod that was not ready shows no sign of its node's loss until then.
bool was_evicted_from_lost_node(const Context& context, const Pod& pod);

Failure loss_of_node(const Pod& pod);

}  // namespace relayout::fleet
