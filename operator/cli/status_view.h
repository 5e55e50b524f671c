// A ServingLayout's status, for people. All of it reads the object alone, and tolerates any gap.
#pragma once

#include <string>
#include <vector>

#include "api/status.h"
#include "render/table.h"

namespace relayout::cli {

// The operator has seen the present spec, and the present value of each steering annotation.
bool status_is_current(const Json& layout);

// One screen: what serves, the sweep's progress and table, and the conditions.
std::string render_status(const Json& layout, Time now, const render::Terminal& terminal);

// The same facts for a log, one a line. A line changes only when its fact does.
std::vector<std::string> status_lines(const Json& layout);

// "Promoted=True (CandidatePromoted): tp2 serves…"; empty if the layout has no such condition.
std::string condition_line(const Json& layout, api::ConditionType type);

}  // namespace relayout::cli
