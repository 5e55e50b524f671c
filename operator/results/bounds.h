// Limits on JSON that is read as results. Its size in bytes bounds neither memory nor time.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/json.h"

namespace relayout::results {

// parse_json(), where only a tenth of the values may be objects: the three bytes of "{}," can
// become a GPU's record of hundreds.
Json parse_result_json(std::string_view text, std::string_view source, size_t max_values);

// Whether that would take this much. Nothing is parsed.
bool is_within_bounds(std::string_view text, size_t max_values);

// `object[key]`. Throws BadInput that names `path` unless that is a list of at most `most`.
const Json& list_in(const Json& object, const char* key, size_t most, const std::string& path);

}  // namespace relayout::results
