// Flags that several commands have alike.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/time.h"

namespace relayout::cli {

// -o, whose default is what `format` holds now.
inline void add_output_flag(CLI::App& command, std::string& format,
                            std::vector<std::string> choices) {
  command.add_option("-o,--output", format, "Format")
      ->check(CLI::IsMember(std::move(choices)))
      ->capture_default_str();
}

// Throws BadInput that names the flag.
inline Duration duration_of_flag(std::string_view flag, std::string_view text) {
  try {
    return parse_duration(text);
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", flag, error.what());
  }
}

}  // namespace relayout::cli
