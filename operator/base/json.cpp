#include "base/json.h"

#include <cctype>
#include <utility>

#include "base/text.h"

namespace relayout {

const Json& dig(const Json& root, std::initializer_list<std::string_view> path) {
  static const Json kNull;
  const Json* at = &root;
  for (const std::string_view key : path) {
    const auto found = at->find(key);
    if (found == at->end()) return kNull;
    at = &*found;
  }
  return *at;
}

std::string dig_string(const Json& root, std::initializer_list<std::string_view> path) {
  const Json& value = dig(root, path);
  return value.is_string() ? value.get<std::string>() : std::string{};
}

int64_t dig_int(const Json& root, std::initializer_list<std::string_view> path, int64_t fallback) {
  const Json& value = dig(root, path);
  return value.is_number_integer() ? value.get<int64_t>() : fallback;
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Not by the parser's callback, with which a list of objects takes quadratic time.
void check_json_limits(std::string_view text, std::string_view source, JsonLimits limits) {
  int depth = 0;
  size_t values = 1;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth >= 0; ++at) {
    const char next = text[at];
    if (next == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (next == '\\') ++at;
    } else if (next == ']' || next == '}') {
      --depth;
    } else if (next == '[' || next == '{' || next == ',') {
      if (next != ',' && ++depth > limits.depth) {
        throw BadInput("{} is nested more than {} deep", source, limits.depth);
      }
      if (++values > limits.values) {
        throw BadInput("{} is too large: the limit is {} values", source,
                       format_number(static_cast<double>(limits.values)));
      }
    }
  }
}

Json parse_json(std::string_view text, std::string_view source, JsonLimits limits) {
  check_json_limits(text, source, limits);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // After the library's own label. It quotes the last token, which may be most of the text.
    const std::string_view what = error.what();
    throw BadInput("{} is not valid JSON: {}", source,
                   ellipsize(what.substr(what.find(' ') + 1), 400));
  }
}

void check_range(const Json& value, int64_t least, uint64_t most) {
  bool fits = true;
  if (value.is_structured()) {
    for (const Json& part : value) check_range(part, least, most);
  } else if (value.is_number_float()) {
    const auto number = value.get<double>();
    fits = number >= static_cast<double>(least) && number < static_cast<double>(most) + 1;
  } else if (value.is_number_unsigned()) {
    fits = value.get<uint64_t>() <= most;
  } else if (value.is_number_integer()) {
    const auto number = value.get<int64_t>();
    fits = number >= least && std::cmp_less_equal(number, most);
  }
  if (!fits) throw BadInput("{} is out of range", dump(value));
}

std::string camel_case(std::string_view snake_case) {
  std::string name;
  bool starts_word = false;
  for (const char letter : snake_case) {
    if (letter != '_') name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    starts_word = letter == '_';
  }
  return name;
}

}  // namespace relayout

namespace nlohmann {

void adl_serializer<relayout::Duration>::to_json(json& out, relayout::Duration value) {
  out = relayout::format_duration(value);
}

void adl_serializer<relayout::Duration>::from_json(const json& in, relayout::Duration& value) {
  // A clock that is set back makes negative ones, and what was stored must open again.
  const auto text = in.get<std::string>();
  value = text.starts_with('-') ? -relayout::parse_duration(text.substr(1))
                                : relayout::parse_duration(text);
}

void adl_serializer<relayout::Time>::to_json(json& out, relayout::Time value) {
  out = relayout::format_time(value);
}

void adl_serializer<relayout::Time>::from_json(const json& in, relayout::Time& value) {
  value = relayout::parse_time(in.get<std::string>());
}

}  // namespace nlohmann
