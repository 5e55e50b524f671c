// The sweep's state machine:
//
//   Measuring ─► Promoting ─► Soaking ─► Completed       (from any of them: Aborted, Failed)
//       └─────► Completed ─(approve)─► Promoting
#pragma once

#include <optional>
#include <string>

#include "sweep/fleet.h"

namespace relayout::sweep {

// Why a sweep that has not ended is standing still.
struct Hold {
  enum class Kind { kPending, kLiveTraffic, kSuspended, kTelemetryMissing, kWaiting };
  Kind kind;
  std::string message;
};

// Ends the running sweep, if there is one, and makes a new one the record's current.
void start_sweep(const Context& context, Record& record);

// It goes on once it has passed the checks for starting again. A running attempt is void.
void pause_sweep(Sweep& sweep, const std::string& why = "");

void end_sweep(Sweep& sweep, Phase phase, Verdict verdict, std::string message, Time now);

void fail_sweep(Sweep& sweep, const std::string& why, Time now);

// Follows an edit to `promotion`, to or from Never, that comes after a winner was chosen.
void follow_policy(const Context& context, Sweep& sweep);

// Reopens a sweep that awaits approval, unless its results are outdated.
void approve_winner(const Context& context, Sweep& sweep);

// Takes the current sweep as far as what was observed allows.
std::optional<Hold> advance_sweep(const Context& context, const Fleet& fleet, Record& record);

}  // namespace relayout::sweep
