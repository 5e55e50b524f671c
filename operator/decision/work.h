// Whether two sides did the same work, so that their speeds may be compared. docs/decision.md gives
// the rules. Each clause has its figures, the reference's last, and is empty if nothing is amiss.
#pragma once

#include <string>

#include "decision/metric.h"

namespace relayout::decision {

// That lapses are over half of the responses, or more than the reference's beyond noise.
std::string excess_lapses(const Round& reference, const Round& summary);

// That the answers differ in length, or in the share that was cut at the limit.
std::string different_answers(const Round& reference, const Round& summary);

// That more users were kept waiting while others were served.
std::string more_starvation(const Round& reference, const Round& summary);

// Any of the three, or that the prompts differ in length.
std::string different_work(const Round& reference, const Round& summary);

}  // namespace relayout::decision
