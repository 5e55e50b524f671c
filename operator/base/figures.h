// Figures as people read them, so that messages and reports spell them alike.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace relayout {

// "+111%", "+11.2%", "-1.4%".
std::string format_change(double percent);

// "99.95%". Rounded down, so that a run with an invalid response never reads as 100%.
std::string format_share(double percent);

// "3,468", "92.2", "0.31": at least three digits, more only before the point.
std::string format_figure(double value);

// "8.90 s", "240 ms".
std::string format_latency(double milliseconds);

// "15.2 GiB".
std::string format_memory(double bytes);

// "3 emptyText, 1 timeout", the most frequent first.
std::string format_counts(const std::map<std::string, int64_t>& counts);

// A clause with a full stop, if it lacks one.
std::string sentence(std::string_view clause);

}  // namespace relayout
