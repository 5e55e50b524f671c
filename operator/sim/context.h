// What each engine does with a request that its context or its token pool cannot hold.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "sim/prompt.h"
#include "sim/settings.h"

namespace relayout::sim {

// From a part of the engine that sees a request only after a stream's head is certain.
class LateRefusal : public BadInput {
 public:
  using BadInput::BadInput;
};

// The most tokens that the answer may have. Throws BadInput where the engine refuses the request.
int answer_limit(const Prompt& prompt, const Settings& settings, int64_t pool_tokens);

}  // namespace relayout::sim
