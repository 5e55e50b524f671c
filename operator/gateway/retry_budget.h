#pragma once

#include <algorithm>
#include <cstdint>

namespace relayout::gateway {

// Retries add at most a fifth to the requests, after a burst.
class RetryBudget {
 public:
  // What requests that are still open have earned is kept for them.
  void earn(int open_requests) { credit_ = std::min(credit_ + 1, kFullCredit + open_requests); }
  bool spend() {
    const bool has_credit = credit_ >= kRequestsForARetry;
    if (has_credit) credit_ -= kRequestsForARetry;
    ++(has_credit ? granted : over_budget);
    return has_credit;
  }

  uint64_t granted = 0;
  uint64_t over_budget = 0;

 private:
  static constexpr int kRequestsForARetry = 5;
  static constexpr int kFullCredit = 32 * kRequestsForARetry;

  int credit_ = kFullCredit;
};

}  // namespace relayout::gateway
