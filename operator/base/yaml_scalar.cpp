#include "base/yaml_scalar.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "base/text.h"

namespace relayout {
namespace {

bool spelled_as(std::string_view text, std::initializer_list<std::string_view> spellings) {
  return std::ranges::find(spellings, text) != spellings.end();
}

std::optional<int64_t> unsigned_yaml_integer(std::string_view digits) {
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, its_base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!digits.starts_with(prefix)) continue;
    base = its_base;
    digits.remove_prefix(2);
    break;
  }
  return digits.starts_with('-') ? std::nullopt : to_number<int64_t>(digits, base);
}

std::optional<Json> yaml_number(std::string_view text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  std::string digits{text};
  std::erase(digits, '_');
  if (const auto integer = unsigned_yaml_integer(digits)) return Json(sign * *integer);

  const auto size = to_number<double>(digits);
  if (!size) return std::nullopt;
  const double value = sign * *size;
  const bool whole = value == std::trunc(value) && std::abs(value) < 0x1p53;
  return whole ? Json(static_cast<int64_t>(value)) : Json(value);
}

}  // namespace

Json plain_yaml_scalar(std::string_view text) {
  if (spelled_as(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (spelled_as(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"})) {
    return true;
  }
  if (spelled_as(text,
                 {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"})) {
    return false;
  }
  if (auto number = yaml_number(text)) return *std::move(number);
  return text;
}

}  // namespace relayout
