#include "results/capacity.h"

#include <algorithm>

#include "base/figures.h"
#include "base/text.h"

namespace relayout::results {

std::string limits_in_words(const api::LatencyLimits& limits) {
  std::vector<std::string> parts;
  for (const LimitedLatency& one : kLimitedLatencies) {
    if (const auto& limit = limits.*one.limit) {
      parts.push_back(fmt::format("{} ≤ {}", one.title, format_latency(to_seconds(*limit) * 1000)));
    }
  }
  return join_words(parts);
}

const TriedLoad* breaking_load(const Round& round) {
  if (!round.search || !round.users_within_limits) return nullptr;
  const TriedLoad* lightest = nullptr;
  for (const TriedLoad& load : round.search->loads) {
    if (load.users <= *round.users_within_limits) continue;
    if (lightest == nullptr || load.users < lightest->users) lightest = &load;
  }
  return lightest;
}

bool holds_max_users(std::span<const Round> rounds) {
  const auto at_the_top = std::ranges::count_if(rounds, [](const Round& round) {
    return round.search && round.users_within_limits == round.search->max_users;
  });
  return at_the_top > 0 && 2 * at_the_top >= std::ssize(rounds);
}

}  // namespace relayout::results
