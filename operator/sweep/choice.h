// A person may promote any layout that passed its gates, whether or not it won.
#pragma once

#include "sweep/context.h"

namespace relayout::sweep {

// Why the sweep's results do not vouch for this layout, as a predicate of the ServingLayout, such
// as "has no sweep". `layout` is its spec as it stands.
std::optional<std::string> doubt_about(const api::Resolved& layout, const SweepRecord& record,
                                       const std::string& candidate);

// The same, or why it cannot be promoted all the same.
std::optional<std::string> against_choice(const api::Resolved& layout, const SweepRecord& record,
                                          const std::string& candidate);

// Reopens the sweep, to roll to that candidate, soak it and promote it. Does nothing if anything
// speaks against it.
void choose_candidate(const Context& context, const std::string& candidate, SweepRecord& record);

}  // namespace relayout::sweep
