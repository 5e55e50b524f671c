#pragma once

#include <optional>

#include "cli/cluster_options.h"
#include "planner/record.h"

namespace relayout::cli {

// Empty until the operator has written one for this very layout. Throws BadInput if it is damaged.
std::optional<planner::Record> stored_record(const Cluster& cluster, const Json& layout);

}  // namespace relayout::cli
