// The section of a capacity suite: each layout's users, and its curve of latency against users.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/figures.h"
#include "base/text.h"
#include "report/sections.h"
#include "results/capacity.h"

namespace relayout::report {
namespace {

// One number of users, over the rounds that tried it.
struct CurvePoint {
  int users = 0;
  results::Round summary;
  int64_t tries = 0;
  int64_t held = 0;
  std::string breach;  // The first.
};

std::vector<CurvePoint> curve_of(const Entry& entry) {
  std::map<int, CurvePoint> points;
  std::map<int, std::vector<results::Round>> tries;
  for (const results::Round& round : entry.sample.rounds()) {
    if (!round.search) continue;
    for (const results::TriedLoad& load : round.search->loads) {
      CurvePoint& point = points[load.users];
      point.held += load.held ? 1 : 0;
      if (point.breach.empty()) point.breach = load.breach;
      results::Round& figures = tries[load.users].emplace_back();
      static_cast<results::Latencies&>(figures) = load;
      figures.requests = load.requests;
      figures.valid = load.valid;
      figures.output_tokens_per_second = load.output_tokens_per_second;
    }
  }
  std::vector<CurvePoint> curve;
  for (auto& [users, point] : points) {
    point.users = users;
    point.tries = std::ssize(tries[users]);
    point.summary = results::summary_of(tries[users]);
    curve.push_back(std::move(point));
  }
  return curve;
}

void add_load_figures(std::vector<Cell>& row, const results::Round& summary) {
  for (const results::LimitedLatency& one : results::kLimitedLatencies) {
    row.push_back(latency_cell(summary.*one.latency, &results::Percentiles::p95));
  }
  row.push_back(figure_cell(summary.output_tokens_per_second));
  row.push_back(validity_cell(summary.valid, summary.requests));
}

Cell found_users_cell(std::span<const results::Round> rounds) {
  const auto users = decision::Gauge{api::Metric::kUsersWithinLimits}.typical(rounds);
  if (!users) return kNoFigure;
  return {(results::holds_max_users(rounds) ? "≥ " : "") + decision::format_users(*users),
          *users > 0 ? Tone::kStrong : Tone::kBad};
}

Grid found_users_grid(const SuiteView& suite) {
  Grid grid = render::make_grid(
      "Users within the limits, and the figures at that load", {"Layout"},
      {"Users", "Change", "Rounds", "TTFT p95", "Answer p95", "TPOT p95", "Tok/s", "Valid"});
  for (const Entry& entry : suite.entries) {
    const std::vector<results::Round> rounds = entry.sample.rounds();
    std::vector<int64_t> found;
    for (const results::Round& round : rounds) {
      if (round.users_within_limits) found.push_back(*round.users_within_limits);
    }
    std::vector<Cell> row{entry.layout_label, found_users_cell(rounds),
                          entry.against_first ? change_cell(*entry.against_first) : Cell(),
                          ellipsize(fmt::format("{}", fmt::join(found, ", ")), 40)};
    add_load_figures(row, entry.summary);
    grid.table.rows.push_back(std::move(row));
  }
  return grid;
}

Cell held_cell(const CurvePoint& point) {
  if (point.held == point.tries) return {"yes", Tone::kGood};
  if (point.held == 0) return {"no", Tone::kBad};
  return {fmt::format("{} of {}", point.held, point.tries), Tone::kWarning};
}

Grid curve_grid(const SuiteView& suite) {
  Grid grid = render::make_grid("Latency against users", {"Layout", "Users"},
                                {"TTFT p95", "Answer p95", "TPOT p95", "Tok/s", "Valid"}, {"Held"});
  for (const Entry& entry : suite.entries) {
    for (const CurvePoint& point : curve_of(entry)) {
      std::vector<Cell> row{entry.layout_label, count_cell(point.users)};
      add_load_figures(row, point.summary);
      row.push_back(held_cell(point));
      grid.table.rows.push_back(std::move(row));
    }
  }
  constexpr size_t kMostRowsInView = 30;
  grid.detail = grid.table.rows.size() > kMostRowsInView;
  return grid;
}

Plot curve_plot(const SuiteView& suite, const results::LimitedLatency& figure, Duration limit) {
  // An overloaded server's latency would flatten all that matters.
  constexpr double kMostTimesTheLimit = 4;
  const double limit_ms = to_seconds(limit) * 1000;
  Plot plot{.title = fmt::format("The p95 {} against users", figure.title),
            .x_title = "Users",
            .y_title = "Milliseconds, up to four times the limit"};
  double most_users = 0;
  size_t next_color = 0;
  for (const Entry& entry : suite.entries) {
    render::Line line{entry.subject->name, entry.color};
    for (const CurvePoint& point : curve_of(entry)) {
      const auto& latency = point.summary.*figure.latency;
      if (!latency) continue;
      line.points.push_back({static_cast<double>(point.users),
                             std::min(latency->p95, kMostTimesTheLimit * limit_ms),
                             fmt::format("{}, {}: {}", line.label, count_of(point.users, "user"),
                                         format_latency(latency->p95))});
      most_users = std::max(most_users, line.points.back().x);
    }
    next_color = entry.color + 1;
    if (!line.points.empty()) plot.lines.push_back(std::move(line));
  }
  if (plot.lines.empty()) return plot;
  plot.lines.push_back({"the limit, " + format_duration(limit),
                        next_color,
                        {{0, limit_ms}, {most_users, limit_ms}}});
  return plot;
}

// What ends each layout's capacity, and what leaves a comparison open.
Notes capacity_notes(const SuiteView& suite) {
  Notes notes;
  for (const Entry& entry : suite.entries) {
    const std::string who = entry.layout_label.empty() ? "" : entry.layout_label + ": ";
    const std::vector<CurvePoint> curve = curve_of(entry);
    const auto broke = std::ranges::find_if(curve, [&](const CurvePoint& point) {
      return point.held < point.tries && point.users > entry.summary.users_within_limits;
    });
    if (results::holds_max_users(entry.sample.rounds())) {
      notes.items.push_back(who + "maxUsers does not break the limits, so it may hold more.");
    } else if (broke != curve.end()) {
      notes.items.push_back(
          who + sentence(fmt::format("{}, {}",
                                     broke->users == 1 ? "Even with one user"
                                                       : "With " + count_of(broke->users, "user"),
                                     ellipsize(broke->breach, 400))));
    }
    if (const auto& comparison = entry.against_first; comparison && !comparison->note.empty()) {
      notes.items.push_back(
          who + sentence(fmt::format("{}: {}", name_of(comparison->verdict), comparison->note)));
    }
  }
  return notes;
}

}  // namespace

void add_capacity_blocks(Section& section, const SuiteView& suite) {
  add_block(section, found_users_grid(suite));
  add_block(section, capacity_notes(suite));
  if (const auto& search = suite.entries.front().summary.search) {
    section.lead +=
        fmt::format(" The limits are on the p95: {}.", results::limits_in_words(search->limits));
    for (const results::LimitedLatency& figure : results::kLimitedLatencies) {
      if (const auto& limit = search->limits.*figure.limit)
        add_block(section, curve_plot(suite, figure, *limit));
    }
  }
  add_block(section, curve_grid(suite));
}

}  // namespace relayout::report
