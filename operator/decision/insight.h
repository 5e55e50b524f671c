// What a sweep teaches beyond who won. `layouts` has an assessment for each trial.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "decision/decision.h"

namespace relayout::decision {

// From every pair of measured layouts that differ in one setting.
std::vector<Effect> effects_of(const api::SweepSpec& sweep, std::span<const Trial> trials);

// Where another passing layout beats `chosen`. Latencies count only if all had the `same_load`.
std::vector<std::string> trade_offs_of(const Assessment& chosen,
                                       std::span<const Assessment> layouts, bool same_load);

}  // namespace relayout::decision
