#include "importer/pasted_variables.h"

#include <algorithm>
#include <span>

#include "base/text.h"

namespace relayout::importer {
namespace {

std::string variable_name(const ShellWord& word) {
  return word.text.substr(0, word.text.find('='));
}

// "-a" has the option a, and so has "-euxa".
bool has_option(std::span<const ShellWord> words, char option) {
  return std::ranges::any_of(words, [&](const ShellWord& word) {
    return word.text.starts_with('-') && word.text.find(option) != std::string::npos;
  });
}

// The words after `export` or `declare -x`.
std::span<const ShellWord> exported_words(std::span<const ShellWord> words) {
  for (; !words.empty(); words = words.subspan(1)) {
    const std::string& verb = words[0].text;
    const bool declares = (verb == "declare" || verb == "typeset") && has_option(words, 'x');
    if (verb == "export" || declares) return words.subspan(1);
  }
  return {};
}

// Not the script that activates a virtual environment, or sets up a toolkit.
bool is_named_like_variables(std::string_view path) {
  const std::string name = to_lower(path.substr(path.rfind('/') + 1));
  return name == "env" || name == "env.sh" || name.starts_with(".env") || name.ends_with(".env") ||
         name.find("secret") != name.npos || name.find("key") != name.npos;
}

bool is_activation(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("activate");
}

// Elsewhere than at a command's start, a dot is a folder.
bool is_sourced(const ShellCommand& command, size_t at) {
  static const std::set<std::string_view> kOpeners = {"$", "{", "builtin", "do", "else", "then"};
  if (at == 0 || (command[at - 1].text != "source" && command[at - 1].text != ".")) return false;
  return at == 1 || command[at - 1].text == "source" || kOpeners.contains(command[at - 2].text) ||
         is_assignment(command[at - 2].text);
}

}  // namespace

bool Exports::take(const ShellCommand& command, std::vector<ShellWord>& env) {
  const auto words = std::span(command).subspan(command[0].text == "$" ? 1 : 0);
  if (!words.empty() && words[0].text == "set") {
    const auto has = [&](const char* text) {
      return std::ranges::count(words, text, &ShellWord::text) > 0;
    };
    if (has("+a") || has("+o")) {
      exports_all_ = exports_all_ && !has("+a") && !has("allexport");
    } else if (has_option(words, 'a') || has("allexport")) {
      exports_all_ = true;
    }
    return false;
  }
  const std::span<const ShellWord> exported = exported_words(words);
  const bool only_assigns =
      std::ranges::all_of(words, [](const ShellWord& word) { return is_assignment(word.text); });
  for (const ShellWord& word : only_assigns ? words : exported) {
    const std::string name = variable_name(word);
    if (!is_assignment(name + "=")) continue;
    if (is_assignment(word.text)) assigned_[name] = word;
    if (!only_assigns || exports_all_) exported_.insert(name);
    if (!exported_.contains(name)) continue;
    // Without a value here, it has that of the shell that the text was pasted from.
    env.push_back(assigned_.contains(name) ? assigned_[name] : ShellWord{name + "=", true});
  }
  return only_assigns || !exported.empty();
}

std::string key_variable_in(const ShellCommand& command) {
  if (command[0].text == "unset") return "";
  for (const ShellWord& word : command) {
    for (const char* name : {"VLLM_API_KEY", "LLAMA_API_KEY"}) {
      if (word.text.find(name) != std::string::npos) return name;
    }
  }
  return "";
}

std::vector<UnreadFile> unread_files_in(const ShellCommand& command, bool exports_all) {
  std::vector<UnreadFile> files;
  const auto add = [&](std::string_view file, bool holds_variables = true) {
    files.push_back({"The file " + ellipsize(file, 100), holds_variables});
  };
  for (size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at].text;
    const std::string before = at > 0 ? command[at - 1].text : "";
    if ((before == "source" || before == ".") && is_named_like_variables(word)) {
      add(word);
    } else if (is_sourced(command, at) && (exports_all || !is_activation(word))) {
      add(word, exports_all);
    }
    // As in `export $(cat .env | xargs)`.
    const bool is_spliced = (before == "export" || before == "env") && word.starts_with("$(");
    if (before == "--env-file") add(word);
    if (word.starts_with("--env-file=")) add(word.substr(word.find('=') + 1));
    if (is_spliced) add("in " + word);
  }
  return files;
}

}  // namespace relayout::importer
