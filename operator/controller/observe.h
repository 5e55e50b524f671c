#pragma once

#include "cluster/observed.h"
#include "controller/cached.h"

namespace relayout::controller {

// Pure. Objects that another owner controls are left out.
cluster::Observed observe(const Cached& snapshot);

}  // namespace relayout::controller
