#include "cli/run.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "base/error.h"
#include "base/redact.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "render/table.h"

namespace relayout::cli {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;

void add_commands(CLI::App& app) {
  add_import_command(app);
  add_plan_command(app);
  add_render_command(app);
  add_status_command(app);
  add_report_command(app);
  add_export_command(app);
  add_steering_commands(app);
  add_bench_command(app);
  add_compare_command(app);
  add_gateway_command(app);
  add_operator_command(app);
  add_sim_command(app);
  add_completion_command(app);
}

void describe_program(CLI::App& app) {
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", fmt::format("relayout {}", version()));
  add_commands(app);
  // After the commands, which would inherit it.
  app.footer(fmt::format(R"(
Example:
  {0} plan -f layout.yaml
  kubectl apply -f layout.yaml
  {0} status chat --watch

Commands that use a cluster take -n, --context and --kubeconfig, as kubectl does.
Exit status: 0 done, 1 ran and failed, 2 bad input.)",
                         app.get_name()));
}

// How many words the cluster flag that starts at `word` takes up; none if it is something else.
int cluster_flag_length(std::string_view word) {
  for (const std::string_view flag : {"-n", "--namespace", "--context", "--kubeconfig"}) {
    if (word == flag) return 2;
    if (word.starts_with(flag) && (flag == "-n" || word[flag.size()] == '=')) return 1;
  }
  return 0;
}

// "-n prod status chat" becomes "status -n prod chat", so that only commands declare the flags.
void move_command_first(std::vector<std::string>& words) {
  auto command = words.begin();
  while (command != words.end()) {
    const int length = cluster_flag_length(*command);
    if (length == 0) break;
    command += std::min<ptrdiff_t>(length, words.end() - command);
  }
  if (command == words.end()) {
    words.clear();
  } else {
    std::rotate(words.begin(), command, command + 1);
  }
}

// CLI11 would read "-o=json" as the format "=json", and kubectl does not.
void drop_equals_of_short_flags(std::vector<std::string>& words) {
  for (std::string& word : words) {
    for (const std::string_view flag : {"-f=", "-n=", "-o="}) {
      if (word.starts_with(flag) && word != flag) word.erase(2, 1);
    }
  }
}

void check_command_name(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  const std::string hint = did_you_mean(word, names);
  throw BadInput("\"{}\" is not a command{}", word,
                 hint.empty() ? fmt::format("; `{} --help` lists them", app.get_name()) : hint);
}

// A message may quote a server, whose text must not drive the terminal.
int fail_with(int status, std::string_view message) {
  std::cout.flush();
  std::cerr << "error: ";
  for (const std::string_view line : split(trim(message), '\n')) {
    std::cerr << render::printable(line) << '\n';
  }
  return status;
}

int fail_to_parse(CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen.front();
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  std::string message = error.what();
  const CLI::Option* file = command.get_option_no_throw("--filename");
  const std::vector<std::string> extra = command.remaining();
  if (file && file->get_required() && file->empty() && extra.size() == 1 &&
      !extra.front().starts_with('-')) {
    message = fmt::format("the manifest follows a flag: write -f {}", extra.front());
  }
  // An unknown flag is the likelier cause, when a required one is also missing.
  for (const std::string& word : extra) {
    if (!word.starts_with("--") || word == "--" || command.get_prefix_command()) continue;
    const std::string flag = word.substr(0, word.find('='));
    message = fmt::format("{} is not a flag of this command{}", flag, did_you_mean(flag, flags));
    break;
  }
  return fail_with(kExitBadInput, fmt::format("{}\nSee `{}{} --help`.", message, app.get_name(),
                                              chosen.empty() ? "" : " " + command.get_name()));
}

int parse_and_run(CLI::App& app, std::vector<std::string> words) {
  try {
    drop_equals_of_short_flags(words);
    move_command_first(words);
    if (words.empty()) {
      std::cerr << app.help();
      return kExitBadInput;
    }
    if (words.front() == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    if (words.front() == "version") words.front() = "--version";
    check_command_name(app, words.front());
    std::ranges::reverse(words);
    app.parse(words);
    return 0;
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail_to_parse(app, error);
  } catch (const BadInput& error) {
    return fail_with(kExitBadInput, redact(error.what()));
  } catch (const std::exception& error) {
    return fail_with(kExitFailed, redact(error.what()));
  }
}

// A line of the log may quote the API server or an engine, and so the spec.
class RedactedMessage : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& line, const std::tm&,
              spdlog::memory_buf_t& out) override {
    const std::string safe = redact({line.payload.data(), line.payload.size()});
    out.append(safe.data(), safe.data() + safe.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<RedactedMessage>();
  }
};

void log_to_standard_error() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("relayout"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<RedactedMessage>('*').set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %*");
  spdlog::set_formatter(std::move(formatter));
}

}  // namespace

int run(std::vector<std::string> arguments) {
  // A peer that hangs up must be an error to handle, and not the end of the process.
  std::signal(SIGPIPE, SIG_IGN);
  log_to_standard_error();

  const bool is_plugin = !arguments.empty() && arguments.front().ends_with("kubectl-relayout");
  if (!arguments.empty()) arguments.erase(arguments.begin());
  CLI::App app("Serves a model on Kubernetes, measures other GPU layouts, and keeps the best.",
               is_plugin ? "kubectl relayout" : "relayout");
  describe_program(app);
  const int status = parse_and_run(app, std::move(arguments));
  // A reader such as `head` may leave early; a full disk must not pass for success.
  const bool written = std::cout.flush() && std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  if (status == 0 && !written && errno != EPIPE) {
    return fail_with(kExitFailed, "cannot write to standard output");
  }
  return status;
}

}  // namespace relayout::cli
