// Rule 3: which candidate's gain is large enough, and more than luck.
#pragma once

#include <cstddef>

#include "api/spec.h"
#include "decision/noise.h"

namespace relayout::decision {

enum class Significance { kWins, kWithinNoise, kTooSmall, kLoses };

// `candidates` also counts those that are out: each had its chance to be lucky.
// `change_percent` is that of the medians, which people are shown.
Significance significance_of(const api::SweepSpec& sweep, const Launches& baseline,
                             const Launches& contender, double change_percent, size_t candidates,
                             double resolution = 0);

}  // namespace relayout::decision
