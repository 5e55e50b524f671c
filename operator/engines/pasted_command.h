// Finds an engine's command in pasted text, whatever is wrapped around it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/engine.h"
#include "engines/shell.h"

namespace relayout::engines {

struct PastedCommand {
  const Engine* engine = nullptr;
  std::string image;           // from `docker run`
  std::vector<ShellWord> env;  // NAME=VALUE
  std::vector<ShellWord> args;
  std::vector<std::string> notes;
};

// `assumed`, if not null, is the engine for bare flags and for an image that names none. Throws
// BadInput unless there is exactly one command.
PastedCommand find_command(std::string_view text, const Engine* assumed);

}  // namespace relayout::engines
