#pragma once

#include "sweep/record.h"

namespace relayout::sweep {

// Keeps the newest sweep, and five that have results. Those are the latest five, except that the
// last comparison to have been finished, and the one behind the promotion, never give way.
void prune_history(SweepRecord& record);

}  // namespace relayout::sweep
