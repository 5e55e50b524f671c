// When a winner by the rule still needs a person.
#pragma once

#include <string>
#include <vector>

#include "decision/decision.h"

namespace relayout::decision {

// Clauses that follow "because". `layout` is the assessment of `winner`.
std::vector<std::string> reasons_for_approval(const api::SweepSpec& sweep, const Trial& baseline,
                                              const Trial& winner, const Assessment& layout);

}  // namespace relayout::decision
