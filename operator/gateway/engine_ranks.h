// What SGLang and vLLM say about their data-parallel ranks. Pure.
#pragma once

#include <optional>
#include <string_view>

namespace relayout::gateway {

inline constexpr std::string_view kEngineRankHeader = "X-Data-Parallel-Rank";
inline constexpr int kMostRanks = 1024;

// Whether both engines heed that header on a POST to this path.
bool takes_a_rank(std::string_view path);

// From SGLang's /v1/loads, and from vLLM's /metrics. Nothing for any other text, and for more than
// kMostRanks. SGLang's metrics would not do: they lack the ranks on other nodes.
std::optional<int> ranks_in_loads(std::string_view answer);
std::optional<int> ranks_in_metrics(std::string_view page);

// From SGLang's /server_info. With elastic experts it goes on without a rank that has failed, but
// ends if a request then names that rank.
bool may_lose_ranks(std::string_view server_info);

// Whether an error says that the engine has no such rank.
bool refuses_a_rank(std::string_view error);

}  // namespace relayout::gateway
