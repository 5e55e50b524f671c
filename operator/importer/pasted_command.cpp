#include "importer/pasted_command.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/text.h"
#include "importer/pasted_variables.h"

namespace relayout::importer {
namespace {

using ShellWords = std::span<const ShellWord>;

std::vector<std::string> texts_of(ShellWords words) {
  std::vector<std::string> texts;
  for (const ShellWord& word : words) texts.push_back(word.text);
  return texts;
}

// Of `docker run`. All its other options take a value.
bool is_docker_switch(std::string_view option) {
  static const std::set<std::string_view> kSwitches = {
      "--detach",           "--init",       "--interactive", "--no-healthcheck",
      "--oom-kill-disable", "--privileged", "--publish-all", "--quiet",
      "--read-only",        "--replace",    "--rm",          "--tty"};
  return kSwitches.contains(option) || option.find_first_not_of("ditPq", 1) == option.npos;
}

// "vllm/vllm-openai" holds the name of the program that it runs.
const engines::Engine* engine_in_image(std::string_view image) {
  const std::string name = to_lower(image);
  for (const engines::Engine* engine : engines::all_engines()) {
    const std::string_view makers = engine->image.substr(0, engine->image.rfind(':'));
    if (name.find(to_lower(engine->name)) != name.npos || name.starts_with(makers)) return engine;
  }
  return nullptr;
}

class Finder {
 public:
  explicit Finder(const engines::Engine* assumed) : assumed_(assumed) {}

  // `outer` holds what the commands around this text pass down.
  void search(std::string_view text, PastedCommand outer, int depth) {
    // Each may expand to many more, so a limit on depth is not enough.
    if (++scripts_ > kMaxScripts) {
      throw BadInput("this runs more than {} scripts; paste only the engine's command",
                     kMaxScripts);
    }
    Exports exports;
    for (const ShellCommand& command : split_shell(text)) {
      if (key_source.empty()) key_source = key_variable_in(command);
      for (const UnreadFile& file : unread_files_in(command, exports.exports_all())) {
        (file.holds_variables ? variable_files : sourced_scripts).insert(file.name);
      }
      if (!exports.take(command, outer.env)) search_command(command, outer, depth);
      if (outer.env.size() > kMaxVariables) {
        throw BadInput("this exports more than {} variables", kMaxVariables);
      }
    }
  }

  std::optional<PastedCommand> found;
  std::string key_source;
  std::set<std::string> variable_files;
  std::set<std::string> sourced_scripts;

 private:
  static constexpr int kMaxDepth = 4;
  static constexpr int kMaxScripts = 64;
  static constexpr size_t kMaxVariables = 256;

  // Prompts and wrappers such as sudo and nohup are skipped on the way.
  void search_command(ShellWords words, PastedCommand pasted, int depth) {
    const std::vector<std::string> texts = texts_of(words);
    const auto take_args = [&](const engines::Engine* engine, size_t first) {
      if (found) throw BadInput("this starts several engines; import one command at a time");
      pasted.engine = engine;
      pasted.args.assign(words.begin() + first, words.end());
      found = std::move(pasted);
    };
    for (size_t at = 0; at < words.size(); ++at) {
      const std::span<const std::string> rest = std::span(texts).subspan(at);
      for (const engines::Engine* engine : engines::all_engines()) {
        const auto length = engines::command_length(*engine, rest);
        if (length) return take_args(engine, at + *length);
      }
      if (is_assignment(rest[0])) pasted.env.push_back(words[at]);
      if (depth == kMaxDepth || rest.size() < 2) continue;
      if ((rest[0] == "docker" || rest[0] == "podman" || rest[0] == "nerdctl") &&
          rest[1] == "run") {
        return search_container(words.subspan(at + 2), depth + 1);
      }
      if (rest[0].ends_with("sh") && rest.size() > 2 && rest[1].starts_with('-') &&
          rest[1].ends_with('c')) {
        return search(rest[2], std::move(pasted), depth + 1);
      }
    }
    // An image's entry point takes the flags, and vLLM's the model before them.
    const engines::Engine* engine = pasted.engine ? pasted.engine : assumed_;
    if (engine && (!pasted.image.empty() || (!texts.empty() && texts[0].starts_with('-')))) {
      take_args(engine, !texts.empty() && texts[0] == "serve" ? 1 : 0);
    }
  }

  void search_container(ShellWords words, int depth) {
    PastedCommand pasted;
    ShellCommand command;
    std::vector<std::string> left_out;
    for (; !words.empty() && words[0].text.starts_with('-'); words = words.subspan(1)) {
      std::string option = words[0].text;
      ShellWord value = words[0];
      if (!option.starts_with("--") && option.size() > 2 && !is_docker_switch(option)) {
        value.text.erase(0, option[2] == '=' ? 3 : 2);
        option.resize(2);
      } else if (const size_t equals = option.find('='); equals != option.npos) {
        value.text.erase(0, equals + 1);
        option.resize(equals);
      } else if (!is_docker_switch(option) && words.size() > 1) {
        words = words.subspan(1);
        value = words[0];
      }
      if (option == "-e" || option == "--env") {
        pasted.env.push_back(is_assignment(value.text) ? value : ShellWord{value.text + "=", true});
      } else if (option == "--entrypoint") {
        if (!value.text.empty()) command = {value};
      } else if (left_out.size() < kMaxVariables && !std::ranges::count(left_out, option)) {
        left_out.push_back(option);
      }
    }
    if (words.empty()) return;
    if (!left_out.empty()) {
      pasted.notes.push_back(
          fmt::format("Dropped the container's {}: workers get their GPUs, port and /dev/shm from "
                      "relayout, and volumes from model.cache or podTemplate.",
                      join_words(left_out)));
    }
    pasted.image = words[0].text;
    pasted.engine = engine_in_image(pasted.image);
    command.insert(command.end(), words.begin() + 1, words.end());
    search_command(command, std::move(pasted), depth);
  }

  const engines::Engine* assumed_;
  int scripts_ = 0;
};

std::string known_commands() {
  std::vector<std::string> commands;
  for (const engines::Engine* engine : engines::all_engines()) {
    for (const auto& words : engine->commands) {
      commands.push_back(fmt::format("`{}`", fmt::join(words, " ")));
    }
  }
  return join_words(commands, "or");
}

}  // namespace

PastedCommand find_command(std::string_view text, const engines::Engine* assumed) {
  Finder finder(assumed);
  finder.search(text, {}, 0);
  // Root's prompt looks like a comment.
  if (const std::string_view start = trim(text); !finder.found && start.starts_with("# ")) {
    finder.search(start.substr(2), {}, 0);
  }
  if (!finder.found) {
    throw BadInput(
        "found no JSON profile, and no {} command; for bare flags or an image of your own, add "
        "--engine",
        known_commands());
  }
  PastedCommand pasted = *std::move(finder.found);
  pasted.key_source = finder.key_source;
  for (const std::string& file : finder.variable_files) {
    pasted.notes.push_back(fmt::format("{} was not read; put its variables in engine.env.", file));
    if (pasted.key_source.empty()) pasted.key_source = file;
  }
  for (const std::string& file : finder.sourced_scripts) {
    pasted.notes.push_back(
        fmt::format("{} was not read. If it exports variables, put them in engine.env; if one is "
                    "an API key, set gateway.apiKeySecret.",
                    file));
  }
  return pasted;
}

}  // namespace relayout::importer
