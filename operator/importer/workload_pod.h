// The Pod template of a workload: the engine that it starts, and what a worker keeps of the rest.
#pragma once

#include <optional>
#include <vector>

#include "importer/draft.h"

namespace relayout::importer {

struct EnginePod {
  Json metadata;
  Json spec;
  Json container;  // the engine's
  std::vector<PastedCommand> commands;
  Json references = Json::array();  // as in Surroundings
};

// Nothing if no container starts an engine. `given` are variables that a controller adds. Throws
// BadInput.
std::optional<EnginePod> find_engine_in_pod(const Json& pod_template, const Environment& given,
                                            const engines::Engine* assumed);

// Every Pod gets the leader's template, so these throw BadInput for a follower with another image
// or other GPUs. One that only joins Ray has no command to compare, so its variables are held too.
void check_follower_container(const EnginePod& leader, const Json& container);
void check_ray_follower(const EnginePod& leader, const Json& pod_template);

// Fills in the Secrets, the resources and podTemplate. `gpus` are those that the command uses in
// this Pod; it throws BadInput if the container asks for another number.
void keep_pod(const EnginePod& pod, int64_t gpus, Draft& draft);

// The mounts that keep_pod() keeps: not /dev/shm, nor the claims that a StatefulSet makes.
Json kept_mounts(const EnginePod& pod);

}  // namespace relayout::importer
