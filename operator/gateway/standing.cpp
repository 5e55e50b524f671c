#include "gateway/standing.h"

#include <algorithm>

namespace relayout::gateway {
namespace {

// Three failures in a row eject a worker, and so does failing more than about a fifth of the time.
constexpr double kStrikesToEject = 3;
constexpr double kStrikesLeftBySuccess = 0.9;

// An unstreamed retry can take minutes to settle its charge, and the budget would not last. So
// a worker is passed over once requests that it failed at once have run far longer elsewhere.
constexpr int kChargesToSuspect = 5;
constexpr auto kSuspectAfter = std::chrono::milliseconds(500);

constexpr Clock::duration kFirstEjection = std::chrono::seconds(2);
constexpr int kMostDoublings = 5;
constexpr auto kRoundsAreForgottenAfter = std::chrono::minutes(5);
// However light the traffic, these earn more retries than a trial that fails will spend.
constexpr int kRequestsToSitOut = 10;
constexpr int kSuccessesToEndTrial = 16;

}  // namespace

void Standing::note_success(Clock::time_point now) {
  strikes_ *= kStrikesLeftBySuccess;
  charges_in_a_row_ = 0;
  if (!successes_on_trial_ || now < ejected_until_) return;
  requests_to_sit_out_ = 0;
  if (++*successes_on_trial_ == kSuccessesToEndTrial) successes_on_trial_.reset();
}

void Standing::charge(Clock::time_point now, bool was_quick) {
  ++open_charges_;
  if (was_quick && ++charges_in_a_row_ == kChargesToSuspect) suspect_since_ = now;
}

void Standing::drop_charge() {
  open_charges_ = std::max(open_charges_ - 1, 0);
  charges_in_a_row_ = 0;
}

bool Standing::uphold_charge(Clock::time_point charged) {
  open_charges_ = std::max(open_charges_ - 1, 0);
  if (round_ > 0 && charged < ejected_until_) return false;  // it has been ejected for that
  return ++strikes_ >= kStrikesToEject || successes_on_trial_;
}

void Standing::eject(Fault fault, Clock::time_point now) {
  if (!successes_on_trial_ && now - ejected_until_ > kRoundsAreForgottenAfter) round_ = 0;
  adopt({fault, round_ + 1, kFirstEjection * (1 << std::min(round_, kMostDoublings))}, now);
}

bool Standing::adopt(const Ejection& ejection, Clock::time_point now) {
  const bool is_this_one = ejection.round <= round_ && now < ejected_until_ + kFirstEjection / 2;
  if (is_this_one) return false;
  fault_ = ejection.fault;
  round_ = ejection.round;
  ejected_until_ = now + ejection.left;
  requests_to_sit_out_ = kRequestsToSitOut;
  successes_on_trial_ = 0;
  strikes_ = 0;
  charges_in_a_row_ = 0;
  return true;
}

void Standing::note_request_elsewhere() {
  if (requests_to_sit_out_ > 0) --requests_to_sit_out_;
}

bool Standing::admits_another(int in_flight, Clock::time_point now) const {
  if (is_suspect(now) || is_out(now)) return false;
  // One request at first, and one more at a time for each success.
  return !successes_on_trial_ || in_flight + open_charges_ <= *successes_on_trial_;
}

bool Standing::is_suspect(Clock::time_point now) const {
  return open_charges_ > 0 && charges_in_a_row_ >= kChargesToSuspect &&
         now - suspect_since_ >= kSuspectAfter;
}

bool Standing::is_out(Clock::time_point now) const {
  return successes_on_trial_ && (now < ejected_until_ || requests_to_sit_out_ > 0);
}

std::optional<Ejection> Standing::ejection(Clock::time_point now) const {
  if (!successes_on_trial_) return std::nullopt;
  return Ejection{fault_, round_, std::max(ejected_until_ - now, Clock::duration::zero())};
}

void RetryBudget::earn(int open_requests) {
  credit_ = std::min(credit_ + 1, kBurst * kRequestsForARetry + open_requests);
}

bool RetryBudget::spend() {
  if (credit_ < kRequestsForARetry) return false;
  credit_ -= kRequestsForARetry;
  return true;
}

}  // namespace relayout::gateway
