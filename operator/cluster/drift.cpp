#include "cluster/drift.h"

#include <algorithm>

#include "base/quantity.h"

namespace relayout::cluster {
namespace {

// The API server leaves these out.
bool is_zero_value(const Json& value) {
  return value.empty() || value == false || value == 0 || value == "";
}

// It also returns 0.5 as "500m".
bool is_same_amount(const Json& one, const Json& other) {
  const auto may_be_amount = [](const Json& json) { return json.is_string() || json.is_number(); };
  try {
    return may_be_amount(one) && may_be_amount(other) &&
           one.get<Quantity>() == other.get<Quantity>();
  } catch (const BadInput&) {
    return false;
  }
}

}  // namespace

bool covers(const Json& present, const Json& applied) {
  if (present == applied || applied.is_null()) return true;
  if (present.is_null() && is_zero_value(applied)) return true;
  if (applied.is_object()) {
    return std::ranges::all_of(applied.get_ref<const Json::object_t&>(), [&](const auto& member) {
      return covers(dig(present, {member.first}), member.second);
    });
  }
  if (!applied.is_array()) return is_same_amount(present, applied);
  // A list of words, such as a command line, is one value.
  return std::ranges::all_of(applied, [&](const Json& entry) {
    return entry.is_object() &&
           std::ranges::any_of(present, [&](const Json& kept) { return covers(kept, entry); });
  });
}

}  // namespace relayout::cluster
