#include <fmt/ranges.h>

#include "api/names.h"
#include "base/figures.h"
#include "base/text.h"
#include "report/sections.h"

namespace relayout::report {
namespace {

using decision::Assessment;

Tone tone_of(const Assessment& layout) {
  if (layout.reason == api::Reason::kWinner) return Tone::kGood;
  if (layout.reason == api::Reason::kBaseline || layout.reason == api::Reason::kDuplicate ||
      layout.reason == api::Reason::kNotMeasured)
    return Tone::kMuted;
  if (!layout.passed) return Tone::kBad;
  return layout.reason == api::Reason::kInconclusive || layout.reason == api::Reason::kWithheld
             ? Tone::kWarning
             : Tone::kPlain;
}

// The change stands beside the figure that it is of, and only if it covers the same cases.
std::vector<Cell> change_cells(const Assessment& layout, Tone tone) {
  if (layout.name == api::kBaseline || layout.cases == 0) return {{}, {}};
  const auto& change = layout.change;
  if (change && layout.clean_cases == layout.cases) {
    return {change_cell(change->percent, tone),
            interval_cell(change->low_percent, change->high_percent)};
  }
  return {Cell(layout.clean_cases < layout.cases ? "withheld" : "", Tone::kWarning), {}};
}

Grid layouts_grid(const Study& study) {
  using api::Metric;
  const auto& layouts = study.decision->layouts;
  const bool by_throughput = study.metric == Metric::kOutputThroughput;
  const bool several = std::ranges::any_of(layouts, [](auto& layout) { return layout.cases > 1; });
  Grid grid = render::make_grid("", {"Layout"},
                                {"Shape", by_throughput ? "Tok/s" : "Objective", "Change",
                                 "95% interval", "Tok/s", several ? "Worst TTFT p95" : "TTFT p95",
                                 several ? "Worst answer p95" : "Answer p95", "Free", "Valid"},
                                {"Result"});
  grid.table.columns[1].align = render::Align::kLeft;
  for (const Assessment& layout : layouts) {
    const Tone tone = tone_of(layout);
    const Cell throughput = figure_cell(layout.output_tokens_per_second);
    const std::string objective =
        layout.objective ? decision::format_metric(study.metric, *layout.objective) : kNoFigure;
    const std::vector<Cell> change = change_cells(layout, tone);
    const bool show_ttft = !layout.answer_start_p95_ms || study.metric == Metric::kTtftP95;
    grid.table.rows.push_back(
        {Cell(layout.name, tone == Tone::kGood ? tone : Tone::kPlain), layout.shape,
         by_throughput ? throughput : Cell(objective), change[0], change[1],
         by_throughput ? Cell() : throughput, show_ttft ? latency_cell(layout.ttft_p95_ms) : Cell(),
         latency_cell(layout.answer_start_p95_ms), memory_cell(layout.headroom_bytes),
         layout.valid_percent ? format_share(*layout.valid_percent) : kNoFigure,
         Cell(to_lower(spelled_out(name_of(layout.reason))), tone)});
  }
  return grid;
}

std::string partial_change(const Assessment& layout, api::Metric metric) {
  const decision::Change& change = *layout.change;
  const std::string figures =
      change.from && change.to
          ? fmt::format(", from {} to {}", decision::format_metric(metric, *change.from),
                        decision::format_metric(metric, *change.to))
          : "";
  return fmt::format("{}: In the {} of {} cases that may be compared, the change is {}{}.",
                     layout.name, layout.clean_cases, layout.cases, format_change(change.percent),
                     figures);
}

BarChart objective_chart(const Study& study) {
  BarChart chart{.title = fmt::format("The objective: {}", decision::metric_title(study.metric)),
                 .in_terminal = true};
  const auto& layouts = study.decision->layouts;
  for (size_t i = 0; i < layouts.size(); ++i) {
    if (!layouts[i].objective) continue;
    chart.bars.push_back({.label = layouts[i].name,
                          .color = i,
                          .value = *layouts[i].objective,
                          .text = decision::format_metric(study.metric, *layouts[i].objective),
                          .withheld = !layouts[i].passed});
  }
  if (chart.bars.size() < 2) chart.bars.clear();
  return chart;
}

}  // namespace

Section layouts_section(const Study& study) {
  const decision::Decision& decision = *study.decision;
  Section section{.title = "Layouts"};
  Notes notes;
  if (!decision.suite.empty()) {
    section.lead = fmt::format("Ranked by {} in suite {}.", decision::metric_title(study.metric),
                               decision.suite);
    if (!decision.layouts.empty() && decision.layouts.front().cases > 1) {
      section.lead +=
          fmt::format(" Figures are geometric means of its {} cases, but for the worst latencies.",
                      decision.layouts.front().cases);
    }
  }
  for (const Assessment& layout : decision.layouts) {
    if (!layout.passed) notes.items.push_back(layout.name + ": " + layout.message);
    if (layout.change && layout.clean_cases < layout.cases) {
      notes.items.push_back(partial_change(layout, study.metric));
    }
    if (layout.passed && !layout.different_work.empty()) {
      notes.items.push_back(fmt::format("{}: It did not do the same work as the baseline: {}.",
                                        layout.name, layout.different_work));
    }
  }
  notes.items.insert(notes.items.end(), decision.trade_offs.begin(), decision.trade_offs.end());
  Grid effects = render::make_grid("Each setting alone", {"Setting", "From", "To"}, {"Effect"},
                                   {"Measured between"});
  for (const decision::Effect& effect : decision.effects) {
    effects.table.rows.push_back(
        {effect.setting, effect.from, effect.to, change_cell(effect.percent),
         Cell(fmt::format("{}", fmt::join(effect.pairs, "; ")), Tone::kMuted)});
  }
  add_block(section, layouts_grid(study));
  add_block(section, objective_chart(study));
  add_block(section, std::move(notes));
  add_block(section, std::move(effects));
  return section;
}

Section gates_section(const decision::Decision& decision) {
  Section section{.title = "Gates", .lead = "Missing data is never a pass.", .detail = true};
  Grid grid = render::make_grid("", {"Layout", "Gate", "Suite"}, {}, {"State", "Because"});
  for (const Assessment& layout : decision.layouts) {
    for (const decision::GateResult& gate : layout.gates) {
      constexpr Tone kTones[] = {Tone::kGood, Tone::kMuted, Tone::kWarning, Tone::kWarning,
                                 Tone::kBad};
      grid.table.rows.push_back(
          {layout.name, gate.gate, gate.suite,
           Cell(to_lower(spelled_out(name_of(gate.state))), kTones[static_cast<int>(gate.state)]),
           gate.message});
    }
  }
  add_block(section, std::move(grid));
  return section;
}

}  // namespace relayout::report
