// Splits text that someone pasted from a terminal, a script or a web page into commands and words.
// It runs nothing and reads no environment. It is more forgiving than a shell: it skips prompts and
// code fences, straightens curly quotes, and joins a line of flags to the one before it.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "importer/shell_state.h"

namespace relayout::importer {

inline constexpr size_t kMaxShellBytes = size_t{1} << 20;
inline constexpr size_t kMaxShellWords = 4096;

// Gets each command, and the state that it would run in.
using ShellVisitor = std::function<void(const ShellCommand&, const ShellState&)>;

// Throws BadInput for an open quote or an array, and past the limits above once variables are
// expanded.
void walk_shell(std::string_view text, ShellState state, const ShellVisitor& visit);
std::vector<ShellCommand> split_shell(std::string_view text);

}  // namespace relayout::importer
