#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/text.h"
#include "report/sections.h"

namespace relayout::report {
namespace {

using decision::Assessment;

// Whether its change covers the same cases as its figure.
bool has_whole_change(const Assessment& layout) {
  return layout.change && layout.clean_cases == layout.cases;
}

// Over another candidate, where both may be compared with the baseline.
Cell winners_lead(const Assessment* winner, const Assessment& layout) {
  if (winner == nullptr || winner == &layout) return {};
  for (const Assessment* side : {winner, &layout}) {
    if (!has_whole_change(*side) || !side->different_work.empty() || !(side->objective > 0)) {
      return {};
    }
  }
  return change_cell(100 * (*winner->objective / *layout.objective - 1));
}

Grid layouts_grid(const Study& study) {
  const auto& layouts = study.decision->layouts;
  const Assessment* winner = decision::find_layout(*study.decision, study.decision->winner);
  const bool several = std::ranges::any_of(layouts, [](auto& layout) { return layout.cases > 1; });
  Grid grid =
      render::make_grid("", {"Layout"},
                        {"Shape", "Change", "95% interval",
                         study.decision->chosen == true ? "Choice against it" : "Winner against it",
                         several ? "Worst TTFT p95" : "TTFT p95",
                         several ? "Worst answer p95" : "Answer p95", "Free", "Valid"});
  grid.table.columns[1].align = render::Align::kLeft;
  for (const Assessment& layout : layouts) {
    const auto& change = layout.change;
    const bool whole = has_whole_change(layout);
    grid.table.rows.push_back(
        {layout.name, layout.shape, whole ? change_cell(change->percent, tone_of(layout)) : Cell(),
         whole ? interval_cell(change->low_percent, change->high_percent) : Cell(),
         winners_lead(winner, layout), latency_cell(layout.ttft_p95_ms),
         latency_cell(layout.answer_start_p95_ms), memory_cell(layout.headroom_bytes),
         layout.valid_percent ? format_share(*layout.valid_percent) : kNoFigure});
  }
  return grid;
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

// Every measured layout's figure, and after each but the first its change.
std::vector<Cell> case_row(const Study& study, const std::vector<const Subject*>& subjects,
                           const std::string& suite, const std::string& name) {
  std::vector<Cell> row{name};
  std::vector<std::string> validity;
  Tone tone = Tone::kPlain;
  const auto first = runs_of(*subjects.front()).sample(suite, name, study.metric);
  for (const Subject* subject : subjects) {
    const auto sample = runs_of(*subject).sample(suite, name, study.metric);
    // The baseline's results may be gone.
    const auto comparison = sample.launches.empty() ? decision::CaseComparison{}
                                                    : compare_case(first, sample, study.margins);
    const decision::CaseTotals& own = comparison.after;
    row.emplace_back(own.figure ? decision::format_metric(study.metric, *own.figure) : kNoFigure);
    if (subject != subjects.front()) row.push_back(own.rounds > 0 ? change_cell(comparison) : "");
    validity.push_back(validity_cell(own.valid, own.requests).text);
    if (own.valid < own.requests) tone = Tone::kWarning;
  }
  row.emplace_back(fmt::format("{}", fmt::join(validity, ", ")), tone);
  return row;
}

}  // namespace

Section cases_section(const Study& study, const SuiteView& suite) {
  Section section{.title = "Case by case",
                  .lead = fmt::format("The median {} in suite {}.",
                                      decision::metric_title(study.metric), suite.name)};
  if (!has_several_cases(suite)) return section;
  std::vector<const Subject*> subjects;
  std::vector<std::string> titles;
  for (const Subject& subject : study.subjects) {
    if (!subjects.empty() && runs_of(subject).cases(suite.name).empty()) continue;
    titles.push_back(subject.name);
    if (!subjects.empty()) titles.emplace_back("Change");
    subjects.push_back(&subject);
  }
  Grid grid = render::make_grid("", {"Case"}, std::move(titles), {"Valid"});
  for (const Entry& entry : suite.entries) {
    const auto& rows = grid.table.rows;
    if (!rows.empty() && rows.back().front().text == entry.case_name) continue;
    grid.table.rows.push_back(case_row(study, subjects, suite.name, entry.case_name));
  }
  add_block(section, std::move(grid));
  return section;
}

Section layouts_section(const Study& study) {
  const decision::Decision& decision = *study.decision;
  Section section{.title = "Layouts",
                  .lead = "Changes are in the objective. Free is the tightest GPU's memory.",
                  .short_form = ShortForm::kNothing};
  Grid effects = render::make_grid("Each setting alone", {"Setting", "From", "To"}, {"Effect"},
                                   {"Measured between"});
  for (const decision::Effect& effect : decision.effects) {
    effects.table.rows.push_back(
        {effect.setting, effect.from, effect.to, change_cell(effect.percent),
         Cell(fmt::format("{}", fmt::join(effect.pairs, "; ")), Tone::kMuted)});
  }
  add_block(section, layouts_grid(study));
  add_block(section, objective_chart(study));
  add_block(section, std::move(effects));
  return section;
}

Section gates_section(const decision::Decision& decision) {
  Section section{
      .title = "Gates", .lead = "Missing data is never a pass.", .short_form = ShortForm::kNothing};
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
