#include <fmt/ranges.h>

#include <algorithm>

#include "base/figures.h"
#include "base/text.h"
#include "report/cost.h"
#include "report/fidelity_blocks.h"
#include "report/sections.h"
#include "results/findings.h"

namespace relayout::report {
namespace {

using results::Percentiles;

void add_row(Grid& grid, const Entry& entry, std::vector<Cell> cells) {
  cells.insert(cells.begin(), {entry.case_label, entry.layout_label});
  grid.table.rows.push_back(std::move(cells));
}

Cell per_answer(std::optional<int64_t> tokens, std::optional<int64_t> answers) {
  return count_cell(tokens && answers > 0 ? std::optional((*tokens + *answers / 2) / *answers)
                                          : std::nullopt);
}

Grid throughput_grid(const Study& study, const SuiteView& suite) {
  Grid grid = render::make_grid("Throughput", {"Case", "Layout"},
                                {"Tok/s", "Change", "Cost/M", "Answers/min", "Tokens/answer",
                                 "Tok/J", "Cached", "Rounds", "Valid", "Drained"});
  for (const Entry& entry : suite.entries) {
    const results::Round& summary = entry.summary;
    const bool chat = suite.traits().conversational;
    add_row(grid, entry,
            {figure_cell(summary.output_tokens_per_second),
             entry.against_first ? change_cell(*entry.against_first) : Cell(),
             cost_cell(token_cost(study, *entry.subject, summary.output_tokens_per_second)),
             chat ? figure_cell(summary.answers_per_minute) : Cell(),
             chat ? per_answer(summary.output_tokens, summary.answers) : Cell(),
             figure_cell(summary.tokens_per_joule),
             percent_cell(results::cached_percent(summary.cached_tokens, summary.prompt_tokens)),
             count_cell(std::ssize(entry.sample.rounds())),
             validity_cell(summary.valid, summary.requests),
             summary.drained > 0 ? count_cell(summary.drained) : Cell()});
  }
  return grid;
}

Grid latency_grid(const SuiteView& suite) {
  Grid grid = render::make_grid("Latency", {"Case", "Layout"},
                                {"TTFT p50", "TTFT p95", "Answer p50", "Answer p95", "TPOT p50",
                                 "TPOT p95", "Total p50", "Total p95"});
  for (const Entry& entry : suite.entries) {
    const results::Round& summary = entry.summary;
    // Outside chat, the first token is the answer's start or there is no answer to speak of.
    const auto answer = suite.traits().conversational ? summary.answer_start_ms : std::nullopt;
    std::vector<Cell> cells;
    for (const auto& latency : {summary.ttft_ms, answer, summary.tpot_ms, summary.latency_ms}) {
      cells.push_back(latency_cell(latency, &Percentiles::p50));
      cells.push_back(latency_cell(latency, &Percentiles::p95));
    }
    add_row(grid, entry, std::move(cells));
  }
  return grid;
}

Grid breakdown_grid(const SuiteView& suite, std::string title, std::string key,
                    std::vector<results::Breakdown> results::Round::* parts) {
  Grid grid = render::make_grid(
      std::move(title), {"Case", "Layout", std::move(key)},
      {"Answers", "TTFT p50", "TTFT p95", "Answer p50", "Answer p95", "Total p50", "Cached"});
  grid.detail = !suite.entries.front().layout_label.empty();
  for (const Entry& entry : suite.entries) {
    if ((entry.summary.*parts).size() < 2) continue;
    for (const results::Breakdown& part : entry.summary.*parts) {
      add_row(grid, entry,
              {part.document_tokens      ? count_cell(part.document_tokens)
               : part.name == "followUp" ? Cell("follow-up")
                                         : Cell(part.name),
               count_cell(part.answers), latency_cell(part.ttft_ms, &Percentiles::p50),
               latency_cell(part.ttft_ms, &Percentiles::p95),
               latency_cell(part.answer_start_ms, &Percentiles::p50),
               latency_cell(part.answer_start_ms, &Percentiles::p95),
               latency_cell(part.latency_ms, &Percentiles::p50),
               percent_cell(results::cached_percent(part.cached_tokens, part.prompt_tokens))});
    }
  }
  return grid;
}

Grid arrival_grid(const SuiteView& suite) {
  Grid grid = render::make_grid("Requests a second", {"Case", "Layout"},
                                {"Offered", "Sent", "Goodput", "Good"}, {"Limits", "State"});
  for (const Entry& entry : suite.entries) {
    if (const auto& load = entry.summary.arrivals) {
      add_row(
          grid, entry,
          {figure_cell(load->offered_rate), figure_cell(load->sent_rate),
           figure_cell(load->goodput), load->good_percent ? format_share(*load->good_percent) : "",
           load->limits, Cell(load->overloaded ? "overloaded" : "", Tone::kWarning)});
    }
  }
  return grid;
}

Grid acceptance_grid(const SuiteView& suite) {
  Grid grid = render::make_grid("", {"Check", "Layout"}, {}, {"Result", "Detail"});
  for (const Entry& entry : suite.entries) {
    if (const auto& check = entry.summary.acceptance) {
      grid.table.rows.push_back(
          {entry.case_name, entry.layout_label,
           check->passed ? Cell("passed", Tone::kGood) : Cell("failed", Tone::kBad),
           check->detail});
    }
  }
  return grid;
}

std::string in_words(const results::Scaling& scaling) {
  const std::string step = fmt::format("From {} to {}", scaling.from, scaling.to);
  if (!scaling.throughput_percent)
    return step + ", no change is quoted: a case lacks clean figures.";
  return fmt::format(
      "{}, throughput changes by {}{}.", step, format_change(*scaling.throughput_percent),
      scaling.wait_percent ? " and the median wait by " + format_change(*scaling.wait_percent)
                           : "");
}

std::string in_words(const results::CacheEffect& effect) {
  const std::string cached =
      effect.cached_percent
          ? fmt::format("The server reported {} cached tokens, {:.0f}% of the warm prompts.",
                        count_cell(effect.cached_tokens).text, *effect.cached_percent)
          : "The server gave no count of cached tokens.";
  if (!effect.throughput_ratio) return "No change is quoted: a case lacks clean figures. " + cached;
  return fmt::format("Warm gives {:.1f}× the throughput of cold{}. {}", *effect.throughput_ratio,
                     effect.ttft_percent
                         ? ", and changes the median TTFT by " + format_change(*effect.ttft_percent)
                         : "",
                     cached);
}

std::string in_words(const results::Capacity& capacity) {
  const auto& overloaded = capacity.lowest_overloaded_rate;
  if (!capacity.highest_clean_rate && !overloaded) {
    return "The lowest rate had failures, so no failure-free capacity is shown.";
  }
  std::vector<std::string> clauses;
  if (capacity.highest_clean_rate) {
    clauses.push_back(fmt::format("The highest rate without a failure is {:g} requests/s",
                                  *capacity.highest_clean_rate));
  }
  if (overloaded) {
    clauses.push_back(fmt::format("{} server was overloaded at {:g} requests/s",
                                  clauses.empty() ? "The" : "the", *overloaded));
  }
  if (capacity.best_goodput) {
    clauses.push_back(
        fmt::format("the best goodput is {} requests/s", format_figure(*capacity.best_goodput)));
  }
  return fmt::format("{}.", fmt::join(clauses, "; "));
}

// The tables only say "withheld".
void add_reasons_for_withholding(Notes& notes, const SuiteView& suite) {
  for (const Entry& entry : suite.entries) {
    const auto& comparison = entry.against_first;
    if (!comparison || comparison->verdict != decision::Verdict::kWithheld) continue;
    // Invalid responses have a section of their own.
    if (entry.summary.valid + results::lapses_in(entry.summary) < entry.summary.requests) continue;
    notes.items.push_back(fmt::format("{} at {}: No change is quoted: {}.", entry.layout_label,
                                      entry.case_name, comparison->note));
  }
}

// Over all of a suite's cases, where any response was invalid.
void add_validity_totals(Notes& notes, const Study& study, const SuiteView& suite) {
  if (!has_several_cases(suite)) return;
  bool any_invalid = false;
  std::vector<std::string> totals;
  for (const Subject& subject : study.subjects) {
    const results::Round all = results::summary_of_cases(runs_of(subject).cases(suite.name));
    if (all.requests == 0) continue;
    any_invalid |= all.valid < all.requests;
    totals.push_back(validity_cell(all.valid, all.requests).text +
                     (study.subjects.size() > 1 ? " on " + subject.name : ""));
  }
  if (any_invalid) notes.items.push_back(fmt::format("Valid in all: {}.", join_words(totals)));
}

// Whether every round beside one of the first layout's has the same fingerprint, and a known one.
bool fingerprints_match(const SuiteView& suite) {
  bool compared = false;
  const Entry* first = nullptr;
  for (const Entry& entry : suite.entries) {
    const std::vector<results::Round> rounds = entry.sample.rounds();
    if (std::ranges::any_of(rounds, [](const auto& round) { return round.fingerprint.empty(); })) {
      return false;
    }
    if (first == nullptr || first->case_name != entry.case_name) {
      first = &entry;
      continue;
    }
    if (!decision::same_requests(first->sample.rounds(), rounds)) return false;
    compared = true;
  }
  return compared;
}

Notes findings_notes(const Study& study, const SuiteView& suite) {
  Notes notes;
  for (const Subject& subject : study.subjects) {
    const results::Findings findings = results::findings_of(merged_run(subject));
    const auto add = [&](const auto& list) {
      for (const auto& finding : list) {
        if (finding.suite != suite.name) continue;
        notes.items.push_back((study.subjects.size() > 1 ? subject.name + ": " : "") +
                              in_words(finding));
      }
    };
    add(findings.scaling);
    add(findings.prefix_cache);
    add(findings.capacity);
  }
  add_reasons_for_withholding(notes, suite);
  add_validity_totals(notes, study, suite);
  return notes;
}

void add_entries(SuiteView& suite, const Study& study, const std::string& name, bool labelled) {
  constexpr auto kThroughput = api::Metric::kOutputThroughput;
  const decision::CaseSample first =
      runs_of(study.subjects.front()).sample(suite.name, name, kThroughput);
  for (size_t i = 0; i < study.subjects.size(); ++i) {
    const Subject& subject = study.subjects[i];
    Entry entry{.subject = &subject,
                .color = i,
                .case_name = name,
                .layout_label = study.subjects.size() > 1 ? subject.name : "",
                .case_label = labelled ? name : "",
                .sample = runs_of(subject).sample(suite.name, name, kThroughput)};
    if (entry.sample.launches.empty()) continue;
    entry.summary = results::summary_of_cases(entry.sample.launches);
    if (i > 0 && !first.launches.empty()) {
      entry.against_first = decision::compare_case(first, entry.sample, study.margins);
    }
    suite.entries.push_back(std::move(entry));
  }
}

std::string lead_of(const SuiteView& suite) {
  switch (suite.kind) {
    case api::SuiteKind::kChat:
      return fmt::format(
          "Conversations{}. TTFT ends at the first token, reasoning included; Answer, at the first "
          "visible text.",
          suite.entries.front().case_label.empty() ? " at " + suite.entries.front().case_name : "");
    case api::SuiteKind::kPrefixCache:
      return "The same requests, with the prefix cache cold and then warm.";
    case api::SuiteKind::kMatrix:
      return "Fixed lengths. Figures are medians of rounds, and count valid responses only.";
    case api::SuiteKind::kArrival:
      return "Open loop: latency counts from the planned send time.";
    case api::SuiteKind::kCapacity:
      return "The most users whose conversations stay within the limits.";
    case api::SuiteKind::kFidelity:
      return "Greedy continuations of the same prompts. Noise is a layout's divergence from "
             "itself.";
    case api::SuiteKind::kAcceptance:
      break;
  }
  return "";
}

}  // namespace

std::vector<SuiteView> suites_of(const Study& study) {
  std::vector<SuiteView> suites;
  std::map<std::string, std::vector<std::string>> cases;
  for (const Subject& subject : study.subjects) {
    for (const results::Case* one : runs_of(subject).cases()) {
      std::vector<std::string>& names = cases[one->suite];
      if (names.empty()) suites.push_back({one->suite, one->shown_as()});
      if (std::ranges::count(names, one->name) == 0) names.push_back(one->name);
    }
  }
  for (SuiteView& suite : suites) {
    const std::vector<std::string>& names = cases[suite.name];
    // A chat suite's lead names its only case.
    const bool labelled = names.size() > 1 || !suite.traits().conversational;
    for (const std::string& name : names) add_entries(suite, study, name, labelled);
  }
  return suites;
}

Section suite_section(const Study& study, const SuiteView& suite) {
  Section section{.title = "Suite " + suite.name, .lead = lead_of(suite)};
  add_block(section, acceptance_grid(suite));
  if (suite.kind == api::SuiteKind::kFidelity) add_fidelity_blocks(section, suite);
  if (!suite.traits().measures_speed) return section;
  if (suite.kind == api::SuiteKind::kCapacity) {
    add_capacity_blocks(section, suite);
    return section;
  }
  if (fingerprints_match(suite)) section.lead += " The layouts' request fingerprints match.";
  add_block(section, throughput_chart(study, suite));
  if (suite.traits().cold_and_warm) add_block(section, ttft_chart(suite));
  // With one case, the objective's plot is the summary's.
  const bool in_summary =
      study.decision && study.decision->suite == suite.name && !has_several_cases(suite);
  if (suite.traits().conversational && !in_summary) add_block(section, trade_off_plot(suite));
  add_block(section, findings_notes(study, suite));
  add_block(section, arrival_grid(suite));
  add_block(section, throughput_grid(study, suite));
  add_block(section, latency_grid(suite));
  add_block(section, context_plot(suite, "Time to first token, by context size",
                                  &results::Latencies::ttft_ms));
  add_block(section, context_plot(suite, "Time to the visible answer, by context size",
                                  &results::Latencies::answer_start_ms));
  add_block(section, breakdown_grid(suite, "By initial document size", "Tokens",
                                    &results::Round::by_document));
  add_block(section,
            breakdown_grid(suite, "First turns and follow-ups", "Turn", &results::Round::by_turn));
  return section;
}

Section soak_section(const Study& study, const SuiteView& soak) {
  Section section{.title = "Soak",
                  .lead =
                      "The winner under the objective's load. Drift compares the last tenth of the "
                      "window with the first."};
  Plot throughput = soak_plot(soak, &results::Drift::output_tokens_per_second, 1);
  throughput.title = "Throughput";
  throughput.y_title = "Output tokens a second";
  add_block(section, std::move(throughput));
  Plot latency = soak_plot(soak, &results::Drift::latency_ms, 0.001);
  latency.title = "Median latency";
  latency.y_title = "Seconds";
  add_block(section, std::move(latency));

  Grid counts = render::make_grid(
      "", {"Case", "Layout"},
      {"Window", "Answers", "With the drain", "Drain", "Tok/s", "Drift", "Latency drift"});
  Notes notes;
  for (const Entry& entry : soak.entries) {
    const results::Round& summary = entry.summary;
    const results::Drift drift = summary.drift.value_or(results::Drift{});
    const std::chrono::seconds window(std::llround(summary.duration_seconds.value_or(0)));
    add_row(counts, entry,
            {format_duration(window), count_cell(summary.answers),
             validity_cell(summary.valid, summary.requests),
             summary.drain_seconds ? latency_cell(*summary.drain_seconds * 1000) : Cell(),
             figure_cell(summary.output_tokens_per_second), change_cell(drift.throughput_percent),
             change_cell(drift.latency_percent)});
    if (!summary.finish_reasons.empty()) {
      notes.items.push_back(fmt::format("Finish reasons at {}: {}.", entry.case_name,
                                        format_counts(summary.finish_reasons)));
    }
  }
  if (study.soak_restarts) {
    notes.items.push_back(fmt::format("Restarts: {} of workers, and {} of the gateway.",
                                      study.soak_restarts->workers, study.soak_restarts->gateway));
  }
  add_block(section, std::move(counts));
  add_block(section, std::move(notes));
  return section;
}

}  // namespace relayout::report
