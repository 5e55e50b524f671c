// One layout's figures and gates, and the words for them.
#pragma once

#include <string>

#include "decision/decision.h"

namespace relayout::decision {

// A layout that is out gets its reason and message. One that passed gets them from the ranking.
// `baseline` is null for the baseline.
Assessment assess(const api::SweepSpec& sweep, const Trial& trial, const Trial* baseline);

// "tp4 (2×TP4) serves 2,439 tok/s, +48.5% on baseline (95% interval +40.1% to +57.4%)".
std::string describe(const Assessment& layout, api::Metric metric, bool simulated);

}  // namespace relayout::decision
