// Finds an engine's command in pasted text, whatever is wrapped around it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/engine.h"
#include "importer/shell.h"

namespace relayout::importer {

struct PastedCommand {
  const engines::Engine* engine = nullptr;
  std::string image;           // from `docker run`
  std::vector<ShellWord> env;  // NAME=VALUE
  std::vector<ShellWord> args;
  std::vector<std::string> notes;
  // What may give the server a key that `env` does not show: "VLLM_API_KEY", "The file .env".
  std::string key_source;
};

// `assumed`, if not null, is the engine for bare flags and for an image that names none. Throws
// BadInput unless there is exactly one command.
PastedCommand find_command(std::string_view text, const engines::Engine* assumed);

}  // namespace relayout::importer
