// How a pasted script gives variables to the commands that it runs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engines/shell.h"

namespace relayout::engines {

// Follows one shell's assignments and exports, which may come in either order.
class Exports {
 public:
  // Whether the command does nothing else. Adds what it exports to `env`, as NAME=VALUE.
  bool take(const ShellCommand& command, std::vector<ShellWord>& env);

 private:
  std::map<std::string, ShellWord> assigned_;
  std::set<std::string> exported_;
  bool exports_all_ = false;  // set -a
};

// An engine's variable for its API key, if the command has it in any shell's syntax; else empty.
std::string key_variable_in(const ShellCommand& command);

// The files of variables that the command reads, each as "The file .env".
std::vector<std::string> variable_files_in(const ShellCommand& command);

}  // namespace relayout::engines
