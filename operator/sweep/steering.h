// What people ask for: the spec, and the annotations approve, abort, rerun and revert.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "sweep/context.h"

namespace relayout::sweep {

struct Accepted {
  std::optional<api::Resolved> layout;  // the spec in force, if there has ever been a good one
  std::optional<Failure> objection;     // why that is not the spec as it stands
};

// Takes in the spec, unless it is invalid or conflicts with the promotion. Acts on `revert` first,
// since that is a way out of a conflict.
Accepted accept_spec(const Observed& seen, Time now, Record& record);

// Starts and ends sweeps as the spec and the other annotations ask. While there is an objection,
// `approve` and `rerun` do nothing: they would act on a spec that is no longer meant.
void steer(const Context& context, bool objection, Record& record);

// The annotations' values, as status.lastHandled echoes them.
std::map<std::string, std::string> commands_on(const Json& layout);

}  // namespace relayout::sweep
