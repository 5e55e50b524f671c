// Splits text that someone pasted from a terminal, a script or a web page into commands and words.
// It runs nothing and reads no environment. It is more forgiving than a shell: it skips prompts and
// code fences, straightens curly quotes, and joins a line of flags to the one before it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace relayout::importer {

inline constexpr size_t kMaxShellBytes = size_t{1} << 20;
inline constexpr size_t kMaxShellWords = 4096;

struct ShellWord {
  std::string text;
  // It holds a $(command), a <placeholder> or a $VARIABLE that the text never set, left as written.
  bool unresolved = false;

  bool operator==(const ShellWord&) const = default;
};

// Never empty, and without redirections.
using ShellCommand = std::vector<ShellWord>;

// Throws BadInput for an open quote, and past the limits above once variables are expanded.
std::vector<ShellCommand> split_shell(std::string_view text);

// Whether a word is NAME=VALUE.
bool is_assignment(std::string_view word);

}  // namespace relayout::importer
