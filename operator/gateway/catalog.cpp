#include "gateway/catalog.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace relayout::gateway {

Json model_entries(std::string_view answer) {
  Json entries = Json::array();
  try {
    const Json list = parse_json(answer, "/v1/models");
    for (const Json& entry : dig(list, {"data"})) {
      if (!dig_string(entry, {"id"}).empty()) entries.push_back(entry);
    }
  } catch (const BadInput&) {
    return Json::array();
  }
  return entries;
}

std::vector<Key> model_keys(const Json& entries) {
  std::vector<Key> keys;
  for (const Json& entry : entries) keys.push_back(model_key(dig_string(entry, {"id"})));
  std::ranges::sort(keys);
  return keys;
}

std::string merged_model_list(const std::vector<Json>& entries_by_worker) {
  std::set<std::vector<Key>> kinds;
  std::set<std::string> names;
  Json all = Json::array();
  for (const Json& entries : entries_by_worker) {
    if (!entries.empty()) kinds.insert(model_keys(entries));
    for (const Json& entry : entries) {
      if (names.insert(dig_string(entry, {"id"})).second) all.push_back(entry);
    }
  }
  return kinds.size() < 2 ? "" : dump({{"object", "list"}, {"data", all}});
}

}  // namespace relayout::gateway
