// A layout published as a JSON object with keys like "tensor_parallel_size".
#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace relayout::importer {

// The `layout` of a spec, not yet checked against the schema. Each key that it does not know gets a
// note. Throws BadInput.
Json layout_from_profile(const Json& profile, std::vector<std::string>& notes);

}  // namespace relayout::importer
