// The other shapes that `import --sweep` proposes for the same GPUs.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace relayout::importer {

// For a valid manifest whose sweep has its suites. Each shape that could not start gets a note.
Json propose_candidates(const Json& manifest, std::vector<std::string>& notes);

}  // namespace relayout::importer
