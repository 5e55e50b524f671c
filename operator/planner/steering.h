// What people ask for: the spec, and the annotations approve, choose, abort, rerun and revert.
#pragma once

#include "planner/status.h"

namespace relayout::planner {

// The annotations that have a new value.
struct Commands {
  std::optional<std::string> approve;
  std::optional<std::string> choose;
  bool abort = false;
  bool rerun = false;
  bool revert = false;
};

struct Accepted {
  std::optional<api::Resolved> layout;    // the spec in force, if there has ever been a good one
  std::optional<Explanation> spec_error;  // why that is not the spec as it stands
  Commands commands;
  bool rules_edited = false;  // in this pass
};

// Takes in the commands, and the spec unless it is invalid or conflicts with the promotion. Acts on
// `revert` first, since that is a way out of a conflict.
Accepted accept(const Json& layout, Time now, Record& record);

// Starts and ends sweeps as the spec and the other commands ask.
void steer(const sweep::Context& context, const Accepted& accepted, Record& record);

}  // namespace relayout::planner
