#include "report/status_view.h"

#include <algorithm>
#include <array>

#include "api/names.h"
#include "base/text.h"

namespace relayout::report {
namespace {

constexpr std::array kShownConditions{"Available",   "Ready",    "Reconciling",
                                      "Benchmarked", "Promoted", "Stalled"};
constexpr int64_t kProgressCells = 24;
constexpr std::string_view kNotCurrentNote = "The operator has not yet seen the latest change.";
constexpr std::string_view kSimulatedNote =
    "These figures are simulated: they say nothing about a GPU.";
constexpr std::string_view kOutdatedNote =
    "The workers were edited after this sweep; `relayout rerun` measures again.";

const Json& shown_condition(const Json& layout, std::string_view type) {
  static const Json kAbsent;
  for (const Json& condition : dig(layout, {"status", "conditions"})) {
    if (dig_string(condition, {"type"}) == type) return condition;
  }
  return kAbsent;
}

bool holds_true(const Json& condition) { return dig_string(condition, {"status"}) == "True"; }

bool is_worth_showing(const Json& layout, std::string_view type) {
  const Json& condition = shown_condition(layout, type);
  if (type == "Stalled") return holds_true(condition);
  if (type != "Reconciling") return !condition.is_null();
  // Ready often tells of the same rollout.
  return holds_true(condition) &&
         dig(condition, {"message"}) != dig(shown_condition(layout, "Ready"), {"message"});
}

render::Tone condition_tone(const Json& condition) {
  const std::string type = dig_string(condition, {"type"});
  if (type == "Stalled" || dig_string(condition, {"reason"}) == "Failed") return render::Tone::kBad;
  if (type == "Reconciling") return render::Tone::kWarning;
  if (holds_true(condition)) return render::Tone::kGood;
  return type == "Available" ? render::Tone::kBad : render::Tone::kPlain;
}

std::string serving_phrase(const Json& layout) {
  const Json& serving = dig(layout, {"status", "serving"});
  if (serving.is_null()) return "no workers yet";
  const std::string shape = dig_string(serving, {"shape"});
  const size_t ejected = dig(serving, {"ejected"}).size();
  return fmt::format("{}{}, {} of {} ready{}", dig_string(serving, {"candidate"}),
                     shape.empty() ? "" : " (" + shape + ")", dig_int(serving, {"readyReplicas"}),
                     count_of(dig_int(serving, {"replicas"}), "worker"),
                     ejected == 0 ? "" : fmt::format(", {} ejected", ejected));
}

std::string status_figure(const Json& candidate, std::string_view key) {
  const Json& value = dig(candidate, {key});
  return value.is_number() ? format_number(value.get<double>()) : "";
}

std::string change_phrase(const Json& candidate) {
  const auto percent = [&](std::string_view key) {
    const Json& value = dig(candidate, {key});
    return value.is_number() ? fmt::format("{:+.1f}%", value.get<double>()) : "";
  };
  const std::string change = percent("changePercent");
  const std::string low = percent("changeLowPercent");
  const std::string high = percent("changeHighPercent");
  if (change.empty() || low.empty() || high.empty()) return change;
  return fmt::format("{} ({} to {})", change, low, high);
}

std::string state_phrase(const Json& candidate) {
  const std::string state = dig_string(candidate, {"state"});
  const std::string reason = dig_string(candidate, {"reason"});
  return reason.empty() || reason == state || reason == "Baseline"
             ? state
             : fmt::format("{} ({})", state, reason);
}

// Seconds matter only near the end of an estimate.
std::string rough_duration(Duration duration) {
  if (duration >= std::chrono::minutes(5)) {
    return format_duration(std::chrono::round<std::chrono::minutes>(duration));
  }
  return format_duration(std::chrono::ceil<std::chrono::seconds>(duration));
}

std::optional<Time> time_in(const Json& sweep, std::string_view key) {
  try {
    return parse_time(dig_string(sweep, {key}));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

std::string time_phrase(const Json& sweep, Time now) {
  const auto start = time_in(sweep, "startTime");
  if (const auto end = time_in(sweep, "endTime"))
    return start ? "took " + rough_duration(*end - *start) : "";
  const auto expected = time_in(sweep, "expectedEndTime");
  if (!expected) return {};
  return *expected > now ? "about " + rough_duration(*expected - now) + " left"
                         : "taking longer than expected";
}

std::string progress_line(const Json& sweep, Time now, const render::Terminal& terminal) {
  const int64_t total = std::clamp<int64_t>(dig_int(sweep, {"stepsTotal"}), 0, INT32_MAX);
  const int64_t done = std::clamp<int64_t>(dig_int(sweep, {"stepsDone"}), 0, total);
  std::string line = render::paint(render::printable(dig_string(sweep, {"phase"})),
                                   render::Tone::kStrong, terminal);
  if (total > 0) {
    std::string filled;
    std::string empty;
    for (int64_t cell = 0; cell < kProgressCells; ++cell) {
      if (cell < done * kProgressCells / total) {
        filled += "█";
      } else {
        empty += "░";
      }
    }
    line += fmt::format("  {}{}  {}/{}", render::paint(filled, render::Tone::kGood, terminal),
                        render::paint(empty, render::Tone::kMuted, terminal), done, total);
  }
  const std::string time = time_phrase(sweep, now);
  return line + (time.empty() ? "" : "  " + time) + "\n";
}

void drop_empty_columns(render::Table& table) {
  for (size_t column = table.columns.size(); column-- > 0;) {
    const auto has_text = [&](const std::vector<render::Cell>& row) {
      return !row[column].text.empty();
    };
    if (std::ranges::any_of(table.rows, has_text)) continue;
    const auto offset = static_cast<ptrdiff_t>(column);
    table.columns.erase(table.columns.begin() + offset);
    for (std::vector<render::Cell>& row : table.rows) row.erase(row.begin() + offset);
  }
}

render::Table candidates_table(const Json& sweep) {
  render::Table table{{{"Layout"},
                       {"Shape"},
                       {"State"},
                       {"Tok/s", render::Align::kRight},
                       {"Change (95%)"},
                       {"Answer p95 ms", render::Align::kRight},
                       {"Free MiB", render::Align::kRight}}};
  for (const Json& candidate : dig(sweep, {"candidates"})) {
    const std::string name = dig_string(candidate, {"name"});
    const render::Tone tone =
        name == dig_string(sweep, {"winner"}) ? render::Tone::kGood : render::Tone::kPlain;
    const bool failed = dig_string(candidate, {"state"}) == "Failed";
    table.rows.push_back({{name, tone},
                          dig_string(candidate, {"shape"}),
                          {state_phrase(candidate), failed ? render::Tone::kBad : tone},
                          {status_figure(candidate, "outputTokensPerSecond"), tone},
                          {change_phrase(candidate), tone},
                          status_figure(candidate, "answerStartP95Ms"),
                          status_figure(candidate, "minGpuMemoryHeadroomMiB")});
  }
  drop_empty_columns(table);
  return table;
}

std::vector<std::string> sweep_caveats(const Json& sweep) {
  std::vector<std::string> caveats;
  if (dig(sweep, {"simulated"}) == true) caveats.emplace_back(kSimulatedNote);
  if (dig(sweep, {"outdated"}) == true) caveats.emplace_back(kOutdatedNote);
  for (const Json& warning : dig(sweep, {"warnings"})) caveats.push_back(dig_string(warning, {}));
  return caveats;
}

std::string status_paragraph(std::string_view text, render::Tone tone,
                             const render::Terminal& terminal, size_t indent = 0) {
  std::string lines;
  if (text.empty()) return lines;
  for (const std::string& line :
       render::wrap(text, std::max(terminal.width, indent + 20) - indent)) {
    lines += std::string(indent, ' ') + render::paint(line, tone, terminal) + "\n";
  }
  return lines;
}

std::string sweep_section(const Json& sweep, Time now, const render::Terminal& terminal) {
  std::string text = "\n" + progress_line(sweep, now, terminal);
  if (const render::Table table = candidates_table(sweep); !table.rows.empty()) {
    text += "\n" + render::render_table(table, terminal);
  }
  std::string notes;
  for (const Json& candidate : dig(sweep, {"candidates"})) {
    const std::string message = dig_string(candidate, {"message"});
    if (dig_string(candidate, {"state"}) != "Failed" || message.empty()) continue;
    notes += status_paragraph(dig_string(candidate, {"name"}) + ": " + message, render::Tone::kBad,
                              terminal);
  }
  for (const std::string& caveat : sweep_caveats(sweep)) {
    notes += status_paragraph(caveat, render::Tone::kWarning, terminal);
  }
  return notes.empty() ? text : text + "\n" + notes;
}

std::string conditions_section(const Json& layout, const render::Terminal& terminal) {
  constexpr size_t kIndent = 20;
  std::string text;
  std::string previous_message;
  for (const char* type : kShownConditions) {
    const Json& condition = shown_condition(layout, type);
    if (!is_worth_showing(layout, type)) continue;
    const std::string message = dig_string(condition, {"message"});
    const std::string reason = dig_string(condition, {"reason"});
    const bool says_more = !message.empty() && message != std::exchange(previous_message, message);
    const std::string lines = status_paragraph(says_more ? reason + ": " + message : reason,
                                               render::Tone::kPlain, terminal, kIndent);
    const std::string title =
        fmt::format("{:<13}{:<7.7}", type, render::printable(dig_string(condition, {"status"})));
    text += render::paint(title, condition_tone(condition), terminal) +
            (lines.empty() ? "\n" : lines.substr(kIndent));
  }
  return text.empty() ? text : "\n" + text;
}

std::string candidate_line(const Json& candidate, bool simulated) {
  std::string line = dig_string(candidate, {"name"}) + ": " + state_phrase(candidate);
  if (const std::string speed = status_figure(candidate, "outputTokensPerSecond"); !speed.empty()) {
    line += fmt::format(", {} {}tok/s", speed, simulated ? "simulated " : "");
  }
  if (const std::string change = change_phrase(candidate); !change.empty()) line += ", " + change;
  if (const std::string message = dig_string(candidate, {"message"}); !message.empty())
    line += "; " + message;
  return line;
}

}  // namespace

bool status_is_current(const Json& layout) {
  if (dig_int(layout, {"status", "observedGeneration"}, -1) <
      dig_int(layout, {"metadata", "generation"})) {
    return false;
  }
  return std::ranges::all_of(
      std::array<std::string_view, 4>{api::kApproveAnnotation, api::kAbortAnnotation,
                                      api::kRerunAnnotation, api::kRevertAnnotation},
      [&](std::string_view annotation) {
        const std::string asked = dig_string(layout, {"metadata", "annotations", annotation});
        const std::string_view command = annotation.substr(annotation.find('/') + 1);
        return asked.empty() || asked == dig_string(layout, {"status", "lastHandled", command});
      });
}

Standing standing_of(const Json& layout) {
  if (!status_is_current(layout)) return Standing::kUnderway;
  if (holds_true(shown_condition(layout, "Stalled"))) return Standing::kFailed;
  const bool has_sweep = !dig(layout, {"spec", "sweep"}).is_null();
  const Json& goal = shown_condition(layout, has_sweep ? "Benchmarked" : "Ready");
  if (!holds_true(goal)) return Standing::kUnderway;
  if (dig_string(goal, {"reason"}) == "Failed") return Standing::kFailed;
  // After a revert or an edit, the sweep has ended but the workers have not settled.
  return holds_true(shown_condition(layout, "Reconciling")) ? Standing::kUnderway : Standing::kDone;
}

std::string render_status(const Json& layout, Time now, const render::Terminal& terminal) {
  std::string text = status_paragraph(
      fmt::format("{}/{}: {}", dig_string(layout, {"metadata", "namespace"}),
                  dig_string(layout, {"metadata", "name"}), serving_phrase(layout)),
      render::Tone::kStrong, terminal);
  text +=
      status_paragraph(dig_string(layout, {"status", "endpoint"}), render::Tone::kMuted, terminal);
  if (!status_is_current(layout))
    text += status_paragraph(kNotCurrentNote, render::Tone::kWarning, terminal);
  if (const Json& sweep = dig(layout, {"status", "sweep"}); !sweep.is_null()) {
    text += sweep_section(sweep, now, terminal);
  }
  return text + conditions_section(layout, terminal);
}

std::vector<std::string> status_lines(const Json& layout) {
  std::vector<std::string> lines{"serving: " + serving_phrase(layout)};
  if (!status_is_current(layout)) lines.emplace_back(kNotCurrentNote);
  if (const Json& sweep = dig(layout, {"status", "sweep"}); !sweep.is_null()) {
    lines.push_back(fmt::format("sweep: {}, {} of {} done", dig_string(sweep, {"phase"}),
                                dig_int(sweep, {"stepsDone"}),
                                count_of(dig_int(sweep, {"stepsTotal"}), "measurement")));
    for (const Json& candidate : dig(sweep, {"candidates"})) {
      lines.push_back(candidate_line(candidate, dig(sweep, {"simulated"}) == true));
    }
    for (const std::string& caveat : sweep_caveats(sweep)) lines.push_back("warning: " + caveat);
  }
  for (const char* type : kShownConditions) {
    if (is_worth_showing(layout, type)) lines.push_back(condition_line(layout, type));
  }
  for (std::string& line : lines) line = render::printable(line);
  return lines;
}

std::string condition_line(const Json& layout, std::string_view type) {
  const Json& condition = shown_condition(layout, type);
  if (condition.is_null()) return {};
  const std::string message = dig_string(condition, {"message"});
  return render::printable(fmt::format("{}={} ({}){}{}", type, dig_string(condition, {"status"}),
                                       dig_string(condition, {"reason"}),
                                       message.empty() ? "" : ": ", message));
}

}  // namespace relayout::report
