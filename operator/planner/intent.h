// What a spec asks for, given what has happened so far.
#pragma once

#include "planner/record.h"

namespace relayout::planner {

// Whether the spec has made the promotion needless: its sweep is gone, or the winner is written in.
bool outgrows_promotion(const api::Resolved& layout, const Record& record);

// Why the spec cannot be combined with the promotion in force, with the ways out.
std::optional<std::string> promotion_conflict(const api::Resolved& layout, const Record& record);

// What serves outside a sweep: the spec, with the winner's overrides if there is one. Call it only
// without a conflict.
fleet::NamedWorkers resting_layout(const api::Resolved& layout, const Record& record);

// Whether applying the spec starts a sweep, or starts the running one again.
bool starts_sweep(const api::Resolved& layout, const Record& record);

}  // namespace relayout::planner
