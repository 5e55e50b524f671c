// The log-probabilities of an answer, as the engines write them.
#pragma once

#include "base/json.h"
#include "sim/reply.h"

namespace relayout::sim {

// The `logprobs` of a choice that holds the tokens from `first` up to `last`.
Json logprobs_of(const Settings& settings, const Generation& generation, int first, int last);

}  // namespace relayout::sim
