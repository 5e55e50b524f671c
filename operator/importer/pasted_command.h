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
  std::string image;  // if it runs in a container
  Environment env;
  std::vector<ShellWord> args;
  std::vector<std::string> notes;
  // What may give the server a key that `env` does not show: "VLLM_API_KEY", "The file .env".
  std::string key_source;
  bool has_unread_variables = false;
  std::vector<std::string> devices;  // of `docker run --device`
};

// At least one, or it throws BadInput. `assumed`, if not null, is the engine for bare flags and for
// an image that names none.
std::vector<PastedCommand> find_commands(std::string_view text, const engines::Engine* assumed);

// The same for a container, whose image and variables are in `outer`; but it may start no engine.
// `words` follow the image's entry point, unless they replace it.
std::vector<PastedCommand> find_in_container(const ShellCommand& words, bool replaces_entry_point,
                                             PastedCommand outer, const engines::Engine* assumed);

// Whether the text makes a node part of a Ray cluster.
bool starts_ray(std::string_view text);

}  // namespace relayout::importer
