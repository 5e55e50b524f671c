// An engine may be older than a flag that relayout adds by default. Its workers then start again
// without that flag.
#pragma once

#include "fleet/health.h"

namespace relayout::fleet {

// The default flags that this worker's engine named as it exited.
std::vector<std::string> rejected_defaults(const api::WorkerSpec& workers, const Pod& pod);
void note_rejected_defaults(const api::WorkerSpec& workers, const Pod& pod, FleetRecord& record);

std::vector<std::string> omitted_flags(const FleetRecord& record, const api::WorkerSpec& workers);

// It has exited, and was started with a flag that is now known to be rejected.
bool needs_fewer_flags(const FleetRecord& record, const api::WorkerSpec& workers, const Pod& pod);

}  // namespace relayout::fleet
