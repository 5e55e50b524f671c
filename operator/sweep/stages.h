// The work of a running sweep: measuring, rolling to the winner, and soaking it.
#pragma once

#include "sweep/context.h"

namespace relayout::sweep {

// Does what the current stage can with its pool, which may lead to the next stage or to the end.
std::optional<Wait> run_stage(const Context& context, const PoolState& pool, SweepRecord& record);

}  // namespace relayout::sweep
