#include "importer/pasted_variables.h"

#include <set>

#include "base/text.h"

namespace relayout::importer {
namespace {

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
