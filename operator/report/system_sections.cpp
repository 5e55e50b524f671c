#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/figures.h"
#include "base/text.h"
#include "report/sections.h"

namespace relayout::report {
namespace {

using results::GpuTelemetry;

constexpr double kGibibytesPerByte = 1.0 / (1 << 30);
constexpr size_t kMostExcerpts = 24;

std::vector<GpuTelemetry> gpus_of(const Subject& subject) {
  std::vector<GpuTelemetry> gpus = results::summary_of_cases(runs_of(subject).cases()).gpus;
  std::erase_if(gpus, [](const GpuTelemetry& gpu) { return gpu.uuid.empty(); });
  return gpus;
}

Cell error_cell(std::optional<int64_t> errors) {
  return errors > 0 ? Cell(count_cell(errors).text, Tone::kBad) : count_cell(errors);
}

std::vector<Cell> gpu_row(const GpuTelemetry& gpu) {
  std::vector<std::string> notes = gpu.notes;
  if (gpu.shared) notes.emplace_back("shared");
  if (gpu.frozen) notes.emplace_back("frozen readings");
  if (gpu.dropped_samples > 0) notes.push_back(count_of(gpu.dropped_samples, "dropped reading"));
  return {gpu.uuid,
          memory_cell(gpu.min_free_bytes),
          memory_cell(gpu.peak_used_bytes),
          percent_cell(gpu.mean_utilization_percent),
          figure_cell(gpu.mean_power_watts),
          figure_cell(gpu.peak_power_watts),
          error_cell(gpu.ecc_errors),
          error_cell(gpu.xid_errors),
          count_cell(gpu.samples),
          Cell(fmt::format("{}", fmt::join(notes, "; ")), Tone::kMuted)};
}

// From the first suite that has readings. All subjects get one scale.
void add_gpu_plots(Section& section, const Subject& subject, const std::vector<SuiteView>& suites,
                   const GpuTelemetry& ceiling) {
  for (const SuiteView& suite : suites) {
    Plot memory = gpu_plot(subject, suite, &GpuTelemetry::memory_used_bytes, kGibibytesPerByte);
    Plot power = gpu_plot(subject, suite, &GpuTelemetry::power_watts, 1);
    if (memory.lines.empty() && power.lines.empty()) continue;
    memory.title = subject.name + ": memory in use";
    memory.y_title = "GiB";
    memory.y_reach = ceiling.memory_total_bytes.value_or(0) * kGibibytesPerByte;
    power.title = subject.name + ": power";
    power.y_title = "Watts";
    power.y_reach = ceiling.peak_power_watts.value_or(0);
    add_block(section, std::move(memory));
    add_block(section, std::move(power));
    return;
  }
}

std::string_view resource_title(results::Resource resource) {
  switch (resource) {
    case results::Resource::kSlots:
      return "slots";
    case results::Resource::kTokenPool:
      return "token pool";
    case results::Resource::kClient:
      return "the client";
    case results::Resource::kCompute:
      break;
  }
  return "compute";
}

std::vector<Cell> keys_of(const SuiteView& suite, const Entry& entry) {
  return {suite.name + " " + entry.case_name, entry.layout_label};
}

void add_row(Grid& grid, std::vector<Cell> keys, const std::vector<Cell>& cells) {
  keys.insert(keys.end(), cells.begin(), cells.end());
  grid.table.rows.push_back(std::move(keys));
}

std::vector<Cell> engine_cells(const results::Round& summary) {
  const auto engine = summary.engine.value_or(results::EngineTelemetry{});
  const auto whole = [](std::optional<double> value) { return value ? format_number(*value) : ""; };
  const std::string slots =
      engine.slots && engine.peak_running ? fmt::format(" of {}", *engine.slots) : "";
  return {whole(engine.peak_running) + slots,
          whole(engine.peak_waiting),
          percent_cell(engine.peak_token_pool_percent),
          percent_cell(engine.cache_hit_percent),
          percent_cell(engine.speculative_accept_percent),
          figure_cell(engine.speculative_accept_length),
          summary.limited_by ? std::string(resource_title(summary.limited_by->resource)) : ""};
}

std::vector<Cell> method_cells(const results::Round& summary) {
  const auto generator = summary.generator.value_or(results::Generator{});
  return {summary.warmup ? validity_cell(summary.warmup->valid, summary.warmup->requests) : Cell(),
          latency_cell(generator.lag_ms, &results::Percentiles::p99),
          percent_cell(generator.cpu_percent),
          count_cell(summary.outside_requests),
          format_counts(summary.finish_reasons),
          summary.fingerprint};
}

std::string evidence_text(const results::Evidence& evidence) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) lines.push_back(fmt::format("{:<10}{}", label, value));
  };
  std::vector<std::string> facts;
  if (evidence.http_status) facts.push_back(fmt::format("HTTP {}", *evidence.http_status));
  if (!evidence.finish_reason.empty()) facts.push_back("finish reason " + evidence.finish_reason);
  if (evidence.prompt_tokens) facts.push_back(count_of(*evidence.prompt_tokens, "prompt token"));
  if (evidence.output_tokens) facts.push_back(count_of(*evidence.output_tokens, "output token"));
  add("Problem", evidence.detail);
  add("Request", evidence.request);
  add("Worker", evidence.worker);
  add("Reply", fmt::format("{}", fmt::join(facts, ", ")));
  add("Token ids", fmt::format("{}", fmt::join(evidence.token_ids, " ")));
  for (const results::Replay& replay : evidence.replays) {
    add("Replay", fmt::format("{}: {}{}", replay.variation, replay.valid ? "valid" : "invalid",
                              replay.detail.empty() ? "" : " (" + replay.detail + ")"));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

// The first of each reason: repeats teach little.
void add_evidence(std::vector<render::Excerpt>& excerpts, const Entry& entry) {
  std::set<std::string> shown;
  for (const results::Round& round : entry.sample.rounds()) {
    for (const results::Evidence& evidence : round.evidence) {
      if (!shown.insert(evidence.reason).second) continue;
      const std::string layout = entry.layout_label.empty() ? "" : entry.layout_label + ", ";
      const std::string title = fmt::format("{}{}: {}", layout, entry.case_name, evidence.reason);
      excerpts.push_back({title, evidence_text(evidence)});
      excerpts.push_back({"What the server sent", evidence.response, true});
    }
  }
}

using Facts = std::vector<std::pair<std::string, std::string>>;

Facts facts_of(const Subject& subject) {
  const results::Provenance& origin = subject.runs.front().provenance;
  const auto list = [](const auto& words, const char* separator) {
    return fmt::format("{}", fmt::join(words, separator));
  };
  std::vector<std::string> uuids = origin.gpu_uuids;
  std::string gpu_model = origin.gpu_model;
  for (const GpuTelemetry& gpu : gpus_of(subject)) {
    if (origin.gpu_uuids.empty()) uuids.push_back(gpu.uuid);
    if (gpu_model.empty()) gpu_model = gpu.model;
  }
  return {{"Date", origin.date ? format_time(*origin.date) : ""},
          {"Server", origin.url},
          {"Model", origin.model},
          {"Model revision", origin.model_revision},
          {"Engine", std::string(trim(origin.engine + " " + origin.engine_version))},
          {"Image", origin.image},
          {"Image digests", list(origin.image_digests, ", ")},
          {"Command", list(origin.command_line, " ")},
          {"Nodes", list(origin.nodes, ", ")},
          {"GPU model", gpu_model},
          {"GPUs", list(uuids, ", ")},
          {"Seed", origin.seed ? std::to_string(*origin.seed) : ""},
          {"relayout", origin.relayout_version}};
}

}  // namespace

Section gpu_section(const Study& study, const std::vector<SuiteView>& suites) {
  Section section{
      .title = "GPUs",
      .lead =
          "A line for each GPU, named by the end of its UUID: an average would hide the tightest.",
      .short_form = ShortForm::kNothing};
  GpuTelemetry ceiling;
  for (const Subject& subject : study.subjects) {
    for (const GpuTelemetry& gpu : gpus_of(subject)) {
      ceiling.memory_total_bytes = std::max(ceiling.memory_total_bytes, gpu.memory_total_bytes);
      ceiling.peak_power_watts = std::max(ceiling.peak_power_watts, gpu.peak_power_watts);
    }
  }
  for (const Subject& subject : study.subjects) {
    add_gpu_plots(section, subject, suites, ceiling);
    Grid grid = render::make_grid(
        subject.name + ": each GPU over all rounds", {"GPU"},
        {"Least free", "Peak used", "Busy", "Mean W", "Peak W", "ECC", "XID", "Samples"},
        {"Notes"});
    grid.detail = true;
    for (const GpuTelemetry& gpu : gpus_of(subject)) grid.table.rows.push_back(gpu_row(gpu));
    add_block(section, std::move(grid));
  }
  return section;
}

Section limits_section(const std::vector<SuiteView>& suites) {
  Section section{.title = "What set the limit"};
  Grid engines = render::make_grid(
      "At the engines' peak", {"Case", "Layout"},
      {"Running", "Waiting", "Token pool", "Cache hits", "Drafts kept", "Tokens/step"}, {"Limit"});
  Grid method = render::make_grid("The load generator", {"Case", "Layout"},
                                  {"Warm-ups", "Lag p99", "CPU", "Outside"},
                                  {"Finish reasons", "Fingerprint"});
  method.detail = true;
  for (const SuiteView& suite : suites) {
    if (!suite.traits().measures_speed) continue;
    for (const Entry& entry : suite.entries) {
      if (entry.summary.engine || entry.summary.limited_by)
        add_row(engines, keys_of(suite, entry), engine_cells(entry.summary));
      add_row(method, keys_of(suite, entry), method_cells(entry.summary));
    }
  }
  add_block(section, std::move(engines));
  add_block(section, std::move(method));
  return section;
}

Section failures_section(const std::vector<SuiteView>& suites) {
  Section section{.title = "Invalid responses",
                  .lead = "They stay in the denominator, and earn no tokens."};
  Grid grid = render::make_grid("", {"Case", "Layout"}, {"Invalid", "Of"}, {"Reasons"});
  std::vector<render::Excerpt> excerpts;
  for (const SuiteView& suite : suites) {
    for (const Entry& entry : suite.entries) {
      const results::Round& summary = entry.summary;
      if (summary.valid == summary.requests) continue;
      add_row(grid, keys_of(suite, entry),
              {count_cell(summary.requests - summary.valid), count_cell(summary.requests),
               format_counts(summary.invalid)});
      add_evidence(excerpts, entry);
    }
  }
  add_block(section, std::move(grid));
  for (render::Excerpt& excerpt :
       std::span(excerpts).first(std::min(excerpts.size(), kMostExcerpts))) {
    add_block(section, std::move(excerpt));
  }
  if (excerpts.size() > kMostExcerpts)
    add_block(section, Notes{{"The JSON report has the rest of the evidence."}});
  return section;
}

Section provenance_section(const Study& study) {
  std::vector<std::string> names;
  std::vector<Facts> facts;  // Of each of those.
  for (const Subject& subject : study.subjects) {
    if (subject.runs.empty()) continue;
    names.push_back(subject.name);
    facts.push_back(facts_of(subject));
  }
  Grid grid = render::make_grid("", {"Fact", "Layout"}, {}, {"Value"});
  for (size_t line = 0; !facts.empty() && line < facts.front().size(); ++line) {
    std::map<std::string, std::vector<std::string>> sharing;
    for (size_t i = 0; i < names.size(); ++i) sharing[facts[i][line].second].push_back(names[i]);
    for (const Facts& own : facts) {
      const auto& [label, value] = own[line];
      const std::vector<std::string> who = std::exchange(sharing[value], {});
      if (value.empty() || who.empty()) continue;
      const std::string layouts = who.size() == names.size() ? "all" : join_words(who);
      grid.table.rows.push_back(
          {label, Cell(names.size() > 1 ? layouts : "", Tone::kMuted), value});
    }
  }
  Section section{.title = "Provenance", .short_form = ShortForm::kNothing};
  add_block(section, std::move(grid));
  return section;
}

}  // namespace relayout::report
