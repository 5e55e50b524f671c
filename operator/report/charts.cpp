#include <algorithm>
#include <cmath>
#include <map>

#include "base/figures.h"
#include "report/sections.h"
#include "results/storage.h"

namespace relayout::report {
namespace {

render::Line& line_for(Plot& plot, const std::string& label, size_t color) {
  const auto line = std::ranges::find(plot.lines, label, &render::Line::label);
  return line != plot.lines.end() ? *line : plot.lines.emplace_back(render::Line{label, color});
}

// Cold and warm are compared within a layout; other cases are compared between layouts.
void label_bars(BarChart& chart, const SuiteView& suite) {
  if (!suite.traits().cold_and_warm && !suite.entries.front().layout_label.empty()) return;
  std::multimap<size_t, render::Bar> by_layout;
  for (render::Bar& bar : std::exchange(chart.bars, {})) {
    std::swap(bar.group, bar.label);
    by_layout.emplace(bar.color, bar);
  }
  for (auto& [layout, bar] : by_layout) chart.bars.push_back(std::move(bar));
}

void add_points(render::Line& line, const results::Series& series, double x_scale, double y_scale) {
  for (size_t i = 0; i < std::min(series.seconds.size(), series.values.size()); ++i) {
    line.points.push_back({series.seconds[i] * x_scale, series.values[i] * y_scale});
  }
}

// Seconds for a short span, and minutes for a long one. Returns the factor from seconds.
double choose_time_unit(Plot& plot, double seconds, std::string_view what) {
  const bool minutes = seconds > 300;
  plot.x_title = fmt::format("{} {}", minutes ? "Minutes" : "Seconds", what);
  return minutes ? 1.0 / 60 : 1;
}

}  // namespace

BarChart throughput_chart(const Study& study, const SuiteView& suite) {
  BarChart chart{
      .title = "Output tokens a second",
      .caption = "A bar is the median, a dot is a round, and the line is the 95% interval."};
  for (const Entry& entry : suite.entries) {
    const auto& rate = entry.summary.output_tokens_per_second;
    if (!rate) continue;
    render::Bar bar{.group = entry.case_label,
                    .label = entry.layout_label,
                    .color = entry.color,
                    .value = *rate,
                    .text = format_figure(*rate),
                    .withheld = !results::is_clean(entry.summary)};
    if (entry.against_first && !suite.traits().cold_and_warm) {
      bar.text += " · " + change_cell(*entry.against_first).text;
      bar.withheld = entry.against_first->verdict == decision::Verdict::kWithheld;
    }
    for (const results::Round& round : entry.sample.rounds()) {
      if (round.output_tokens_per_second) bar.rounds.push_back(*round.output_tokens_per_second);
    }
    if (const auto scores = entry.sample.scores()) {
      const auto level = decision::estimate_level(*scores, study.margins.launch_noise_percent);
      bar.interval = {std::exp(level.value - level.margin()),
                      std::exp(level.value + level.margin())};
    }
    chart.bars.push_back(std::move(bar));
  }
  if (std::ranges::any_of(chart.bars, &render::Bar::withheld)) {
    chart.caption += " A pale, dashed bar is a case for which no change is quoted.";
  }
  label_bars(chart, suite);
  return chart;
}

BarChart ttft_chart(const SuiteView& suite) {
  BarChart chart{.title = "Median time to first token", .caption = "Shorter is better."};
  for (const Entry& entry : suite.entries) {
    if (!entry.summary.ttft_ms) continue;
    const double median = entry.summary.ttft_ms->p50;
    chart.bars.push_back(
        {entry.case_label, entry.layout_label, entry.color, median, format_latency(median)});
  }
  label_bars(chart, suite);
  return chart;
}

Plot trade_off_plot(const SuiteView& suite) {
  Plot plot{.title = "Throughput against latency: up and left is better",
            .x_title = "Seconds to the visible answer, p95",
            .y_title = "Output tokens a second"};
  if (suite.entries.size() < 2) return plot;
  for (const Entry& entry : suite.entries) {
    const results::Round& summary = entry.summary;
    if (!summary.answer_start_ms || !summary.output_tokens_per_second) continue;
    line_for(plot, entry.subject->name, entry.color)
        .points.push_back({summary.answer_start_ms->p95 / 1000, *summary.output_tokens_per_second,
                           fmt::format("{}, {}: {} tok/s, {}", entry.subject->name, entry.case_name,
                                       format_figure(*summary.output_tokens_per_second),
                                       format_latency(summary.answer_start_ms->p95))});
  }
  return plot;
}

Plot context_plot(const SuiteView& suite, const std::string& title,
                  std::optional<results::Percentiles> results::Latencies::* latency) {
  const std::string& case_name = suite.entries.back().case_name;
  Plot plot{.title = title,
            .x_title = fmt::format("Initial document in tokens, at {}", case_name),
            .y_title = "Seconds, p95",
            .log_x = true};
  for (const Entry& entry : suite.entries) {
    if (entry.case_name != case_name || entry.summary.by_document.size() < 2) continue;
    for (const results::Breakdown& part : entry.summary.by_document) {
      if (!(part.*latency) || !(part.document_tokens > 0)) continue;
      const double p95 = (part.*latency)->p95;
      line_for(plot, entry.subject->name, entry.color)
          .points.push_back({static_cast<double>(*part.document_tokens), p95 / 1000,
                             fmt::format("{}, {} tokens: {}", entry.subject->name, part.name,
                                         format_latency(p95))});
    }
  }
  return plot;
}

Plot gpu_plot(const Subject& subject, const SuiteView& suite,
              std::optional<results::Series> results::GpuTelemetry::* series, double scale) {
  std::map<std::string, results::Series> by_gpu;
  double elapsed = 0;
  for (const Entry& entry : suite.entries) {
    if (entry.subject != &subject) continue;
    for (const results::Round& round : entry.sample.rounds()) {
      for (const results::GpuTelemetry& gpu : round.gpus) {
        if (!(gpu.*series) || gpu.frozen) continue;
        results::Series& whole = by_gpu[gpu.uuid];
        for (const double second : (gpu.*series)->seconds)
          whole.seconds.push_back(elapsed + second);
        for (const double value : (gpu.*series)->values) whole.values.push_back(value);
      }
      elapsed += round.duration_seconds.value_or(0);
    }
  }
  Plot plot;
  const double time_scale =
      choose_time_unit(plot, elapsed, fmt::format("of suite {}, rounds end to end", suite.name));
  for (const auto& [uuid, whole] : by_gpu) {
    // The table beside the plot has the whole UUID.
    constexpr size_t kTail = 4;
    render::Line line{.label = uuid.substr(uuid.size() - std::min(uuid.size(), kTail)),
                      .color = plot.lines.size()};
    add_points(line, results::thin(whole), time_scale, scale);
    plot.lines.push_back(std::move(line));
  }
  return plot;
}

Plot soak_plot(const SuiteView& soak, results::Series results::Drift::* series, double scale) {
  Plot plot;
  const double seconds = soak.entries.front().summary.duration_seconds.value_or(0);
  const double time_scale = choose_time_unit(plot, seconds, "into the soak");
  for (const Entry& entry : soak.entries) {
    const auto& drift = entry.sample.launches.front()->rounds.front().drift;
    if (!drift) continue;
    const bool one_case = entry.case_label.empty();
    render::Line& line = line_for(plot, one_case ? entry.subject->name : entry.case_name,
                                  one_case ? entry.color : plot.lines.size());
    add_points(line, *drift.*series, time_scale, scale);
  }
  return plot;
}

}  // namespace relayout::report
