#include "base/time.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/error.h"

namespace relayout {
namespace {

struct TimeUnit {
  std::string_view suffix;
  double milliseconds;
};

// "ms" comes before "m", its prefix.
constexpr std::array<TimeUnit, 4> kTimeUnits{{{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}}};

// Far beyond real use, and still safe to add to a clock that counts nanoseconds.
constexpr double kLongestMilliseconds = 1e12;

// Takes a leading unsigned decimal off `text`.
bool take_decimal(std::string_view& text, double& value) {
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(value) || std::signbit(value)) return false;
  text.remove_prefix(end - text.data());
  return true;
}

}  // namespace

Time wall_clock() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

Duration parse_duration(std::string_view text) {
  if (text == "0") return Duration::zero();
  double total = 0;
  std::string_view rest = text;
  do {
    double count = 0;
    const bool has_count = take_decimal(rest, count);
    const auto* unit = std::ranges::find_if(
        kTimeUnits, [&](const TimeUnit& known) { return rest.starts_with(known.suffix); });
    if (!has_count || unit == kTimeUnits.end()) {
      throw BadInput("\"{}\" is not a duration; write it like 90s, 10m or 1h30m", text);
    }
    rest.remove_prefix(unit->suffix.size());
    total += count * unit->milliseconds;
  } while (!rest.empty());
  if (total > kLongestMilliseconds) throw BadInput("\"{}\" is too long; stay under 30 years", text);
  return Duration{std::llround(total)};
}

std::string format_duration(Duration duration) {
  if (duration < Duration::zero()) return "-" + format_duration(-duration);
  const std::chrono::hh_mm_ss parts{duration};
  const Duration seconds = parts.seconds() + parts.subseconds();
  std::string text;
  if (parts.hours().count() > 0) text += fmt::format("{}h", parts.hours().count());
  if (parts.minutes().count() > 0) text += fmt::format("{}m", parts.minutes().count());
  if (seconds.count() > 0 || text.empty()) text += fmt::format("{}s", to_seconds(seconds));
  return text;
}

Time parse_time(std::string_view text) {
  const std::string terminated{text};
  std::tm fields{};
  const char* end = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  std::string_view zone = end != nullptr ? end : "";
  double fraction = 0;
  if (zone.starts_with('.')) take_decimal(zone, fraction);
  std::tm offset{};
  if (strptime(zone.data(), "%z", &offset) != terminated.data() + terminated.size()) {
    throw BadInput("\"{}\" is not a time like 2026-03-02T14:20:00Z", text);
  }
  return Time{std::chrono::seconds{timegm(&fields) - offset.tm_gmtoff}} +
         Duration{std::llround(fraction * 1e3)};
}

std::string format_time(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch();
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time_t{seconds.count()}));
}

}  // namespace relayout
