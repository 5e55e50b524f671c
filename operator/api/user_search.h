// The capacity suite's search: a geometric bisection between one user and `max_users`.
#pragma once

#include <optional>

namespace relayout::api {

// Enough to come within 10% or one user, for every `maxUsers` that the schema allows.
inline constexpr int kMostLoads = 8;

// What the loads so far have shown.
struct UserSearch {
  int max_users = 1;
  int held = 0;              // The most users within the limits.
  std::optional<int> broke;  // The fewest past them.
  int loads = 0;

  // The number of users to try, or none once the search is over. None is tried twice.
  std::optional<int> next() const;
  UserSearch after(int users, bool within_limits) const;
  // How many more loads the longest way takes.
  int most_loads() const;
};

}  // namespace relayout::api
