#pragma once

#include <optional>

#include "sweep/machine.h"

namespace relayout::sweep {

// Notes when a gateway replica goes or restarts, as only it knew when its last request came.
void note_gateways(const Context& context, Record& record);

// The first reason not to start or resume a sweep now.
std::optional<Hold> preflight(const Context& context, const Record& record, const Fleet& fleet);

}  // namespace relayout::sweep
