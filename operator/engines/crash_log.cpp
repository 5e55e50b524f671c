#include "engines/crash_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <regex>
#include <span>

#include "base/text.h"

namespace relayout::engines {
namespace {

constexpr size_t kLastLines = 30;
constexpr size_t kLinesOfAnException = 8;
constexpr size_t kLongestLine = 2000;
constexpr std::string_view kTraceback = "Traceback (most recent call last)";
// What the engines log as one of their processes dies. Its parent's traceback comes later.
constexpr std::string_view kFatalMessages[] = {"hit an exception", "failed to start",
                                               "encountered a fatal error"};
constexpr std::string_view kLostProcess[] = {"died unexpectedly", "crashed with exit code",
                                             "terminated with -"};
constexpr std::string_view kChainLinks[] = {"During handling of the above exception",
                                            "The above exception was the direct cause"};

struct Line {
  std::string source;  // the process, where the prefix names it
  std::string text;
  bool is_harmless = false;
  bool is_logged = false;  // it has SGLang's time, so it begins a message

  bool has(std::string_view words) const { return text.find(words) != std::string::npos; }
  bool has_any(std::span<const std::string_view> all) const {
    return std::ranges::any_of(all, [&](std::string_view words) { return has(words); });
  }
};

// Drops terminal colours, and makes other control characters spaces.
std::string printable(std::string_view line) {
  std::string text;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line.substr(at, 2) == "\x1b[") {
      at = std::min(line.find_first_not_of("0123456789;?", at + 2), line.size());
    } else {
      text += std::iscntrl(static_cast<unsigned char>(line[at])) ? ' ' : line[at];
    }
  }
  return text;
}

Line parse_line(std::string_view raw) {
  // "(Worker_TP0 pid=7) ERROR 12-29 14:24:50 [core.py:15] ", "[2026-12-29 14:24:50 TP0] ",
  // "[rank0]: "
  static const std::regex kPrefix(
      R"((\([^)]{1,80}\) )?(?:([A-Z]{4,8}) [\d: -]{14} \[[^\]]{1,80}\] ?|(\[\d[^\]]{1,80}\] )|\[rank\d{1,4}\]: )?)");
  // A progress bar redraws its line.
  raw = raw.substr(0, raw.find_last_not_of('\r') + 1);
  const std::string text = printable(ellipsize(raw.substr(raw.rfind('\r') + 1), kLongestLine));
  std::smatch prefix;
  std::regex_search(text, prefix, kPrefix, std::regex_constants::match_continuous);
  Line line{.source = prefix[1], .text = prefix.suffix(), .is_logged = prefix[3].matched};
  line.is_harmless = prefix[2] == "WARNING" || prefix[2] == "INFO" || prefix[2] == "DEBUG" ||
                     (line.has(".py:") && line.has("Warning: "));
  return line;
}

// "ValueError: ...", "torch.OutOfMemoryError", "KeyboardInterrupt".
bool names_exception(const Line& line) {
  const std::string_view name = std::string_view(line.text).substr(0, line.text.find(": "));
  return name.find(' ') == name.npos &&
         (name.ends_with("Error") || name.ends_with("Exception") || name.ends_with("Interrupt"));
}

// Reads a traceback and those chained to it. Returns how many lines that took.
size_t read_chain(std::span<const Line> lines, CrashLog& crash) {
  bool in_traceback = true;
  size_t room = 0;
  std::string_view assertion;
  for (size_t at = 1; at < lines.size(); ++at) {
    const Line& line = lines[at];
    if (!line.source.empty() && !lines[0].source.empty() && line.source != lines[0].source)
      continue;
    if (in_traceback) {
      if (trim(line.text).starts_with("assert ")) assertion = trim(line.text);
      if (!names_exception(line)) continue;
      // A bare assertion says nothing without its code.
      const bool is_bare = line.text == "AssertionError";
      crash.raised = is_bare ? fmt::format("AssertionError: {}", assertion) : line.text;
      crash.exceptions.push_back(crash.raised);
      in_traceback = false;
      room = kLinesOfAnException;
    } else if (line.has_any(kChainLinks)) {
      in_traceback = true;
    } else if (line.has(kTraceback) || line.is_logged || line.is_harmless || --room == 0) {
      return at;
    } else {
      crash.exceptions.push_back(line.text);
    }
  }
  return lines.size();
}

void read_fatal_exception(std::span<const Line> lines, CrashLog& crash) {
  const auto is_death = [](const Line& line) {
    return !line.is_harmless && line.has_any(kFatalMessages);
  };
  const auto death = std::ranges::find_if(lines, is_death);
  const bool was_announced = death != lines.end();
  for (size_t at = was_announced ? death - lines.begin() : 0; at < lines.size();) {
    if (lines[at].is_harmless || !lines[at].has(kTraceback)) {
      ++at;
      continue;
    }
    CrashLog chain;
    at += read_chain(lines.subspan(at), chain);
    // Otherwise the engine lived on, so it had caught this one.
    if (was_announced || at + kLastLines >= lines.size()) crash = std::move(chain);
    if (was_announced) return;
  }
}

std::string find_lost_process(std::span<const Line> lines) {
  const auto lost = std::ranges::find_if(
      lines, [](const Line& line) { return !line.is_harmless && line.has_any(kLostProcess); });
  if (lost == lines.end()) return {};
  CrashLog before;
  read_fatal_exception({lines.begin(), lost}, before);
  return before.exceptions.empty() ? lost->text : "";
}

}  // namespace

CrashLog read_crash_log(std::string_view log) {
  std::vector<Line> lines;
  for (const std::string_view raw : split(log, '\n')) {
    if (Line line = parse_line(raw); !trim(line.text).empty()) lines.push_back(std::move(line));
  }
  CrashLog crash;
  read_fatal_exception(lines, crash);
  crash.lost_process = find_lost_process(lines);
  for (const Line& line : std::span(lines).last(std::min(kLastLines, lines.size()))) {
    if (!line.is_harmless) crash.last_lines.push_back(line.text);
  }
  return crash;
}

}  // namespace relayout::engines
