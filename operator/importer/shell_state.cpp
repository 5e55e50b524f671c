#include "importer/shell_state.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "importer/pasted_variables.h"
#include "importer/words.h"

namespace relayout::importer {
namespace {

// "-a" has the option a, and so has "-euxa".
bool has_option(std::span<const ShellWord> words, char option) {
  return std::ranges::any_of(words, [&](const ShellWord& word) {
    return word.text.starts_with('-') && word.text.find(option) != std::string::npos;
  });
}

// As in "$ ls" or "(venv) me@box:~$ ls".
std::span<const ShellWord> without_prompt(std::span<const ShellWord> words) {
  for (size_t at = 0; at < std::min<size_t>(words.size(), 2); ++at) {
    const std::string& text = words[at].text;
    const bool names_user = text.find('@') != text.npos && !is_assignment(text);
    if (text == "$" || (names_user && (text.ends_with('$') || text.ends_with('#')))) {
      return words.subspan(at + 1);
    }
  }
  return words;
}

bool is_leading_keyword(std::string_view word) {
  return is_one_of(word, {"if", "then", "elif", "else", "while", "until", "do", "{", "builtin"});
}

ShellWord unknown_value(const std::string& name, bool conditional) {
  return {"$" + name, true, conditional};
}

// A word is asked again as it grows, so this must not take longer for a long one.
std::string_view after_name(std::string_view word) {
  constexpr size_t kLongestName = 256;
  const size_t length = name_length(word.substr(0, kLongestName));
  return length > 0 ? word.substr(length) : "";
}

bool only_assigns(std::span<const ShellWord> words) {
  return std::ranges::all_of(words, changes_variable, &ShellWord::text);
}

}  // namespace

size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0]))) return 0;
  const auto in_name = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  return std::ranges::find_if_not(text, in_name) - text.begin();
}

bool is_assignment(std::string_view word) { return after_name(word).starts_with('='); }

bool changes_variable(std::string_view word) {
  return is_assignment(word) || after_name(word).starts_with("+=");
}

void set_variable(Environment& env, const ShellWord& assignment) {
  const size_t equals = assignment.text.find('=');
  env[assignment.text.substr(0, equals)] = {assignment.text.substr(equals + 1),
                                            assignment.unresolved, assignment.conditional};
}

std::span<const ShellWord> bare_command(std::span<const ShellWord> words) {
  words = without_prompt(words);
  while (!words.empty() && is_leading_keyword(words[0].text)) words = words.subspan(1);
  return words;
}

bool is_shell_setup(std::span<const ShellWord> words) {
  words = bare_command(words);
  return only_assigns(words) ||
         is_one_of(words[0].text,
                   {".",     ":",       "cd",       "conda", "declare", "echo",   "export",
                    "mkdir", "printf",  "readonly", "set",   "sleep",   "source", "trap",
                    "true",  "typeset", "ulimit",   "umask", "unset",   "wait"});
}

ShellState::ShellState(const Environment& inherited, bool has_others)
    : values_(inherited), has_others_(has_others) {
  for (const auto& variable : inherited) exported_.insert(variable.first);
}

void ShellState::follow(const ShellCommand& command) {
  follow_keywords(command);
  has_others_ |= !unread_files_in(command, exports_all_).empty();
  const std::span<const ShellWord> words = bare_command(command);
  if (only_assigns(words)) {
    for (const ShellWord& word : words) follow_word(word, /*exports=*/false);
    return;
  }
  const std::string& verb = words[0].text;
  if (verb == "set") return follow_options(words);
  if (verb == "printf" && words.size() > 2 && words[1].text.starts_with("-v")) {
    const std::string target = words[1].text == "-v" ? words[2].text : words[1].text.substr(2);
    return forget(target.substr(0, name_length(target)));
  }
  const bool withdraws = verb == "unset" || (verb == "export" && has_option(words, 'n'));
  const bool exports = verb == "export" || has_option(words, 'x');
  for (const ShellWord& word : words.subspan(1)) {
    const std::string name = word.text.substr(0, name_length(word.text));
    if (name.empty() || (name != word.text && !changes_variable(word.text))) continue;
    if (withdraws) {
      withdraw(name, /*keeps_value=*/verb != "unset");
    } else if (is_one_of(verb, {"export", "declare", "typeset", "readonly", "local"})) {
      follow_word(word, exports);
    } else if (is_one_of(verb, {"read", "eval", "let", "getopts", "mapfile", "readarray"}) ||
               (verb == "for" && &word == &words[1])) {
      forget(name);
    }
  }
}

void ShellState::forget(const std::string& name) {
  if (!name.empty()) follow_word({name + "=$" + name, true}, /*exports=*/false);
}

void ShellState::follow_keywords(const ShellCommand& command) {
  for (const ShellWord& word : without_prompt(command)) {
    const std::string& text = word.text;
    if (is_one_of(text, {"elif", "else", "fi", "esac"})) close(Block::kBranch);
    if (is_one_of(text, {"if", "elif", "else", "case"})) open(Block::kBranch);
    if (is_one_of(text, {"while", "until"})) open(Block::kLoop);
    if (text == "for") open(Block::kForEach);
    if (text == "done" && !close(Block::kLoop)) close(Block::kForEach);
    if (text == "{") open(Block::kBraces);
    if (text == "}" && close(Block::kBraces)) close(Block::kFunction);
    if (text == "function") {
      open(Block::kFunction);
      if (std::ranges::count(command, "{", &ShellWord::text) > 0) open(Block::kBraces);
    }
    if (!is_leading_keyword(text)) break;
  }
}

void ShellState::follow_options(std::span<const ShellWord> words) {
  const auto has = [&](const char* text) {
    return std::ranges::count(words, text, &ShellWord::text) > 0;
  };
  if (has("+a") || has("+o")) {
    exports_all_ = exports_all_ && !has("+a") && !has("allexport");
  } else if (has_option(words, 'a') || has("allexport")) {
    exports_all_ = true;
  }
}

void ShellState::follow_word(const ShellWord& word, bool exports) {
  const std::string name = word.text.substr(0, name_length(word.text));
  if (exports && exported_.insert(name).second) note_change(name);
  if (name.size() < word.text.size()) {
    ShellWord value = word;
    value.text.erase(0, word.text.find('=') + 1);
    if (const ShellWord* old = find(name); old && word.text[name.size()] == '+') {
      value = {old->text + value.text, old->unresolved || value.unresolved,
               old->conditional || value.conditional};
    }
    assign(name, std::move(value));
  }
  if (exported_.size() > kMaxExports) {
    throw BadInput("this exports more than {} variables", kMaxExports);
  }
}

void ShellState::withdraw(const std::string& name, bool keeps_value) {
  // Where this may not run, the engine may still get the variable.
  if (!scopes_.empty() && exported_.contains(name)) {
    return assign(name, unknown_value(name, /*conditional=*/true));
  }
  if (!keeps_value) assign(name, {});
  exported_.erase(name);
}

void ShellState::assign(const std::string& name, ShellWord value) {
  // The function may be called at any later time.
  const bool is_sure = !set_by_functions_.contains(name);
  values_[name] = is_sure ? std::move(value) : unknown_value(name, /*conditional=*/true);
  if (exports_all_) exported_.insert(name);
  note_change(name);
}

void ShellState::note_change(const std::string& name) {
  if (!scopes_.empty()) scopes_.back().changed.insert(name);
}

void ShellState::open(Block block) { scopes_.push_back({block, {}}); }

bool ShellState::close(Block block) {
  if (scopes_.empty() || scopes_.back().block != block) return false;
  const std::set<std::string> changed = std::move(scopes_.back().changed);
  scopes_.pop_back();
  for (const std::string& name : changed) {
    if (block != Block::kBraces) values_[name] = unknown_value(name, /*conditional=*/true);
    if (block == Block::kFunction) set_by_functions_.insert(name);
    note_change(name);
  }
  return true;
}

bool ShellState::is_inside(Block block) const {
  return std::ranges::count(scopes_, block, &Scope::block) > 0;
}

const ShellWord* ShellState::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

Environment ShellState::environment() const {
  Environment env;
  for (const std::string& name : exported_) {
    const ShellWord* value = find(name);
    // Without a value here, it has that of the shell that the text was pasted from.
    env[name] = value ? *value : unknown_value(name, /*conditional=*/false);
  }
  return env;
}

}  // namespace relayout::importer
