#pragma once

#include "base/redact.h"
#include "report/study.h"

namespace relayout::report {

// Fit to send on, whatever the record, the results or a saved report had in them.
Study redacted(Study study, const Secrets& known = {});

// The same for one result.
results::Run redacted(results::Run run, const Secrets& known = {});

}  // namespace relayout::report
