#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "api/resolve.h"

namespace relayout::api {

struct Manifest {
  // As written.
  Json object;
  Resolved resolved;
};

// Every ServingLayout in a YAML or JSON text, also inside a List; other kinds are skipped. `check`
// may throw InvalidSpec too. Throws BadInput if there is none, or with a line like
// "SOURCE:LINE: ServingLayout NAME: FIELD: MESSAGE" for each problem.
std::vector<Manifest> read_manifests(std::string_view text, std::string_view source,
                                     const std::function<void(const Resolved&)>& check,
                                     StartupFailures failures = nullptr);

// parse_suites() of a YAML or JSON text. Throws BadInput, with "SOURCE:LINE: " before each problem.
std::vector<Suite> read_suites(std::string_view text, std::string_view source);

}  // namespace relayout::api
