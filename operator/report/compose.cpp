#include "report/compose.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "api/names.h"
#include "base/text.h"
#include "report/cells.h"
#include "report/sections.h"
#include "results/format.h"
#include "results/warnings.h"

namespace relayout::report {
namespace {

using decision::Assessment;

constexpr size_t kMostWarnings = 20;
constexpr char kSimulatedCaveat[] =
    "These figures are simulated: they show that relayout works, and nothing about a GPU.";

// "NoCandidatePassed" is "No candidate passed".
std::string spelled_out(std::string_view camel) {
  std::string words;
  for (const unsigned char letter : camel) {
    const bool starts_word = std::isupper(letter) != 0 && !words.empty();
    if (starts_word) words += ' ';
    words += static_cast<char>(starts_word ? std::tolower(letter) : letter);
  }
  return words;
}

Cell verdict_of(const Study& study) {
  const std::string winner = study.decision ? study.decision->winner : "";
  if (study.verdict == "CandidatePromoted") return {winner + " is promoted", Tone::kGood};
  if (study.verdict == "AwaitingApproval") return {winner + " awaits approval", Tone::kWarning};
  if (study.verdict == "PromotionDisabled" && !winner.empty())
    return {winner + " is ahead; promotion is off", Tone::kGood};
  if (study.verdict == "BaselineRetained") return {"The baseline stays", Tone::kStrong};
  const bool failed = study.verdict.ends_with("Failed") || study.verdict == "NoCandidatePassed";
  return {spelled_out(study.verdict), failed ? Tone::kBad : Tone::kWarning};
}

std::string subtitle_of(const Study& study) {
  std::vector<std::string> parts;
  if (study.sweep) parts.push_back(fmt::format("Sweep {}", *study.sweep));
  if (!study.subjects.empty() && !study.subjects.front().runs.empty()) {
    const results::Provenance& origin = study.subjects.front().runs.front().provenance;
    parts.insert(parts.end(), {origin.model, origin.engine, origin.gpu_model});
    if (origin.date) parts.push_back(format_time(*origin.date).substr(0, 10));
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " · "));
}

std::vector<Highlight> highlights_of(const Study& study) {
  const auto& layouts = study.decision->layouts;
  if (layouts.empty()) return {};
  const Assessment* winner = decision::find_layout(*study.decision, study.decision->winner);
  const Assessment& layout = winner != nullptr ? *winner : layouts.front();
  std::vector<Highlight> highlights;
  if (layout.objective) {
    highlights.push_back({results::format_metric(study.metric, *layout.objective),
                          fmt::format("{} ({})", layout.name, layout.shape)});
  }
  if (layout.change) {
    highlights.push_back(
        {results::format_change(layout.change->percent),
         layout.clean_cases == layout.cases
             ? "on baseline"
             : fmt::format("on baseline, in {} of {} cases", layout.clean_cases, layout.cases)});
  }
  if (layout.answer_start_p95_ms && study.metric != api::Metric::kAnswerStartP95) {
    highlights.push_back(
        {results::format_latency(*layout.answer_start_p95_ms),
         layout.cases > 1 ? "to the visible answer, worst p95" : "to the visible answer, p95"});
  }
  if (layout.headroom_bytes)
    highlights.push_back(
        {results::format_memory(*layout.headroom_bytes), "free on the tightest GPU"});
  if (layout.valid_percent)
    highlights.push_back({results::format_share(*layout.valid_percent), "of responses valid"});
  return highlights;
}

// The decision is made before the soak, and knows nothing of it.
std::vector<std::string> sweep_warnings(const Study& study) {
  results::WarningList of_soak;
  for (const Subject& subject : study.subjects) {
    for (const results::Run& run : subject.runs) {
      if (std::ranges::count(run.cases, std::string_view(api::kSoakSuite), &results::Case::suite) >
          0) {
        of_soak.add(subject.name, run);
      }
    }
  }
  std::vector<std::string> warnings = study.decision->warnings;
  std::ranges::move(of_soak.sentences(kMostWarnings), std::back_inserter(warnings));
  return warnings;
}

std::vector<std::string> run_warnings(const Study& study) {
  results::WarningList warnings;
  for (const Subject& subject : study.subjects) {
    results::Run run = merged_run(subject);
    if (!run.stopped_early.empty()) {
      run.warnings.insert(run.warnings.begin(), "It stopped early: " + run.stopped_early);
    }
    if (!run.complete) run.warnings.insert(run.warnings.begin(), "The run is incomplete.");
    warnings.add(study.subjects.size() > 1 ? subject.name : "", run);
  }
  return warnings.sentences(kMostWarnings);
}

std::vector<std::string> caveats_of(const Study& study) {
  std::vector<std::string> caveats = study.decision ? sweep_warnings(study) : run_warnings(study);
  caveats.insert(caveats.begin(), study.warnings.begin(), study.warnings.end());
  if (is_simulated(study)) caveats.insert(caveats.begin(), kSimulatedCaveat);
  return caveats;
}

// The objective's suite leads, and checks follow the measurements.
int place_of(const Study& study, const SuiteView& suite) {
  if (study.decision && suite.name == study.decision->suite) return 0;
  return suite.kind == results::SuiteKind::kAcceptance ? 2 : 1;
}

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
  Grid grid = make_grid("", {"Layout"},
                        {"Shape", by_throughput ? "Tok/s" : "Objective", "Change", "95% interval",
                         "Tok/s", several ? "Worst TTFT p95" : "TTFT p95",
                         several ? "Worst answer p95" : "Answer p95", "Free", "Valid"},
                        {"Result"});
  grid.table.columns[1].align = Align::kLeft;
  for (const Assessment& layout : layouts) {
    const Tone tone = tone_of(layout);
    const Cell throughput = figure_cell(layout.output_tokens_per_second);
    const std::string objective =
        layout.objective ? results::format_metric(study.metric, *layout.objective) : kNoFigure;
    const std::vector<Cell> change = change_cells(layout, tone);
    const bool show_ttft = !layout.answer_start_p95_ms || study.metric == Metric::kTtftP95;
    grid.table.rows.push_back(
        {Cell(layout.name, tone == Tone::kGood ? tone : Tone::kPlain), layout.shape,
         by_throughput ? throughput : Cell(objective), change[0], change[1],
         by_throughput ? Cell() : throughput, show_ttft ? latency_cell(layout.ttft_p95_ms) : Cell(),
         latency_cell(layout.answer_start_p95_ms), memory_cell(layout.headroom_bytes),
         layout.valid_percent ? results::format_share(*layout.valid_percent) : kNoFigure,
         Cell(to_lower(spelled_out(name_of(layout.reason))), tone)});
  }
  return grid;
}

std::string partial_change(const Assessment& layout, api::Metric metric) {
  const decision::Change& change = *layout.change;
  const std::string figures =
      change.from && change.to
          ? fmt::format(", from {} to {}", results::format_metric(metric, *change.from),
                        results::format_metric(metric, *change.to))
          : "";
  return fmt::format("{}: In the {} of {} cases that may be compared, the change is {}{}.",
                     layout.name, layout.clean_cases, layout.cases,
                     results::format_change(change.percent), figures);
}

BarChart objective_chart(const Study& study) {
  BarChart chart{.title = fmt::format("The objective: {}", results::metric_title(study.metric)),
                 .in_terminal = true};
  const auto& layouts = study.decision->layouts;
  for (size_t i = 0; i < layouts.size(); ++i) {
    if (!layouts[i].objective) continue;
    chart.bars.push_back({.label = layouts[i].name,
                          .color = i,
                          .value = *layouts[i].objective,
                          .text = results::format_metric(study.metric, *layouts[i].objective),
                          .withheld = !layouts[i].passed});
  }
  if (chart.bars.size() < 2) chart.bars.clear();
  return chart;
}

Section layouts_section(const Study& study) {
  const decision::Decision& decision = *study.decision;
  Section section{.title = "Layouts"};
  Notes notes;
  if (!decision.suite.empty()) {
    section.lead = fmt::format("Ranked by {} in suite {}.", results::metric_title(study.metric),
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
  Grid effects =
      make_grid("Each setting alone", {"Setting", "From", "To"}, {"Effect"}, {"Measured between"});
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
  Grid grid = make_grid("", {"Layout", "Gate", "Suite"}, {}, {"State", "Because"});
  for (const Assessment& layout : decision.layouts) {
    for (const results::GateResult& gate : layout.gates) {
      constexpr Tone kTones[] = {Tone::kGood, Tone::kBad, Tone::kWarning, Tone::kMuted};
      grid.table.rows.push_back(
          {layout.name, gate.gate, gate.suite,
           Cell(to_lower(spelled_out(name_of(gate.state))), kTones[static_cast<int>(gate.state)]),
           gate.message});
    }
  }
  add_block(section, std::move(grid));
  return section;
}

}  // namespace

Document compose(const Study& study) {
  const std::vector<SuiteView> suites = suites_of(study);
  Document document{.title = study.title,
                    .subtitle = subtitle_of(study),
                    .verdict = verdict_of(study),
                    .message = study.message,
                    .simulated = is_simulated(study),
                    .caveats = caveats_of(study)};
  std::vector<Section>& sections = document.sections;
  if (study.decision) {
    document.highlights = highlights_of(study);
    sections.push_back(layouts_section(study));
  }
  std::multimap<int, Section> by_place;
  for (const SuiteView& suite : suites) {
    if (suite.name == api::kSoakSuite) continue;
    by_place.emplace(place_of(study, suite), suite_section(study, suite));
  }
  for (auto& [place, section] : by_place) sections.push_back(std::move(section));
  sections.push_back(limits_section(suites));
  sections.push_back(gpu_section(study, suites));
  for (const SuiteView& suite : suites) {
    if (suite.name == api::kSoakSuite) sections.push_back(soak_section(study, suite));
  }
  if (study.decision) sections.push_back(gates_section(*study.decision));
  sections.push_back(failures_section(suites));
  sections.push_back(provenance_section(study));
  std::erase_if(sections, [](const Section& section) { return section.blocks.empty(); });
  return document;
}

Document compose(const results::Comparison& comparison, const std::string& old_name,
                 const std::string& new_name) {
  Document document{.title = fmt::format("{} → {}", old_name, new_name),
                    .subtitle = fmt::format("Median {}, each case judged alone",
                                            results::metric_title(comparison.metric)),
                    .simulated = comparison.simulated,
                    .caveats = comparison.warnings};
  if (comparison.simulated) document.caveats.insert(document.caveats.begin(), kSimulatedCaveat);
  Grid grid = make_grid("", {"Suite", "Case"}, {"Old", "New", "Change"}, {"Verdict", "Why"});
  for (const results::CaseComparison& one : comparison.cases) {
    const auto figure = [&](const results::Standing& side) {
      return side.figure ? Cell(results::format_metric(comparison.metric, *side.figure))
                         : Cell(kNoFigure);
    };
    const std::string interval = interval_cell(one.low_percent, one.high_percent).text;
    grid.table.rows.push_back(
        {one.suite, one.name, figure(one.before), figure(one.after),
         change_cell(one.change_percent, tone_of(one.verdict)),
         Cell(to_lower(name_of(one.verdict)), tone_of(one.verdict)),
         Cell(one.note.empty() ? "95%: " + interval : one.note, Tone::kMuted)});
  }
  add_block(document.sections.emplace_back(), std::move(grid));
  return document;
}

std::string summarize_run(const results::Run& run, const Terminal& terminal) {
  Document document = compose(Study{.subjects = {{.name = "this run", .runs = {run}}}});
  document.subtitle.clear();
  return render_text(document, terminal, false);
}

}  // namespace relayout::report
