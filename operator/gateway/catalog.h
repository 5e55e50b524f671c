// The models of workers that do not all serve the same.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "gateway/conversation.h"

namespace relayout::gateway {

// The entries in an answer to GET /v1/models; none in any other text.
Json model_entries(std::string_view answer);
// Sorted.
std::vector<Key> model_keys(const Json& entries);
// The answer for all of them together. Empty where any worker's own would do.
std::string merged_model_list(const std::vector<Json>& entries_by_worker);

}  // namespace relayout::gateway
