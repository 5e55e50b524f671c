// The sweep of `import --upgrade-to`: is another image safe, and faster?
#pragma once

#include <string>
#include <vector>

#include "api/spec.h"

namespace relayout::importer {

// A manifest's spec.sweep. Adds what it assumed to `notes`. Throws BadInput.
Json upgrade_sweep(const api::WorkerSpec& base, const std::string& image,
                   std::vector<std::string>& notes);

}  // namespace relayout::importer
