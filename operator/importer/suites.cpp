#include "importer/suites.h"

#include <algorithm>

namespace relayout::importer {

std::optional<int> known_context(const api::Layout& layout) {
  if (!layout.context_length) return std::nullopt;
  // No request is longer than the pool that holds it.
  return std::min(*layout.context_length, layout.max_total_tokens.value_or(*layout.context_length));
}

// The suite skips a size that does not fit, so its defaults may leave most of a context untested.
Json fidelity_suite(const api::Layout& layout) {
  Json fidelity = Json::object();
  if (const auto context = known_context(layout)) {
    const int longest = std::clamp(*context / 4 * 3, 8, 1 << 20);  // The schema's range.
    for (const int tokens : {128, 1024, 8192, 32000}) {
      if (tokens <= longest / 2)
        fidelity["documents"].push_back(Json::object({{"tokens", tokens}}));
    }
    fidelity["documents"].push_back(Json::object({{"tokens", longest}}));
  }
  return {{"name", "fidelity"}, {"fidelity", std::move(fidelity)}};
}

}  // namespace relayout::importer
