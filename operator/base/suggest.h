#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace relayout {

// The choice that `typed` is most likely a mistake for, if any is close. Letter case, "-" and "_"
// do not count as differences.
std::optional<std::string> closest_match(std::string_view typed,
                                         const std::vector<std::string>& choices);

// The end of a message: `; did you mean "replicas"?`, or nothing.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& choices);

}  // namespace relayout
