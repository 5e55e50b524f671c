// Whether what a ConfigMap holds is the result of its step. A Job may write anything there.
#pragma once

#include <optional>
#include <string>

#include "sweep/observed.h"

namespace relayout::sweep {

// For Step::subject.
std::string subject_of(const results::Provenance& provenance);

// What the step has saved, whole or in part. Null if that is nothing, or is refused.
const results::Run* result_of(const Observed& seen, const Step& step);

// A sentence, if what it has saved is damaged, oversized or of something else.
std::optional<std::string> refusal_of_result(const Observed& seen, const Step& step);

}  // namespace relayout::sweep
