// Whether a worker is ejected, from how its attempts have gone. Pure.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "http/loop.h"

namespace relayout::gateway {

using http::Clock;

// How an attempt failed before the client had seen any of its answer.
enum class Fault { kUnreachable, kUnresponsive, kReset, kServerError, kNoEvent, kErrorEvent };
inline constexpr std::array<std::string_view, 6> kFaultNames = {
    "unreachable", "unresponsive", "reset", "server_error", "no_event", "error_event"};

inline std::string_view fault_name(Fault fault) { return kFaultNames[static_cast<size_t>(fault)]; }

struct Ejection {
  Fault fault = Fault::kServerError;
  int round = 0;  // 1 for the first of a series
  Clock::duration left{};

  bool operator==(const Ejection&) const = default;
};

// A failure may be the request's own fault. So it is pending until the same request has been tried
// elsewhere: confirmed if it was served there, and otherwise dismissed.
class OutlierDetector {
 public:
  void note_success(Clock::time_point now);
  void add_pending(Clock::time_point now, bool was_quick);
  void dismiss_pending();
  // True if the worker should now be ejected.
  bool confirm_pending(Clock::time_point failed_at);

  // For the next round's time.
  void eject(Fault fault, Clock::time_point now);
  // Follows another replica, unless this is old news.
  bool adopt(const Ejection& ejection, Clock::time_point now);
  void note_request_elsewhere();

  // They count as load, or a worker that fails at once would look idle.
  int pending_failures() const { return pending_failures_; }
  bool admits_another(int in_flight, Clock::time_point now) const;
  bool is_suspect(Clock::time_point now) const;
  bool is_ejected(Clock::time_point now) const;
  // From its ejection until it has earned its whole share again.
  std::optional<Ejection> ejection(Clock::time_point now) const;

 private:
  int pending_failures_ = 0;
  int quick_failures_in_a_row_ = 0;
  Clock::time_point suspect_since_;
  double failure_score_ = 0;

  Fault fault_ = Fault::kServerError;
  int round_ = 0;
  Clock::time_point ejected_until_;
  int requests_to_skip_ = 0;
  std::optional<int> probation_successes_;
};

}  // namespace relayout::gateway
