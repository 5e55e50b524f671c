#pragma once

#include "api/status.h"

namespace relayout::planner {

struct Event {
  bool warning = false;
  std::string reason;
  std::string note;
};

// What a person would want to know of the change from one status to the next.
std::vector<Event> events_between(const api::Status& before, const api::Status& after);

}  // namespace relayout::planner
