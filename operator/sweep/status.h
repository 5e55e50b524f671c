// Status is a view: nothing is ever read back from it but the times of transitions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sweep/machine.h"
#include "sweep/prefetch.h"

namespace relayout::sweep {

// Where a plan leaves the layout.
struct Standing {
  const Record& record;
  const std::optional<Failure>& objection;
  const std::optional<Prefetch>& prefetch;
  const std::optional<Fleet>& fleet;
  const std::optional<Hold>& hold;
};

struct Condition {
  std::string type;
  bool holds = false;
  std::string reason;
  std::string message;
};

struct Event {
  bool warning = false;
  std::string reason;
  std::string note;
};

std::vector<Condition> conditions_of(const Context& context, const Standing& standing);

Json status_of(const Context& context, const Standing& standing);

// For a layout with which nothing at all can be done.
Json stalled_status(const Observed& seen, const Failure& why, Time now);

// Its messages quote engines and the API server, which quote the spec: this one, or an earlier one.
void redact_status(const Observed& seen, Json& status);

// What a person would want to know of the change from one status to the next.
std::vector<Event> events_between(const Json& before, const Json& after);

}  // namespace relayout::sweep
