#include "base/figures.h"

#include <fmt/ranges.h>

#include <cmath>
#include <vector>

#include "base/text.h"

namespace relayout {

std::string format_change(double percent) {
  const double size = std::abs(percent);
  return fmt::format("{}{}%", percent <= -0.05 ? '-' : '+', format_number(size, size < 99.95));
}

std::string format_share(double percent) {
  return fmt::format("{:g}%", std::floor(percent * 100 + 1e-7) / 100);
}

std::string format_figure(double value) {
  const double size = std::abs(value);
  if (size != 0 && size < 0.1) return fmt::format("{:.2g}", value);
  return format_number(value, size >= 999.95 || size == 0 ? 0 : size >= 9.995 ? 1 : 2);
}

std::string format_latency(double milliseconds) {
  if (milliseconds >= 999.5) return format_number(milliseconds / 1000, 2) + " s";
  return format_number(milliseconds, milliseconds < 99.95) + " ms";
}

std::string format_memory(double bytes) {
  constexpr double kMebibyte = 1024.0 * 1024;
  constexpr double kGibibyte = 1024 * kMebibyte;
  if (bytes < kGibibyte) return format_number(bytes / kMebibyte) + " MiB";
  return format_number(bytes / kGibibyte, 1) + " GiB";
}

std::string format_counts(const std::map<std::string, int64_t>& counts) {
  std::multimap<int64_t, std::string, std::greater<>> by_count;
  for (const auto& [name, count] : counts) by_count.emplace(count, name);
  std::vector<std::string> parts;
  for (const auto& [count, name] : by_count) {
    if (count > 0) parts.push_back(format_number(static_cast<double>(count)) + " " + name);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string sentence(std::string_view clause) {
  return fmt::format("{}{}", clause, clause.empty() || clause.ends_with('.') ? "" : ".");
}

}  // namespace relayout
