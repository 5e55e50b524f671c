// Objects with a layout's labels and no owner: from a backup, or left by a layout of the same name.
#pragma once

#include "cluster/action.h"
#include "planner/status.h"

namespace relayout::planner {

// Labels are not enough: `kubectl expose`, for one, copies them. ConfigMaps and Jobs all pass,
// since only the record can tell.
bool may_be_named_by_us(const std::string& layout_name, const Json& object);

// Why the record, if it is an orphan, cannot be this layout's. Then nothing may be adopted.
std::optional<Explanation> adoption_error(const cluster::Observed& seen, const Record& record);

// Of the ConfigMaps and Jobs, it takes only the record, those that it names, and prefetches.
cluster::Actions adoptions(const cluster::Observed& seen, const Record& record);

}  // namespace relayout::planner
