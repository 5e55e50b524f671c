#pragma once

#include <functional>
#include <optional>

#include "cli/cluster_options.h"

namespace relayout::cli {

// Shows `is_done` the layout now, after each change, and at least every second, until it returns
// true. False after `timeout`. Rides out an absent API server; throws Error if the layout is
// deleted.
bool follow_layout(const Cluster& cluster, const Json& layout, std::optional<Duration> timeout,
                   const std::function<bool(const Json&)>& is_done);

enum class Progress { kUnderway, kDone, kFailed };

// Done when the sweep has ended or, without one, when the layout is ready. Failed when it is
// stalled or its sweep failed. Underway as long as the status is not current, whatever it says.
Progress progress_of(const Json& layout);

}  // namespace relayout::cli
