// Fidelity, as `compare` and a report show it.
#pragma once

#include <string>

#include "decision/fidelity.h"
#include "report/sections.h"

namespace relayout::report {

// "same", "diverged" or "withheld".
Cell sameness_cell(decision::Sameness verdict);

// Each size, and the worst example side by side.
Section fidelity_section(const std::string& suite, const decision::FidelityComparison& comparison);

// The same for every layout against the first; or the first's noise, if it is alone.
void add_fidelity_blocks(Section& section, const SuiteView& suite);

}  // namespace relayout::report
