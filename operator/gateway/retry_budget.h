#pragma once

#include <algorithm>

namespace relayout::gateway {

// Retries add at most a fifth to the requests, after a burst.
class RetryBudget {
 public:
  // What requests that are still open have earned is kept for them.
  void earn(int open_requests) { credit_ = std::min(credit_ + 1, kFullCredit + open_requests); }
  bool spend() {
    if (credit_ < kRequestsForARetry) return false;
    credit_ -= kRequestsForARetry;
    return true;
  }

 private:
  static constexpr int kRequestsForARetry = 5;
  static constexpr int kFullCredit = 32 * kRequestsForARetry;

  int credit_ = kFullCredit;
};

}  // namespace relayout::gateway
