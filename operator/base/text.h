#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace relayout {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

// The number that is the whole of `text`, as std::from_chars reads it with `format` (a base, or a
// chars_format): no space and no "+", but also "inf" and "nan".
template <typename Number>
std::optional<Number> to_number(std::string_view text, auto... format) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, format...);
  return error == std::errc{} && stop == end ? std::optional{number} : std::nullopt;
}

// At most `max_bytes`, never cut inside a character; ends with "…" where anything was cut.
std::string ellipsize(std::string_view text, size_t max_bytes);

// 3467.6 is "3,468", or "3,467.6" with one decimal.
std::string format_number(double value, int decimals = 0);

// "1 worker", "4 workers".
std::string count_of(long long count, std::string_view noun);

// "a", "a and b", "a, b and c".
std::string join_words(const std::vector<std::string>& words, std::string_view last = "and");

}  // namespace relayout
