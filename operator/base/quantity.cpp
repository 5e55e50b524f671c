#include "base/quantity.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace relayout {
namespace {

struct QuantitySuffix {
  std::string_view text;
  int64_t millis;
};

constexpr int64_t binary_millis(int bits) { return int64_t{1000} << bits; }

constexpr std::array<QuantitySuffix, 12> kQuantitySuffixes{{
    {"Pi", binary_millis(50)},
    {"P", 1'000'000'000'000'000'000},
    {"Ti", binary_millis(40)},
    {"T", 1'000'000'000'000'000},
    {"Gi", binary_millis(30)},
    {"G", 1'000'000'000'000},
    {"Mi", binary_millis(20)},
    {"M", 1'000'000'000},
    {"Ki", binary_millis(10)},
    {"k", 1'000'000},
    {"", 1000},
    {"m", 1},
}};

constexpr int64_t kMaxQuantityMillis = binary_millis(52);

// Wide enough for 18 digits times the largest suffix, so that no amount is rounded twice.
__extension__ using ExactMillis = __int128;

[[noreturn]] void refuse_quantity(std::string_view text) {
  throw BadInput("\"{}\" is not a quantity; write it like 12, 500m or 10Gi", text);
}

// Reads "e3" or "E-2".
std::optional<int> parse_exponent(std::string_view text) {
  if (!text.starts_with('e') && !text.starts_with('E')) return std::nullopt;
  const auto exponent = to_number<int>(text.substr(text.substr(1).starts_with('+') ? 2 : 1));
  return exponent > -100 && exponent < 100 ? exponent : std::nullopt;
}

}  // namespace

Quantity parse_quantity(std::string_view text) {
  const std::string_view amount = text.substr(text.starts_with('+') ? 1 : 0);
  const std::string_view number = amount.substr(0, amount.find_first_not_of("0123456789."));
  const std::string_view suffix = amount.substr(number.size());

  std::string digits{number};
  int decimals = 0;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    decimals = static_cast<int>(digits.size() - point);
  }
  const auto mantissa = to_number<int64_t>(digits);
  const auto* unit = std::ranges::find(kQuantitySuffixes, suffix, &QuantitySuffix::text);
  const bool has_unit = unit != kQuantitySuffixes.end();
  const std::optional<int> written_exponent = has_unit ? 0 : parse_exponent(suffix);
  if (!mantissa || !written_exponent) refuse_quantity(text);

  ExactMillis millis = ExactMillis{*mantissa} * (has_unit ? unit->millis : 1000);
  int exponent = *written_exponent - decimals;
  for (; exponent < 0; ++exponent) millis = (millis + 9) / 10;
  for (; exponent > 0 && millis <= kMaxQuantityMillis; --exponent) millis *= 10;
  if (millis > kMaxQuantityMillis) throw BadInput("\"{}\" is too large; stay under 4Pi", text);
  return {static_cast<int64_t>(millis)};
}

Quantity operator*(Quantity quantity, int64_t factor) {
  if (ExactMillis{quantity.millis} * factor > kMaxQuantityMillis) {
    throw BadInput("{} times {} is too large; stay under 4Pi", format_quantity(quantity), factor);
  }
  return {quantity.millis * factor};
}

std::string format_quantity(Quantity quantity) {
  if (quantity.millis == 0) return "0";
  // The last suffix divides everything.
  const auto* unit = std::ranges::find_if(kQuantitySuffixes, [&](const QuantitySuffix& suffix) {
    return quantity.millis % suffix.millis == 0;
  });
  return fmt::format("{}{}", quantity.millis / unit->millis, unit->text);
}

void to_json(Json& out, Quantity quantity) { out = format_quantity(quantity); }

void from_json(const Json& in, Quantity& quantity) {
  quantity = parse_quantity(in.is_string() ? in.get<std::string>() : dump(in));
}

}  // namespace relayout
