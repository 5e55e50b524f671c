// From results to documents.
#pragma once

#include <string>

#include "decision/comparison.h"
#include "render/document.h"
#include "report/study.h"

namespace relayout::report {

render::Document compose(const Study& study);
// The verdict, the caveats and the summary. Result files have none, and keep their first section.
render::Document abridged(render::Document document);
render::Document compose(const decision::Comparison& comparison, const std::string& old_name,
                         const std::string& new_name);

// A run's tables, warnings and failures, as `relayout bench` prints them at its end.
std::string summarize_run(const results::Run& run, const render::Terminal& terminal = {});

// One row for each round. Text that a spreadsheet would run as a formula starts with a quote mark.
std::string render_csv(const Study& study);

}  // namespace relayout::report
