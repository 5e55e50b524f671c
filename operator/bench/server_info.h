// What a server can be asked besides completions. Each engine spells these routes its own way.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/target.h"

namespace relayout::bench {

struct ServedModels {
  std::vector<std::string> names;
  std::string problem;  // Why there are none.
};
ServedModels served_models(Target& target);

struct EngineIdentity {
  std::string name;
  std::string version;
};
std::optional<EngineIdentity> identify_engine(Target& target,
                                              std::optional<api::EngineType> expected = {});

// How many requests a worker runs at once, if it tells.
std::optional<int> slots_of(Target& worker, api::EngineType engine);

struct Tokenized {
  // For each text, without special tokens. Empty if no tokenize route gave them all.
  std::vector<std::vector<int64_t>> ids;
  // If the server may have such a route even so, what kept it from answering.
  std::string error;
};
Tokenized tokenize(Target& target, std::span<const std::string_view> texts);

}  // namespace relayout::bench
