// The ways in which a pasted script may give a server variables that cannot be read from it.
#pragma once

#include <string>
#include <vector>

#include "importer/shell_state.h"

namespace relayout::importer {

// An engine's variable for its API key, if the command has it in any shell's syntax; else empty.
std::string key_variable_in(const ShellCommand& command);

struct UnreadFile {
  std::string name;      // "The file .env"
  bool holds_variables;  // Otherwise it is a script, which may set some.
};

// The files that could give variables to later commands. `exports_all` is for `set -a`.
std::vector<UnreadFile> unread_files_in(const ShellCommand& command, bool exports_all);

}  // namespace relayout::importer
