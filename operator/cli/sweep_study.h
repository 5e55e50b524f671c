#pragma once

#include <functional>
#include <optional>
#include <string>

#include "planner/record.h"
#include "report/study.h"

namespace relayout::cli {

// A ConfigMap of the layout's namespace, by name.
using ConfigMapReader = std::function<std::optional<Json>(const std::string&)>;

// The newest sweep that has results, unless `number` picks another; redacted. A result that is lost
// or damaged becomes a warning. Throws Error if there is no sweep, and BadInput for a number that
// is not kept.
report::Study study_of_sweep(const Json& layout, const planner::Record& record,
                             std::optional<int> number, const ConfigMapReader& read_config_map);

}  // namespace relayout::cli
