#include "importer/pasted_command.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/text.h"
#include "importer/pasted_variables.h"
#include "importer/words.h"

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

// The words up to the options of `run`, as in `docker --context NAME container run`; or else 0.
size_t docker_run_length(std::span<const std::string> words) {
  if (!is_one_of(last_part(words[0]), {"docker", "podman", "nerdctl"})) return 0;
  for (size_t at = 1; at < words.size(); ++at) {
    if (is_one_of(words[at], {"run", "create"})) return at + 1;
    const bool is_value = words[at - 1].starts_with('-') && !mentions(words[at - 1], {"="});
    if (!words[at].starts_with('-') && words[at] != "container" && !is_value) break;
  }
  return 0;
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

// Whether an engine that starts later may depend on this command. Workers need no Ray.
bool may_prepare(ShellWords words) {
  return !is_one_of(words[0].text, {"[", "[[", "test", "fi", "done", "}", "date", "df", "hostname",
                                    "ls", "nvidia-smi", "printenv", "pwd"}) &&
         !starts_ray(fmt::to_string(fmt::join(texts_of(words), " ")));
}

// For a message: the program, and a verb such as "install". Anything more may hold a password.
std::string start_of(ShellWords words) {
  const std::string& program = words[0].text;
  std::string text = program.substr(0, program.find_first_of("= "));
  if (words.size() > 1 && is_one_of(words[1].text, {"install", "pip", "download", "clone"})) {
    text += " " + words[1].text;
  }
  return ellipsize(text, 100);
}

BadInput runs_before_the_engine(std::string_view program) {
  return BadInput(
      "the container runs `{}` before the engine, and a worker would not; build "
      "that into an image, and import the engine's command with --image",
      program);
}

// Of the words that start an engine in a container. These few change nothing that it needs.
void refuse_wrappers(ShellWords words) {
  for (words = bare_command(words); !words.empty(); words = words.subspan(1)) {
    const std::string& text = words[0].text;
    if (text == "-u" && words.size() > 1) {
      words = words.subspan(1);
    } else if (!is_assignment(text) && !text.starts_with('-') &&
               !is_one_of(last_part(text), {"dumb-init", "env", "exec", "nohup", "time", "tini"})) {
      throw runs_before_the_engine(start_of(words));
    }
  }
}

// Whether a shell's own command may leave a file, a folder, a limit or a PATH to the engine.
bool may_set_the_scene(ShellWords words) {
  return !words.empty() && is_one_of(words[0].text, {".", "cd", "conda", "echo", "mkdir", "printf",
                                                     "source", "ulimit", "umask"});
}

class Finder {
 public:
  explicit Finder(const engines::Engine* assumed) : assumed_(assumed) {}

  // `outer` holds what the commands around this text pass down.
  void search(std::string_view text, const PastedCommand& outer, int depth) {
    // Each may expand to many more, so a limit on depth is not enough.
    if (++scripts_ > kMaxScripts) {
      throw BadInput("this runs more than {} scripts; paste only the engine's command",
                     kMaxScripts);
    }
    std::string preparation;
    std::set<std::string> setup;
    const auto visit = [&](const ShellCommand& command, const ShellState& state) {
      if (key_source_.empty()) key_source_ = key_variable_in(command);
      for (const UnreadFile& file : unread_files_in(command, state.exports_all())) {
        (file.holds_variables ? variable_files_ : sourced_scripts_).insert(file.name);
      }
      if (!outer.image.empty() && may_set_the_scene(bare_command(command))) {
        setup.insert("`" + bare_command(command)[0].text + "`");
      }
      if (is_shell_setup(command)) return;
      PastedCommand pasted = outer;
      pasted.env = state.environment();
      pasted.has_unread_variables = state.has_others();
      const size_t before = found_.size();
      if (!search_command(command, pasted, depth) && outer.image.empty() && assumed_ &&
          command[0].text.starts_with('-')) {
        take(assumed_, command, std::move(pasted));
      }
      if (found_.size() > before && !setup.empty()) {
        found_.back().notes.push_back(fmt::format(
            "Workers start the engine without the container's {}. If it needs the files, folder, "
            "limits or PATH that they leave, put those in the image or podTemplate.",
            join_words(std::vector<std::string>(setup.begin(), setup.end()))));
      }
      if (found_.size() > before) return check_start(state, outer, preparation);
      if (preparation.empty() && may_prepare(bare_command(command))) {
        preparation = start_of(bare_command(command));
      }
    };
    walk_shell(text, ShellState(outer.env, outer.has_unread_variables), visit);
  }

  void search_container(ShellWords words, bool replaces_entry_point, PastedCommand pasted,
                        int depth) {
    const engines::Engine* named = engine_in_image(pasted.image);
    const size_t before = found_.size();
    const bool is_idle = replaces_entry_point || words.empty() ||
                         is_one_of(last_part(words[0].text), {"bash", "sh", "sleep", "tail"});
    // An image's entry point takes the flags, and vLLM's the model before them.
    if (!search_command(words, pasted, depth) && !is_idle && (named || assumed_)) {
      take(named ? named : assumed_, words.subspan(words[0].text == "serve" ? 1 : 0), pasted);
    }
    if (named && found_.size() == before) idle_image = pasted.image;
  }

  bool has_found() const { return !found_.empty(); }

  std::vector<PastedCommand> finish() {
    for (PastedCommand& pasted : found_) {
      if (pasted.key_source.empty()) pasted.key_source = key_source_;
      for (const std::string& file : variable_files_) {
        pasted.notes.push_back(
            fmt::format("{} was not read; put its variables in engine.env.", file));
        if (pasted.key_source.empty()) pasted.key_source = file;
      }
      for (const std::string& file : sourced_scripts_) {
        pasted.notes.push_back(
            fmt::format("{} was not read. If it exports variables, put them in engine.env; if one "
                        "is an API key, set gateway.apiKeySecret.",
                        file));
      }
    }
    return std::move(found_);
  }

  std::string idle_image;  // an engine's, whose container was started without the engine

 private:
  static constexpr int kMaxDepth = 4;
  static constexpr int kMaxScripts = 64;
  static constexpr size_t kMaxCommands = 64;

  void take(const engines::Engine* engine, ShellWords args, PastedCommand pasted) {
    if (found_.size() == kMaxCommands) {
      throw BadInput("this starts more than {} engines; import one command at a time",
                     kMaxCommands);
    }
    pasted.engine = engine;
    pasted.args.assign(args.begin(), args.end());
    found_.push_back(std::move(pasted));
  }

  // `preparation` is what the script ran before the engine.
  void check_start(const ShellState& state, const PastedCommand& outer,
                   const std::string& preparation) {
    const bool loops = state.is_inside(ShellState::Block::kForEach);
    if (loops || state.is_inside(ShellState::Block::kFunction)) {
      throw BadInput(
          "this starts the engine in a {}, which import does not follow; paste the "
          "command with its values written out",
          loops ? "`for` loop" : "function");
    }
    if (preparation.empty()) return;
    if (!outer.image.empty()) throw runs_before_the_engine(preparation);
    found_.back().notes.push_back(fmt::format(
        "Workers run only the engine, without `{}` or any other command before it.", preparation));
  }

  // Outside a container, prompts and wrappers such as sudo are skipped on the way. False if the
  // command is no engine, container or script.
  bool search_command(ShellWords words, PastedCommand pasted, int depth) {
    const std::vector<std::string> texts = texts_of(words);
    const bool in_container = !pasted.image.empty();
    for (size_t at = 0; at < words.size(); ++at) {
      const std::span<const std::string> rest = std::span(texts).subspan(at);
      for (const engines::Engine* engine : engines::all_engines()) {
        if (const auto length = engines::command_length(*engine, rest)) {
          if (in_container) refuse_wrappers(words.first(at));
          if (in_container && mentions(rest[0], {"/"})) {
            pasted.notes.push_back(fmt::format(
                "Workers start the engine from the image's PATH, not as {}. If that is another "
                "installation, set engine.command.",
                ellipsize(rest[0], 100)));
          }
          take(engine, words.subspan(at + *length), std::move(pasted));
          return true;
        }
      }
      if (is_assignment(rest[0])) set_variable(pasted.env, words[at]);
      if (depth == kMaxDepth || rest.size() < 2) continue;
      if (rest[0] == "-u" && std::count(texts.begin(), texts.begin() + at, "env") > 0) {
        pasted.env.erase(rest[1]);
      }
      if (const size_t length = docker_run_length(rest)) {
        search_docker_run(words.subspan(at + length), pasted.env, depth + 1);
        return true;
      }
      if (const auto script = script_in(rest)) {
        const size_t before = found_.size();
        search(*script, pasted, depth + 1);
        if (in_container && found_.size() > before) {
          refuse_wrappers(words.first(rest[0].ends_with(".sh") ? at + 1 : at));
        }
        return true;
      }
    }
    return false;
  }

  // As in `bash -lc SCRIPT` and `sh -e -c -- SCRIPT`.
  static std::optional<std::string_view> script_in(std::span<const std::string> words) {
    if (!words[0].ends_with("sh")) return std::nullopt;
    bool has_script = false;
    for (const std::string& word : words.subspan(1)) {
      if (!word.starts_with('-') && word != "pipefail") {
        return has_script ? std::optional<std::string_view>(word) : std::nullopt;
      }
      has_script |= !word.starts_with("--") && mentions(word, {"c"});
    }
    return std::nullopt;
  }

  void search_docker_run(ShellWords words, const Environment& exported, int depth) {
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
        if (is_assignment(value.text)) {
          set_variable(pasted.env, value);
        } else {
          const auto known = exported.find(value.text);
          pasted.env[value.text] = known != exported.end() ? known->second : ShellWord{"", true};
        }
      } else if (option == "--entrypoint") {
        if (!value.text.empty()) command = {value};
      } else if (left_out.size() < kMaxExports && !std::ranges::count(left_out, option)) {
        left_out.push_back(option);
      }
      if (option == "--device") pasted.devices.push_back(value.text);
      pasted.has_unread_variables |= option == "--env-file";
    }
    if (words.empty()) return;
    if (!left_out.empty()) {
      pasted.notes.push_back(
          fmt::format("Dropped the container's {}: workers get their GPUs, port and /dev/shm from "
                      "relayout, and volumes from model.cache or podTemplate.",
                      join_words(left_out)));
    }
    pasted.image = words[0].text;
    const bool replaces_entry_point = !command.empty();
    command.insert(command.end(), words.begin() + 1, words.end());
    search_container(command, replaces_entry_point, std::move(pasted), depth);
  }

  const engines::Engine* assumed_;
  int scripts_ = 0;
  std::vector<PastedCommand> found_;
  std::string key_source_;
  std::set<std::string> variable_files_;
  std::set<std::string> sourced_scripts_;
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

std::vector<PastedCommand> find_commands(std::string_view text, const engines::Engine* assumed) {
  Finder finder(assumed);
  finder.search(text, {}, 0);
  // Root's prompt looks like a comment.
  if (const std::string_view start = trim(text); !finder.has_found() && start.starts_with("# ")) {
    finder.search(start.substr(2), {}, 0);
  }
  if (!finder.idle_image.empty()) {
    throw BadInput(
        "this starts a container of {} without an engine's command; put the command "
        "after the image, or paste it alone and add --image",
        ellipsize(finder.idle_image, 100));
  }
  if (!finder.has_found()) {
    throw BadInput(
        "found no workload, no JSON profile, and no {} command; for bare flags or an image of "
        "your own, add --engine",
        known_commands());
  }
  return finder.finish();
}

std::vector<PastedCommand> find_in_container(const ShellCommand& words, bool replaces_entry_point,
                                             PastedCommand outer, const engines::Engine* assumed) {
  Finder finder(assumed);
  finder.search_container(words, replaces_entry_point, std::move(outer), 0);
  return finder.finish();
}

bool starts_ray(std::string_view text) {
  return mentions(text, {"ray start", "multi-node-serving.sh", "run_cluster.sh"});
}

}  // namespace relayout::importer
