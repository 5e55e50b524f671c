// What follows from an edit to a sweep's rules: its gates, its objective and its margins. They
// judge what was measured, so the results stay and the verdict is made again.
#pragma once

#include <optional>

#include "sweep/context.h"

namespace relayout::sweep {

// Of two specs, with or without their defaults.
bool rules_differ(const Json& one, const Json& other);

// Whether the current sweep was judged by other rules than those that may now be in force.
bool awaits_new_verdict(const Observed& seen);

// Judges the current sweep again if its rules were edited. A promotion in force stands.
void follow_rules(const Context& context, Record& record);

// While it measures: gives back their steps to candidates that only the earlier gates kept out.
void readmit_candidates(const Context& context, Sweep& sweep);

// Whether the step was skipped, or its Job stopped at a gate.
bool was_cut_short(const Observed& seen, const Step& step);

// What the present gates find in as much of the sweep's soak as there was.
std::optional<Failure> soak_breach(const Context& context, const Sweep& sweep);

}  // namespace relayout::sweep
