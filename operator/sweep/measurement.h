// Takes one step from waiting to done, through as many attempts as it needs.
#pragma once

#include "sweep/context.h"

namespace relayout::sweep {

// Begins an attempt on a settled pool, unless the gateway has yet to catch up with it.
std::optional<Wait> begin_attempt(const Context& context, const PoolState& pool, const Sweep& sweep,
                                  Step& step);

// Leaves a running step running, done, or waiting for another attempt. Fails once its Job has been
// lost twice.
std::optional<Failure> follow_attempt(const Context& context, const PoolState& pool, Step& step);

}  // namespace relayout::sweep
