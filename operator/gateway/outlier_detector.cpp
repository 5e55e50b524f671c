#include "gateway/outlier_detector.h"

#include <algorithm>

namespace relayout::gateway {
namespace {

// Three failures in a row eject a worker, and so does failing more than about a fifth of the time.
constexpr double kScoreToEject = 3;
constexpr double kScoreLeftBySuccess = 0.9;

// An unstreamed retry can take minutes to settle a failure, and the budget would not last. So
// a worker is passed over once requests that it failed at once have run far longer elsewhere.
constexpr int kQuickFailuresToSuspect = 5;
constexpr auto kSuspectAfter = std::chrono::milliseconds(500);

constexpr Clock::duration kFirstEjection = std::chrono::seconds(2);
constexpr int kMostDoublings = 5;
constexpr auto kRoundsAreForgottenAfter = std::chrono::minutes(5);
// However light the traffic, these earn more retries than a probation that fails will spend.
constexpr int kRequestsToSkip = 10;
constexpr int kSuccessesToEndProbation = 16;

}  // namespace

void OutlierDetector::note_success(Clock::time_point now) {
  failure_score_ *= kScoreLeftBySuccess;
  quick_failures_in_a_row_ = 0;
  if (!probation_successes_ || now < ejected_until_) return;
  requests_to_skip_ = 0;
  if (++*probation_successes_ == kSuccessesToEndProbation) probation_successes_.reset();
}

void OutlierDetector::add_pending(Clock::time_point now, bool was_quick) {
  ++pending_failures_;
  if (was_quick && ++quick_failures_in_a_row_ == kQuickFailuresToSuspect) suspect_since_ = now;
}

void OutlierDetector::dismiss_pending() {
  pending_failures_ = std::max(pending_failures_ - 1, 0);
  quick_failures_in_a_row_ = 0;
}

bool OutlierDetector::confirm_pending(Clock::time_point failed_at) {
  pending_failures_ = std::max(pending_failures_ - 1, 0);
  if (round_ > 0 && failed_at < ejected_until_) return false;  // it has been ejected for that
  return ++failure_score_ >= kScoreToEject || probation_successes_;
}

void OutlierDetector::eject(Fault fault, Clock::time_point now) {
  if (!probation_successes_ && now - ejected_until_ > kRoundsAreForgottenAfter) round_ = 0;
  adopt({fault, round_ + 1, kFirstEjection * (1 << std::min(round_, kMostDoublings))}, now);
}

bool OutlierDetector::adopt(const Ejection& ejection, Clock::time_point now) {
  const bool is_this_one = ejection.round <= round_ && now < ejected_until_ + kFirstEjection / 2;
  if (is_this_one) return false;
  fault_ = ejection.fault;
  round_ = ejection.round;
  ejected_until_ = now + ejection.left;
  requests_to_skip_ = kRequestsToSkip;
  probation_successes_ = 0;
  failure_score_ = 0;
  quick_failures_in_a_row_ = 0;
  return true;
}

void OutlierDetector::note_request_elsewhere() {
  if (requests_to_skip_ > 0) --requests_to_skip_;
}

bool OutlierDetector::admits_another(int in_flight, Clock::time_point now) const {
  if (is_suspect(now) || is_ejected(now)) return false;
  // One request at first, and one more at a time for each success.
  return !probation_successes_ || in_flight + pending_failures_ <= *probation_successes_;
}

bool OutlierDetector::is_suspect(Clock::time_point now) const {
  return pending_failures_ > 0 && quick_failures_in_a_row_ >= kQuickFailuresToSuspect &&
         now - suspect_since_ >= kSuspectAfter;
}

bool OutlierDetector::is_ejected(Clock::time_point now) const {
  return probation_successes_ && (now < ejected_until_ || requests_to_skip_ > 0);
}

std::optional<Ejection> OutlierDetector::ejection(Clock::time_point now) const {
  if (!probation_successes_) return std::nullopt;
  return Ejection{fault_, round_, std::max(ejected_until_ - now, Clock::duration::zero())};
}

}  // namespace relayout::gateway
