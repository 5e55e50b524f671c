#include "gateway/engine_ranks.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace relayout::gateway {

bool takes_a_rank(std::string_view path) {
  return path == "/v1/chat/completions" || path == "/v1/completions" || path == "/v1/responses" ||
         path == "/v1/messages";
}

// A rank is missing from the list until its first report.
std::optional<int> ranks_in_loads(std::string_view answer) {
  int64_t highest = -1;
  try {
    const Json list = parse_json(answer, "/v1/loads");
    for (const Json& load : dig(list, {"loads"})) {
      highest = std::max(highest, dig_int(load, {"dp_rank"}, -1));
    }
  } catch (const BadInput&) {
    return std::nullopt;
  }
  if (highest < 0 || highest >= kMostRanks) return std::nullopt;
  return static_cast<int>(highest) + 1;
}

// A server that has only some of the ranks labels them by their place among all, and takes their
// place among its own in the header.
std::optional<int> ranks_in_metrics(std::string_view page) {
  constexpr std::string_view kLabel = "engine=\"";
  std::set<std::string_view> ranks;
  while (!page.empty()) {
    std::string_view line = page.substr(0, page.find('\n'));
    page.remove_prefix(std::min(page.size(), line.size() + 1));
    const size_t label = line.find(kLabel);
    if (!line.starts_with("vllm:") || label == line.npos) continue;
    if (line[label - 1] != '{' && line[label - 1] != ',') continue;
    line.remove_prefix(label + kLabel.size());
    const std::string_view rank = line.substr(0, line.find('"'));
    if (to_number<unsigned>(rank)) ranks.insert(rank);
    if (std::ssize(ranks) > kMostRanks) return std::nullopt;
  }
  if (ranks.empty()) return std::nullopt;
  return static_cast<int>(ranks.size());
}

bool may_lose_ranks(std::string_view server_info) {
  try {
    const std::string backend =
        dig_string(parse_json(server_info, "/server_info"), {"elastic_ep_backend"});
    return !backend.empty() && backend != "none";
  } catch (const BadInput&) {
    return false;
  }
}

bool refuses_a_rank(std::string_view error) {
  const auto has = [&](std::string_view words) { return error.find(words) != error.npos; };
  return has("out of range") && (has("dp_rank") || has("data_parallel_rank"));
}

}  // namespace relayout::gateway
