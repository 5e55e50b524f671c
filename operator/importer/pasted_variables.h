// How a pasted script gives variables to the commands that it runs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "importer/shell.h"

namespace relayout::importer {

// Follows one shell's assignments and exports, which may come in either order.
class Exports {
 public:
  // Whether the command does nothing else. Adds what it exports to `env`, as NAME=VALUE.
  bool take(const ShellCommand& command, std::vector<ShellWord>& env);

  bool exports_all() const { return exports_all_; }

 private:
  std::map<std::string, ShellWord> assigned_;
  std::set<std::string> exported_;
  bool exports_all_ = false;  // set -a
};

// An engine's variable for its API key, if the command has it in any shell's syntax; else empty.
std::string key_variable_in(const ShellCommand& command);

struct UnreadFile {
  std::string name;      // "The file .env"
  bool holds_variables;  // Otherwise it is a script, which may set some.
};

// The files that could give variables to later commands. `exports_all` is for `set -a`.
std::vector<UnreadFile> unread_files_in(const ShellCommand& command, bool exports_all);

}  // namespace relayout::importer
