// What the sweeps of `import` share: suites that fit the layout's context.
#pragma once

#include <optional>

#include "api/spec.h"

namespace relayout::importer {

// In tokens. Absent where the layout leaves it to the model.
std::optional<int> known_context(const api::Layout& layout);

Json fidelity_suite(const api::Layout& layout);

}  // namespace relayout::importer
