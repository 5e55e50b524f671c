#include "api/user_search.h"

#include <algorithm>
#include <cmath>

namespace relayout::api {

std::optional<int> UserSearch::next() const {
  const int above = broke.value_or(max_users + 1);
  if (loads >= kMostLoads || above - held <= 1) return std::nullopt;
  // Halving only nears the top, and "at least maxUsers" needs that very load.
  if (!broke && 10 * max_users <= 11 * held) return max_users;
  const double middle = std::sqrt(static_cast<double>(std::max(held, 1)) * above);
  return std::clamp(static_cast<int>(std::lround(middle)), held + 1, above - 1);
}

UserSearch UserSearch::after(int users, bool within_limits) const {
  if (within_limits) return {max_users, users, broke, loads + 1};
  return {max_users, held, users, loads + 1};
}

int UserSearch::most_loads() const {
  const std::optional<int> users = next();
  if (!users) return 0;
  return 1 + std::max(after(*users, true).most_loads(), after(*users, false).most_loads());
}

}  // namespace relayout::api
