// The log-probabilities of a reply, in either of OpenAI's two forms.
#pragma once

#include "bench/judge.h"
#include "results/fidelity.h"

namespace relayout::bench {

// For each token. OpenAI's completions give no more.
inline constexpr int kTopLogprobs = 5;

// Of a valid reply to a prompt with `keep_output`. It has no positions if over half are missing.
results::Continuation continuation_of(const Reply& reply);

}  // namespace relayout::bench
