#pragma once

#include "cluster/observed.h"

namespace relayout::cluster {

// One write. The controller adds the namespace, and the owner of what it makes.
struct Action {
  enum class Verb {
    kCreate,
    kTryCreate,  // a dry run
    kApply,
    kPatch,  // a merge patch
    kDelete,
    kAdopt,
  };
  Verb verb;
  Json object;
  bool vital = false;             // if it is refused, the actions after it are dropped
  std::optional<Duration> grace;  // of a deletion, in place of the Pod's own
};
using Actions = std::vector<Action>;

// Both act on this very object, never on a later one of its name.
Action deletion_of(const Object& object, std::optional<Duration> grace = std::nullopt);
Action metadata_patch(const Object& object, Json metadata);

Json config_map(const std::string& layout, const std::string& name, std::string_view component,
                Json data);

// Applies those of `wanted` that are missing, were last applied with other content, or have been
// edited since.
void apply_changed(Actions& actions, const Observed& seen, std::vector<Json> wanted);

}  // namespace relayout::cluster
