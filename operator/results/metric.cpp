#include "results/metric.h"

#include <cmath>

#include "base/text.h"
#include "results/format.h"
#include "results/statistics.h"

namespace relayout::results {

std::optional<double> Gauge::figure(const Round& round) const {
  const auto p95 = [](const std::optional<Percentiles>& latency) {
    return latency ? std::optional(latency->p95) : std::nullopt;
  };
  switch (metric) {
    case api::Metric::kOutputThroughput:
      return round.output_tokens_per_second;
    case api::Metric::kOutputThroughputPerGpu:
      if (!round.output_tokens_per_second || gpus <= 0) return std::nullopt;
      return *round.output_tokens_per_second / gpus;
    case api::Metric::kAnswersPerMinute:
      return round.answers_per_minute;
    case api::Metric::kAnswerStartP95:
      return p95(round.answer_start_ms);
    case api::Metric::kTtftP95:
      return p95(round.ttft_ms);
    case api::Metric::kTokensPerJoule:
      return round.tokens_per_joule;
  }
  return std::nullopt;
}

std::optional<double> Gauge::typical(std::span<const Round> rounds) const {
  std::vector<double> figures;
  for (const Round& round : rounds) {
    if (const auto value = figure(round)) figures.push_back(*value);
  }
  return figures.empty() ? std::nullopt : std::optional(median(std::move(figures)));
}

std::optional<double> Gauge::score(const Round& round) const {
  const auto value = figure(round);
  if (round.disturbed || !value || !std::isnormal(*value) || *value < 0) return std::nullopt;
  return lower_is_better(metric) ? -std::log(*value) : std::log(*value);
}

std::optional<std::vector<double>> Gauge::scores(std::span<const Round> rounds) const {
  if (rounds.empty()) return std::nullopt;
  std::vector<double> all;
  for (const Round& round : rounds) {
    const auto value = score(round);
    if (!value) return std::nullopt;
    all.push_back(*value);
  }
  return all;
}

bool lower_is_better(api::Metric metric) {
  return metric == api::Metric::kAnswerStartP95 || metric == api::Metric::kTtftP95;
}

double change_percent(api::Metric metric, double gain) {
  return 100 * std::expm1(lower_is_better(metric) ? -gain : gain);
}

double gain_percent(api::Metric metric, double gain) {
  return std::copysign(change_percent(metric, gain), gain);
}

std::string_view metric_title(api::Metric metric) {
  switch (metric) {
    case api::Metric::kOutputThroughput:
      return "output throughput";
    case api::Metric::kOutputThroughputPerGpu:
      return "output throughput per GPU";
    case api::Metric::kAnswersPerMinute:
      return "answers a minute";
    case api::Metric::kAnswerStartP95:
      return "p95 time to the visible answer";
    case api::Metric::kTtftP95:
      return "p95 time to first token";
    case api::Metric::kTokensPerJoule:
      return "tokens per joule";
  }
  return "";
}

std::string format_metric(api::Metric metric, double figure) {
  switch (metric) {
    case api::Metric::kOutputThroughput:
      return format_figure(figure) + " tok/s";
    case api::Metric::kOutputThroughputPerGpu:
      return format_figure(figure) + " tok/s per GPU";
    case api::Metric::kAnswersPerMinute:
      return format_figure(figure) + " answers/min";
    case api::Metric::kTokensPerJoule:
      return format_figure(figure) + " tok/J";
    case api::Metric::kAnswerStartP95:
    case api::Metric::kTtftP95:
      break;
  }
  return format_latency(figure);
}

api::Metric parse_metric(std::string_view name) {
  std::optional<api::Metric> found;
  std::vector<std::string> names;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<api::Metric>>([&](auto known) {
    if (to_lower(names.emplace_back(name_of(known.value))) == to_lower(name)) found = known.value;
  });
  if (!found) throw BadInput("\"{}\" is not a metric; use {}", name, join_words(names, "or"));
  return *found;
}

bool same_requests(std::span<const Round> a, std::span<const Round> b) {
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    const bool known = !a[i].fingerprint.empty() && !b[i].fingerprint.empty();
    if (known && a[i].fingerprint != b[i].fingerprint) return false;
  }
  return true;
}

}  // namespace relayout::results
