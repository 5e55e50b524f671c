// What follows from an edit to a sweep's rules: its gates, its objective and its margins. They
// judge what was measured, so the results stay and the verdict is made again.
#pragma once

#include "sweep/context.h"

namespace relayout::sweep {

// Of two specs, with or without their defaults.
bool rules_differ(const Json& one, const Json& other);

// Judges the current sweep again if its rules were edited. A promotion in force stands. A winner is
// rolled out only if they were `edited_now`, since an upgrade must replace no worker.
void follow_rules(const Context& context, bool edited_now, SweepRecord& record);

// Of a sweep that promotes nothing by itself.
Verdict verdict_of(const decision::Decision& decision);

// While it measures: gives back their steps to candidates that only the earlier gates kept out.
void readmit_candidates(const Context& context, Sweep& sweep);

// What the present gates find in as much of the sweep's soak as there was.
std::optional<Failure> soak_breach(const Context& context, const Sweep& sweep);

}  // namespace relayout::sweep
