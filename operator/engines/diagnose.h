// Finds out from the end of a worker's log why it stopped. A heuristic: it explains a failure, and
// never decides whether there was one.
#pragma once

#include <string>
#include <string_view>

#include "api/reason.h"

namespace relayout::engines {

struct Diagnosis {
  api::Reason cause = api::Reason::kCrashed;  // unless the log says more
  // The telling line, or failing that the last one: redacted, printable, at most 400 bytes. Empty
  // for an empty log.
  std::string line;
  bool is_fatal = false;   // the line is from the traceback or the death that ended the engine
  bool lost_peer = false;  // it ended because a rank in another process had

  // The engine's parser named this flag as it gave up.
  bool rejects(std::string_view flag) const;
};

Diagnosis diagnose(std::string_view log);

// Completes "the worker ...": "ran out of memory".
std::string_view describe(api::Reason cause);

}  // namespace relayout::engines
