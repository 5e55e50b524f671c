// A quota, and a node, get a deleted Pod's share back a moment late. So when either turns a new Pod
// away, that is a failure only once it has gone on for a while.
#pragma once

#include "fleet/pool.h"

namespace relayout::fleet {

void note_admissions(const Context& context, const PoolState& pool, FleetRecord& record);

std::optional<Failure> admission_failure(const Context& context, const FleetRecord& record,
                                         const PoolState& pool);

// Whether the latest refusal is a quota's, and may still pass.
bool awaits_quota(const Context& context, const FleetRecord& record);

}  // namespace relayout::fleet
