#include "results/bounds.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace relayout::results {
namespace {

void check_objects(std::string_view text, std::string_view source, size_t max_values) {
  // Braces inside strings count too, and a result has few.
  const size_t max_objects = max_values / 10;
  if (std::cmp_greater(std::ranges::count(text, '{'), max_objects)) {
    throw BadInput("{} is too large: the limit is {} objects", source,
                   format_number(static_cast<double>(max_objects)));
  }
}

}  // namespace

Json parse_result_json(std::string_view text, std::string_view source, size_t max_values) {
  check_objects(text, source, max_values);
  return parse_json(text, source, {.values = max_values});
}

bool is_within_bounds(std::string_view text, size_t max_values) {
  try {
    check_objects(text, "", max_values);
    check_json_limits(text, "", {.values = max_values});
    return true;
  } catch (const BadInput&) {
    return false;
  }
}

const Json& list_in(const Json& object, const char* key, size_t most, const std::string& path) {
  const Json& list = dig(object, {key});
  if (!list.is_array()) throw BadInput("{}: a list is required", path);
  if (list.size() > most)
    throw BadInput("{}: it lists {}, and the limit is {}", path, list.size(), most);
  return list;
}

}  // namespace relayout::results
