// Rule 3: which candidate's gain is large enough, and more than luck.
#pragma once

#include <cstddef>

#include "api/spec.h"
#include "results/noise.h"

namespace relayout::decision {

enum class Standing { kWins, kWithinNoise, kTooSmall, kLoses };

// `candidates` also counts those that are out: each had its chance to be lucky.
// `change_percent` is that of the medians, which people are shown.
Standing standing_of(const api::SweepSpec& sweep, const results::Launches& baseline,
                     const results::Launches& contender, double change_percent, size_t candidates);

}  // namespace relayout::decision
