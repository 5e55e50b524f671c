// The load of the chat suite, which the capacity suite tries at several sizes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/suites/suites.h"

namespace relayout::bench {

// Measures that many users under the case name "users=N". `plan` joins the suite's own settings in
// the fingerprint.
using ChatLoad = std::function<Measured&(int users, Json plan, Rig&, Salt)>;

// It ignores `suite.users`.
ChatLoad chat_load(const api::ChatSuite& suite, PromptSources& sources);

// That the warm-up or the window was too short for the round's answers.
void warn_of_short_window(const api::ChatSuite& suite, Measured& measured);

}  // namespace relayout::bench
