#pragma once

#include <string>
#include <vector>

#include "cluster/observed.h"
#include "controller/cached.h"

namespace relayout::controller {

// Pure. Objects that another owner controls are left out.
cluster::Observed observe(const Cached& snapshot);

// The GPUs that a ResourceClaim holds, from ResourceSlices. Empty unless all of them are known.
std::vector<std::string> allocated_uuids(const Json& claim, const std::vector<Json>& slices);

// The node of a Node or a ResourceSlice, if that offers the GPUs of one such worker; else empty.
std::string node_with_gpus(const Json& offer, const api::WorkerSpec& workers);

}  // namespace relayout::controller
