#include "decision/metric.h"

#include <cmath>

#include "base/figures.h"
#include "base/text.h"
#include "decision/capacity.h"
#include "results/statistics.h"

namespace relayout::decision {
namespace {

struct MetricTraits {
  std::string_view title;
  // A rate has these two; a latency has the third, and is judged by its p95.
  std::string_view unit;
  std::optional<double> Round::* rate = nullptr;
  std::optional<results::Percentiles> results::Latencies::* latency = nullptr;
};

MetricTraits metric_traits(api::Metric metric) {
  switch (metric) {
    case api::Metric::kOutputThroughput:
      break;
    case api::Metric::kOutputThroughputPerGpu:
      return {"output throughput per GPU", "tok/s per GPU", &Round::output_tokens_per_second};
    case api::Metric::kAnswersPerMinute:
      return {"answers a minute", "answers/min", &Round::answers_per_minute};
    case api::Metric::kAnswerStartP95:
      return {.title = "p95 time to the visible answer", .latency = &Round::answer_start_ms};
    case api::Metric::kTtftP95:
      return {.title = "p95 time to first token", .latency = &Round::ttft_ms};
    case api::Metric::kTokensPerJoule:
      return {"tokens per joule", "tok/J", &Round::tokens_per_joule};
    case api::Metric::kUsersWithinLimits:
      return {.title = "users within the limits"};
  }
  return {"output throughput", "tok/s", &Round::output_tokens_per_second};
}

}  // namespace

std::optional<double> Gauge::figure(const Round& round) const {
  if (metric == api::Metric::kUsersWithinLimits) return round.users_within_limits;
  const MetricTraits traits = metric_traits(metric);
  if (traits.latency != nullptr) {
    const auto& latency = round.*traits.latency;
    return latency ? std::optional(latency->p95) : std::nullopt;
  }
  const std::optional<double> rate = round.*traits.rate;
  if (metric != api::Metric::kOutputThroughputPerGpu) return rate;
  return rate && gpus > 0 ? std::optional(*rate / gpus) : std::nullopt;
}

std::optional<double> Gauge::typical(std::span<const Round> rounds) const {
  std::vector<double> figures;
  for (const Round& round : rounds) {
    if (const auto value = figure(round)) figures.push_back(*value);
  }
  return figures.empty() ? std::nullopt : std::optional(results::median(std::move(figures)));
}

std::optional<std::vector<double>> Gauge::scores(std::span<const Round> rounds) const {
  if (rounds.empty()) return std::nullopt;
  std::vector<double> all;
  for (const Round& round : rounds) {
    auto value = figure(round);
    if (round.users_within_limits == 0) {
      // Its other figures are of a load that broke the limits.
      if (metric != api::Metric::kUsersWithinLimits) return std::nullopt;
      value = kScoreOfNoUser;
    }
    if (round.disturbed || !value || !std::isnormal(*value) || *value < 0) return std::nullopt;
    all.push_back(lower_is_better(metric) ? -std::log(*value) : std::log(*value));
  }
  return all;
}

bool lower_is_better(api::Metric metric) { return metric_traits(metric).latency != nullptr; }

double change_percent(api::Metric metric, double gain) {
  return 100 * std::expm1(lower_is_better(metric) ? -gain : gain);
}

double gain_percent(api::Metric metric, double gain) {
  return std::copysign(change_percent(metric, gain), gain);
}

std::string_view metric_title(api::Metric metric) { return metric_traits(metric).title; }

std::string format_users(double users) {
  return format_number(users, users == std::floor(users) ? 0 : 1);
}

std::string format_metric(api::Metric metric, double figure) {
  if (metric == api::Metric::kUsersWithinLimits) {
    return format_users(figure) + (figure == 1 ? " user" : " users");
  }
  if (lower_is_better(metric)) return format_latency(figure);
  return fmt::format("{} {}", format_figure(figure), metric_traits(metric).unit);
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

}  // namespace relayout::decision
