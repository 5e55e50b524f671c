// Sizes SGLang's hierarchical cache. SGLang cannot do so itself for every model, and for DeepSeek
// V4 takes only a ratio of the host's pool to the GPU's, which is unknown until the model has
// loaded.
#pragma once

#include <optional>
#include <string>

#include "api/spec.h"

namespace relayout::engines {

struct HostCache {
  double ratio = 0;
  std::string assumption;  // empty if it rests on none
};

// None if the workers have no such cache, or engine.args sizes it.
std::optional<HostCache> host_cache_of(const api::WorkerSpec& workers);

}  // namespace relayout::engines
