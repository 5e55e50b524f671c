// From results to documents.
#pragma once

#include <string>

#include "report/document.h"
#include "report/study.h"
#include "results/comparison.h"

namespace relayout::report {

Document compose(const Study& study);
Document compose(const results::Comparison& comparison, const std::string& old_name,
                 const std::string& new_name);

// A run's tables, warnings and failures, as `relayout bench` prints them at its end.
std::string summarize_run(const results::Run& run, const Terminal& terminal = {});

// One row for each round. Text that a spreadsheet would run as a formula starts with a quote mark.
std::string render_csv(const Study& study);

}  // namespace relayout::report
