#include "planner/events.h"

#include <algorithm>

namespace relayout::planner {
namespace {

bool is_news(const api::Condition& old, const api::Condition& now) {
  using enum api::ConditionType;
  const bool flipped = now.status != old.status;
  if (now.type == kAvailable) return old.holds() && flipped;
  if (now.type == kBenchmarked) return now.reason != old.reason;
  return now.holds() && (flipped || (now.type == kStalled && now.reason != old.reason));
}

// A blank one if there is none.
template <typename Entry>
Entry namesake(const std::vector<Entry>& earlier, const Entry& entry) {
  const auto found = std::ranges::find(earlier, entry.name, &Entry::name);
  return found == earlier.end() ? Entry{} : *found;
}

std::vector<api::EjectedWorker> ejected_in(const api::Status& status) {
  if (!status.serving || !status.serving->ejected) return {};
  return *status.serving->ejected;
}

}  // namespace

std::vector<Event> events_between(const api::Status& before, const api::Status& after) {
  std::vector<Event> events;
  for (const api::Condition& now : after.conditions) {
    if (!is_news(before.condition(now.type), now)) continue;
    const bool warning =
        now.type == api::ConditionType::kAvailable || now.type == api::ConditionType::kStalled;
    events.push_back({warning, std::string{name_of(now.reason)}, now.message});
  }
  for (const api::EjectedWorker& worker : ejected_in(after)) {
    if (!namesake(ejected_in(before), worker).name.empty()) continue;
    events.push_back({true, "WorkerEjected",
                      fmt::format("The gateway has ejected {}: {}.", worker.name, worker.reason)});
  }
  if (!after.sweep) return events;
  const auto earlier = before.sweep.value_or(api::SweepStatus{}).candidates;
  for (const api::CandidateStatus& now : after.sweep->candidates) {
    const api::CandidateStatus old = namesake(earlier, now);
    const std::string note = fmt::format("{}: {}", now.name, now.message.value_or(""));
    if (now.state == api::CandidateState::kFailed && old.state != now.state) {
      events.push_back({true, "CandidateFailed", note});
    } else if (now.reason == api::Reason::kMeasurementRepeated && now.message != old.message) {
      events.push_back({true, "MeasurementRepeated", note});
    }
  }
  return events;
}

}  // namespace relayout::planner
