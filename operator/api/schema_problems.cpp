#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <regex>
#include <set>

#include "api/schema.h"
#include "base/mutex.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"

namespace relayout::api {
namespace {

// What is wrong with one value, if anything.
using ValueError = std::optional<std::string>;

std::string shown(const Json& value) {
  if (value.is_object()) return "a mapping";
  if (value.is_array()) return "a list";
  return ellipsize(dump(value), 80);
}

// The CRD uses int-or-string for nothing else.
bool is_quantity(const Json& schema) { return schema.contains("x-kubernetes-int-or-string"); }

std::string not_of_form(const Json& schema, const Json& value) {
  return fmt::format("{} is not {}", shown(value), dig_string(schema, {"title"}));
}

bool has_type(const Json& schema, const Json& value) {
  const std::string type = dig_string(schema, {"type"});
  if (is_quantity(schema)) return value.is_number_integer() || value.is_string();
  return type == "integer" ? value.is_number_integer() : type == value.type_name();
}

ValueError wrong_type(const Json& schema, const Json& value) {
  if (has_type(schema, value)) return std::nullopt;
  const std::string type = dig_string(schema, {"type"});
  const bool is_bare = value.is_number() || value.is_boolean();
  if (is_quantity(schema) && value.is_number()) {
    return fmt::format("{0} is neither a whole number nor text; write \"{0}\"", shown(value));
  }
  if (type == "string" && is_bare && !schema.contains("format") && !schema.contains("enum")) {
    return fmt::format("YAML reads this as {}, not as text; put it in quotes", shown(value));
  }
  if (schema.contains("title")) return not_of_form(schema, value);
  if (value.is_string() &&
      has_type(schema, Json::parse(ellipsize(value.get<std::string>(), 32), nullptr, false))) {
    return fmt::format("{} is text; remove the quotes", shown(value));
  }
  static const std::map<std::string, std::string_view> kNames{
      {"object", "a mapping"}, {"array", "a list"},           {"string", "text"},
      {"number", "a number"},  {"integer", "a whole number"}, {"boolean", "true or false"}};
  const bool lacks_brackets = type == "array" && value.is_primitive() && !value.is_null();
  return fmt::format("must be {}, not {}{}", kNames.at(type), shown(value),
                     lacks_brackets ? fmt::format("; write [{}]", shown(value)) : "");
}

ValueError not_in_enum(const Json& schema, const Json& value) {
  if (!schema.contains("enum")) return std::nullopt;
  const auto choices = schema.at("enum").get<std::vector<std::string>>();
  const auto typed = value.get<std::string>();
  if (std::ranges::count(choices, typed) > 0) return std::nullopt;
  const auto match = closest_match(typed, choices);
  if (match && to_lower(*match) == to_lower(typed)) {
    return fmt::format("{} is in the wrong letter case, which Kubernetes refuses; write {}",
                       shown(value), *match);
  }
  return fmt::format("{} is not {}{}", shown(value), join_words(choices, "or"),
                     did_you_mean(typed, choices));
}

ValueError out_of_range(const Json& schema, const Json& value) {
  if (!value.is_number()) return std::nullopt;
  const Json& low = dig(schema, {"minimum"});
  const Json& high = dig(schema, {"maximum"});
  const bool open = schema.contains("exclusiveMinimum");
  const auto number = value.get<double>();
  const bool too_low = !low.is_null() && (open ? number <= low : number < low);
  if (!too_low && (high.is_null() || number <= high)) return std::nullopt;
  std::vector<std::string> bounds;
  if (!low.is_null()) bounds.push_back((open ? "more than " : "at least ") + dump(low));
  if (!high.is_null()) bounds.push_back("at most " + dump(high));
  return fmt::format("{} is out of range; it must be {}", shown(value), join_words(bounds));
}

ValueError wrong_size(const Json& schema, const Json& value) {
  const bool is_list = value.is_array();
  if (!is_list && !value.is_string()) return std::nullopt;
  const int64_t size = is_list ? std::ssize(value)
                               : std::ranges::count_if(value.get_ref<const std::string&>(),
                                                       [](char c) { return (c & 0xC0) != 0x80; });
  const int64_t most = dig_int(schema, {is_list ? "maxItems" : "maxLength"}, size);
  if (size > most) {
    return fmt::format("has {} {}, and the limit is {}", size, is_list ? "entries" : "characters",
                       most);
  }
  if (size < dig_int(schema, {is_list ? "minItems" : "minLength"})) return "must not be empty";
  return std::nullopt;
}

const std::regex& compiled(const std::string& pattern) {
  static Mutex mutex;
  static std::map<std::string, std::regex> patterns GUARDED_BY(mutex);
  const Lock lock(mutex);
  return patterns.try_emplace(pattern, pattern).first->second;
}

// Every field with a pattern has a maxLength, which bounds the matcher's recursion.
ValueError pattern_mismatch(const Json& schema, const Json& value) {
  if (!value.is_string() || !schema.contains("pattern")) return std::nullopt;
  const std::regex& pattern = compiled(dig_string(schema, {"pattern"}));
  const auto text = value.get<std::string>();
  if (std::regex_search(text, pattern)) return std::nullopt;
  const bool only_case = !is_quantity(schema) && std::regex_search(to_lower(text), pattern);
  return not_of_form(schema, value) + (only_case ? "; check the letter case" : "");
}

// The one rule that the CRD puts on a duration is that it is not zero.
ValueError unusable_amount(const Json& schema, const Json& value) {
  try {
    if (is_quantity(schema)) value.get<Quantity>();
    if (dig(schema, {"format"}) == "duration" && value.get<Duration>() == Duration::zero() &&
        schema.contains("x-kubernetes-validations")) {
      return "must be longer than zero";
    }
  } catch (const BadInput& error) {
    return error.what();
  }
  return std::nullopt;
}

// The shallowest field of this name: a misplaced one is mostly a mistake of indentation.
std::optional<std::string> parent_of_field(const std::string& key) {
  std::deque<std::pair<const Json*, std::string>> queue{{&spec_schema(), "spec"}};
  for (; !queue.empty(); queue.pop_front()) {
    const auto [schema, path] = queue.front();
    if (schema->contains("items")) queue.emplace_back(&schema->at("items"), path + "[]");
    for (const auto& [name, field] : dig(*schema, {"properties"}).items()) {
      if (name == key) return path;
      queue.emplace_back(&field, join_path(path, name));
    }
  }
  return std::nullopt;
}

std::string unknown_field(const Json& schema, const std::string& key) {
  if (key.find("\u00A0") != key.npos) return "holds no-break spaces; replace them with plain ones";
  const std::vector<std::string> known = keys_of(dig(schema, {"properties"}));
  if (const std::string hint = did_you_mean(key, known); !hint.empty()) {
    return "unknown field" + hint;
  }
  const auto home = parent_of_field(key);
  return fmt::format("unknown field; {}the fields here are {}",
                     home ? fmt::format("{} has one of that name, but ", *home) : "",
                     join_words(known));
}

class SchemaChecker {
 public:
  void check(const Json& schema, const Json& value, const std::string& path) {
    for (const auto find_error :
         {wrong_type, not_in_enum, out_of_range, wrong_size, pattern_mismatch, unusable_amount}) {
      if (ValueError error = find_error(schema, value)) return add(path, *std::move(error));
    }
    if (value.is_array()) check_items(schema, value, path);
    if (value.is_object()) check_members(schema, value, path);
  }

  std::vector<Problem> take_problems() { return std::move(problems_); }

 private:
  bool has_enough() const { return problems_.size() >= kMaxProblems; }

  void add(std::string path, std::string message) {
    if (!has_enough()) problems_.push_back({std::move(path), std::move(message)});
  }

  void check_items(const Json& schema, const Json& list, const std::string& path) {
    const Json& keys = dig(schema, {"x-kubernetes-list-map-keys"});
    std::set<std::string> seen;
    for (size_t i = 0; i < list.size() && !has_enough(); ++i) {
      const std::string item_path = fmt::format("{}[{}]", path, i);
      const size_t before = problems_.size();
      check(schema.at("items"), list[i], item_path);
      if (problems_.size() > before || !schema.contains("x-kubernetes-list-type")) continue;

      std::vector<std::string> parts;
      for (const std::string key : keys) parts.push_back(key + " " + dump(list[i].at(key)));
      const std::string identity = keys.is_null() ? dump(list[i]) : join_words(parts);
      if (!seen.insert(identity).second) add(item_path, identity + " is listed twice");
    }
  }

  void check_members(const Json& schema, const Json& object, const std::string& path) {
    std::set<std::string> misspelled;
    for (const auto& [key, value] : object.items()) {
      if (has_enough()) return;
      const Json& named = dig(schema, {"properties", key});
      const Json& field = named.is_null() ? dig(schema, {"additionalProperties"}) : named;
      if (!field.is_null()) {
        check(field, value, join_path(path, key));
      } else if (!schema.contains("x-kubernetes-preserve-unknown-fields")) {
        add(join_path(path, ellipsize(key, 80)), unknown_field(schema, key));
        misspelled.insert(closest_match(key, keys_of(dig(schema, {"properties"}))).value_or(""));
      }
    }
    for (const std::string key : dig(schema, {"required"})) {
      if (object.contains(key) || misspelled.contains(key)) continue;
      add(join_path(path, key), "is required");
    }
  }

  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> schema_problems(const Json& schema, const Json& value,
                                     const std::string& path) {
  SchemaChecker checker;
  checker.check(schema, value, path);
  return checker.take_problems();
}

}  // namespace relayout::api
