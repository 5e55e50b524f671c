// What can be known of a shell's variables without running anything.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace relayout::importer {

inline constexpr size_t kMaxExports = 256;

struct ShellWord {
  std::string text;
  // It holds a $(command), a <placeholder> or a $VARIABLE that the text never set, left as written.
  bool unresolved = false;
  // It is unresolved because the text sets a variable only under a condition.
  bool conditional = false;

  bool operator==(const ShellWord&) const = default;
};

// Never empty, and without redirections.
using ShellCommand = std::vector<ShellWord>;

using Environment = std::map<std::string, ShellWord, std::less<>>;

// The length of the variable's name that `text` starts with.
size_t name_length(std::string_view text);

// Whether a word is NAME=VALUE.
bool is_assignment(std::string_view word);
// That, or NAME+=VALUE.
bool changes_variable(std::string_view word);
// Takes NAME=VALUE apart.
void set_variable(Environment& env, const ShellWord& assignment);

// Without a prompt before it, or a word like `then`.
std::span<const ShellWord> bare_command(std::span<const ShellWord> words);

// Whether the command only prepares the shell, so that it neither tests nor installs anything.
bool is_shell_setup(std::span<const ShellWord> words);

class ShellState {
 public:
  // Commands that may not run, or whose variables end with them.
  enum class Block { kBranch, kLoop, kForEach, kFunction, kBraces, kSubshell, kChain, kDocument };

  ShellState() = default;
  // `has_others` says that it also inherits variables whose names are not known.
  explicit ShellState(const Environment& inherited, bool has_others = false);

  // Follows a command's assignments, exports and keywords. Throws BadInput past kMaxExports.
  void follow(const ShellCommand& command);

  // Something that is not followed may have set it.
  void forget(const std::string& name);

  void open(Block block);
  // If that is the innermost. What was set inside is then no longer known.
  bool close(Block block);
  bool is_inside(Block block) const;

  // Null if the text never set it.
  const ShellWord* find(std::string_view name) const;
  // Whether an unread file may have set what the text has not.
  bool has_others() const { return has_others_; }
  bool exports_all() const { return exports_all_; }
  Environment environment() const;

 private:
  struct Scope {
    Block block;
    std::set<std::string> changed;
  };

  void follow_keywords(const ShellCommand& command);
  void follow_options(std::span<const ShellWord> words);
  void follow_word(const ShellWord& word, bool exports);
  void withdraw(const std::string& name, bool keeps_value);
  void assign(const std::string& name, ShellWord value);
  void note_change(const std::string& name);

  Environment values_;
  std::set<std::string> exported_;
  std::set<std::string> set_by_functions_;
  std::vector<Scope> scopes_;
  bool exports_all_ = false;  // set -a
  bool has_others_ = false;
};

}  // namespace relayout::importer
