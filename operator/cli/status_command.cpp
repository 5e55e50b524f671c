#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/follow_layout.h"
#include "cli/status_view.h"
#include "cli/terminal.h"
#include "kube/object.h"

namespace relayout::cli {
namespace {

struct StatusFlags {
  std::string name;
  bool watch = false;
  bool wait = false;
  std::string timeout;
  std::string output = "text";
  ClusterOptions cluster;
};

std::string status_screen(const Json& layout) {
  return render_status(layout, wall_clock(), output_terminal());
}

// Shows each new state: redrawn in place on a terminal, and otherwise as the lines that changed.
class StatusFeed {
 public:
  explicit StatusFeed(bool as_json) : as_json_(as_json) {}

  void show(const Json& layout, bool is_last) {
    if (as_json_) {
      append({dump(dig(layout, {"status"}))}, "");
    } else if (const auto window = window_of(STDOUT_FILENO)) {
      redraw(status_screen(layout), window->rows, is_last);
    } else {
      append(status_lines(layout), format_time(wall_clock()) + " ");
    }
    std::cout.flush();
  }

 private:
  void append(std::vector<std::string> lines, const std::string& prefix) {
    for (const std::string& line : lines) {
      if (std::ranges::count(shown_, line) == 0) std::cout << prefix << line << '\n';
    }
    shown_ = std::move(lines);
  }

  // The cursor cannot go back above the window, so only the last screen may be taller than it.
  void redraw(std::string_view screen, size_t rows, bool is_last) {
    screen.remove_suffix(1);
    const std::vector<std::string_view> parts = split(screen, '\n');
    std::vector<std::string> lines(parts.begin(), parts.end());
    const size_t room = std::max<size_t>(rows, 3) - 1;
    if (!is_last && lines.size() > room) {
      lines.resize(room);
      lines.back() = "…";
    }
    if (lines == shown_) return;
    std::string frame = shown_.empty() ? "" : fmt::format("\x1b[{}F\x1b[J", shown_.size());
    // With wrapping off, a line takes one row however long it is.
    if (!is_last) frame += "\x1b[?7l";
    for (const std::string& line : lines) frame += line + '\n';
    std::cout << frame << "\x1b[?7h";
    shown_ = std::move(lines);
  }

  bool as_json_;
  std::vector<std::string> shown_;
};

std::string why_it_failed(const Json& layout) {
  using enum api::ConditionType;
  return condition_line(
      layout, api::read_status(layout).condition(kStalled).holds() ? kStalled : kBenchmarked);
}

void run_status(const StatusFlags& flags) {
  std::optional<Duration> timeout;
  if (!flags.timeout.empty()) {
    if (!flags.watch && !flags.wait) throw BadInput("--timeout needs --wait or --watch");
    timeout = duration_of_flag("--timeout", flags.timeout);
  }
  const Cluster cluster = flags.cluster.connect();
  const bool as_json = flags.output == "json";
  Json latest = cluster.get_layout(flags.name);

  StatusFeed feed(as_json);
  const auto is_done = [&](const Json& layout) {
    latest = layout;
    if (flags.watch) feed.show(layout, false);
    // A failed stream means that the reader has left.
    return !std::cout || (flags.wait && progress_of(layout) != Progress::kUnderway);
  };
  if (flags.watch || flags.wait) follow_layout(cluster, Json(latest), timeout, is_done);

  if (flags.watch) {
    feed.show(latest, true);
  } else {
    std::cout << (as_json ? dump(dig(latest, {"status"}), 2) + "\n" : status_screen(latest));
  }
  if (!flags.wait) return;
  switch (progress_of(latest)) {
    case Progress::kDone:
      return;
    case Progress::kFailed:
      throw Error("{}: {}", kube::key_of(latest), why_it_failed(latest));
    case Progress::kUnderway:
      throw Error("{} has not finished{}", kube::key_of(latest),
                  timeout ? " within " + flags.timeout : "");
  }
}

}  // namespace

void add_status_command(CLI::App& app) {
  auto flags = std::make_shared<StatusFlags>();
  CLI::App& command = *app.add_subcommand("status", "Show what serves, and how the sweep is going");
  command.add_option("NAME", flags->name, "The ServingLayout")->required();
  command.add_flag("-w,--watch", flags->watch, "Keep showing it; as plain lines when piped");
  command.add_flag("--wait", flags->wait,
                   "Return when the sweep ends or, without one, when it is ready");
  command.add_option("--timeout", flags->timeout, "Stop waiting or watching after this long")
      ->type_name("DURATION");
  add_output_flag(command, flags->output, {"text", "json"});
  flags->cluster.add_to(command);
  command.footer(R"(
With --wait it exits with 1 if the layout stalls, the sweep fails, or time runs out. Examples:
  relayout status chat --watch
  relayout status chat --wait --timeout 6h && relayout report chat)");
  command.callback([flags] { run_status(*flags); });
}

}  // namespace relayout::cli
