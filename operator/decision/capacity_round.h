// One round of a capacity suite: which loads to try, whether each held, and what they come to.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/user_search.h"
#include "decision/metric.h"

namespace relayout::decision {

class CapacityRound {
 public:
  // A load holds only if `min_valid_percent` of its responses are valid, apart from lapses.
  CapacityRound(const api::CapacitySuite& suite, double min_valid_percent);

  std::optional<int> next_load() const { return search_.next(); }
  void add(int users, Round load);

  const api::UserSearch& search() const { return search_; }

  // The figures of the most users that held, or else of the fewest tried, with the curve. It has
  // `users_within_limits` once the search is over. Needs a load.
  Round result() const;
  // Sentences on what that figure is worth.
  std::vector<std::string> warnings() const;

 private:
  std::string breach_in(const Round& load) const;

  double min_valid_percent_;
  bool replays_file_;
  api::UserSearch search_;
  results::Search curve_;
  std::map<int, Round> loads_;  // By users.
};

}  // namespace relayout::decision
