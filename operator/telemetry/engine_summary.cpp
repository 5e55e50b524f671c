#include "telemetry/engine_summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "results/storage.h"
#include "telemetry/prometheus.h"

namespace relayout::telemetry {
namespace {

using EngineField = std::optional<double> EngineReading::*;
using Shares = std::map<decltype(Sample::labels), double>;
enum class Combine { kSum, kMax };

double combined(Combine how, double a, double b) {
  return how == Combine::kSum ? a + b : std::max(a, b);
}

// SGLang breaks a count of requests down by priority, and gives its total under priority="". On its
// counters of tokens, by contrast, that label is one share among the others.
void drop_breakdown(std::vector<Sample>& samples, std::string_view name) {
  const auto is_total = [&](const Sample& sample) {
    return sample.name == name && sample.label("priority").empty();
  };
  if (std::ranges::none_of(samples, is_total)) return;
  std::erase_if(samples, [&](const Sample& each) { return each.name == name && !is_total(each); });
}

// The GPUs of one data-parallel rank repeat each other. All other labels part a total into shares.
Shares shares_of(std::span<const Sample> samples, std::string_view name, double most = 1e15) {
  Shares shares;
  for (const Sample& sample : samples) {
    if (sample.name != name || !(sample.value >= 0 && sample.value <= most)) continue;
    auto labels = sample.labels;
    for (const char* rank : {"tp_rank", "pp_rank", "moe_ep_rank"}) labels.erase(rank);
    double& share = shares[std::move(labels)];
    share = std::max(share, sample.value);
  }
  return shares;
}

std::optional<double> value_of(std::span<const Sample> samples, std::string_view name, Combine how,
                               double most = 1e15) {
  std::optional<double> total;
  for (const auto& [labels, share] : shares_of(samples, name, most)) {
    total = combined(how, total.value_or(0), share);
  }
  return total;
}

// An idle rank, whose accepted length reads zero, says nothing about how well drafts do.
std::optional<double> mean_of_drafting_ranks(const Shares& figures, const Shares& lengths) {
  if (figures.empty()) return std::nullopt;
  double sum = 0;
  int count = 0;
  for (const auto& [labels, figure] : figures) {
    const auto length = lengths.find(labels);
    if (length != lengths.end() && length->second == 0) continue;
    sum += figure;
    ++count;
  }
  return sum / std::max(count, 1);
}

// All workers together, at each moment when any of them was read.
std::optional<results::Series> across_workers(std::span<const EngineHistory> histories,
                                              EngineField field, Combine how, double window_seconds,
                                              double scale = 1) {
  std::vector<results::Series> each;
  std::set<double> moments;
  for (const EngineHistory& history : histories) {
    const results::Series& series = each.emplace_back(series_of(history, field));
    if (!covers(series, window_seconds)) return std::nullopt;
    moments.insert(series.seconds.begin(), series.seconds.end());
  }
  results::Series total;
  for (const double moment : moments) {
    double value = 0;
    for (const results::Series& series : each)
      value = combined(how, value, value_at(series, moment));
    total.seconds.push_back(moment);
    total.values.push_back(value * scale);
  }
  return total;
}

// A labelled counter appears with its first increment, so it was zero until then.
std::optional<double> total_increase(std::span<const EngineHistory> histories, EngineField field) {
  std::optional<double> total;
  for (const EngineHistory& history : histories) {
    const results::Series counter = series_of(history, field);
    if (counter.values.empty()) continue;
    const bool appeared = !(history.front().value.*field);
    total = total.value_or(0) + increase_of(counter) + (appeared ? counter.values.front() : 0);
  }
  return total;
}

std::optional<double> ratio_of(std::span<const EngineHistory> histories, EngineField part,
                               EngineField whole) {
  const auto above = total_increase(histories, part);
  const auto below = total_increase(histories, whole);
  if (!above || below.value_or(0) <= 0) return std::nullopt;
  return *above / *below;
}

// SGLang's gauges for speculation read zero while nothing is drafted.
std::optional<double> mean_while_drafting(std::span<const EngineHistory> histories,
                                          EngineField field) {
  double sum = 0;
  int count = 0;
  for (const EngineHistory& history : histories) {
    for (const auto& [seconds, reading] : history) {
      if (reading.accept_length.value_or(0) == 0 || !(reading.*field)) continue;
      sum += *(reading.*field);
      ++count;
    }
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

void add_ratios(std::span<const EngineHistory> histories, results::EngineTelemetry& engine) {
  using R = EngineReading;
  if (const auto hits = ratio_of(histories, &R::cache_hits, &R::cache_queries)) {
    engine.cache_hit_percent = std::min(100.0, 100 * *hits);
  }
  auto rate = ratio_of(histories, &R::accepted_tokens, &R::drafted_tokens);
  if (!rate) rate = mean_while_drafting(histories, &R::accept_rate);
  if (rate) engine.speculative_accept_percent = std::min(100.0, 100 * *rate);

  const auto accepted = ratio_of(histories, &R::accepted_tokens, &R::drafts);
  engine.speculative_accept_length =
      accepted ? 1 + *accepted : mean_while_drafting(histories, &R::accept_length);
}

std::optional<int64_t> slots_of(std::span<const results::BenchWorker> workers) {
  int64_t slots = 0;
  for (const results::BenchWorker& worker : workers) {
    if (!worker.slots) return std::nullopt;
    slots += *worker.slots;
  }
  return slots;
}

}  // namespace

EngineReading read_engine(std::string_view page, const engines::MetricNames& names) {
  std::vector<Sample> samples = parse_exposition(
      page, {names.running, names.waiting, names.pool_use, names.cache_hits, names.cache_queries,
             names.accept_rate, names.accept_length, names.accepted_tokens, names.drafted_tokens,
             names.drafts, names.preemptions});
  drop_breakdown(samples, names.running);
  drop_breakdown(samples, names.waiting);
  const Shares lengths = shares_of(samples, names.accept_length);
  return {.running = value_of(samples, names.running, Combine::kSum),
          .waiting = value_of(samples, names.waiting, Combine::kSum),
          .pool_use = value_of(samples, names.pool_use, Combine::kMax, 1),
          .cache_hits = value_of(samples, names.cache_hits, Combine::kSum),
          .cache_queries = value_of(samples, names.cache_queries, Combine::kSum),
          .accept_rate = mean_of_drafting_ranks(shares_of(samples, names.accept_rate, 1), lengths),
          .accept_length = mean_of_drafting_ranks(lengths, lengths),
          .accepted_tokens = value_of(samples, names.accepted_tokens, Combine::kSum),
          .drafted_tokens = value_of(samples, names.drafted_tokens, Combine::kSum),
          .drafts = value_of(samples, names.drafts, Combine::kSum),
          .preemptions = value_of(samples, names.preemptions, Combine::kSum)};
}

EngineReading with_loads(EngineReading reading, std::string_view loads) {
  const Json answer = parse_json(loads, "the engine's loads");
  const Json& ranks = dig(answer, {"loads"});
  if (ranks.empty()) throw Error("the engine's loads list no rank");
  const auto over_ranks = [&](std::string_view key, Combine how,
                              double most = 1e15) -> std::optional<double> {
    double total = 0;
    for (const Json& rank : ranks) {
      const Json& value = dig(rank, {key});
      if (!value.is_number() || value < 0 || value > most) return std::nullopt;
      total = combined(how, total, value.get<double>());
    }
    return total;
  };
  reading.running = over_ranks("num_running_reqs", Combine::kSum);
  reading.waiting = over_ranks("num_waiting_reqs", Combine::kSum);
  reading.pool_use = over_ranks("token_usage", Combine::kMax, 1);
  reading.preemptions.reset();
  return reading;
}

std::optional<results::EngineTelemetry> summarize_engines(
    std::span<const EngineHistory> histories, std::span<const results::BenchWorker> workers,
    double window_seconds) {
  if (histories.empty()) return std::nullopt;
  const auto running =
      across_workers(histories, &EngineReading::running, Combine::kSum, window_seconds);
  if (!running) return std::nullopt;

  results::EngineTelemetry engine{.slots = slots_of(workers)};
  engine.samples =
      static_cast<int>(std::ranges::min_element(histories, {}, std::ranges::size)->size());
  const auto record = [&](const std::optional<results::Series>& series, auto& mean, auto& peak,
                          auto& thinned) {
    if (!series) return;
    mean = mean_over(*series, window_seconds);
    peak = peak_of(*series);
    thinned = results::thin(*series);
  };
  record(running, engine.mean_running, engine.peak_running, engine.running);
  record(across_workers(histories, &EngineReading::waiting, Combine::kSum, window_seconds),
         engine.mean_waiting, engine.peak_waiting, engine.waiting);
  record(across_workers(histories, &EngineReading::pool_use, Combine::kMax, window_seconds, 100),
         engine.mean_token_pool_percent, engine.peak_token_pool_percent, engine.token_pool_percent);
  add_ratios(histories, engine);
  if (const auto count = total_increase(histories, &EngineReading::preemptions)) {
    engine.preemptions = static_cast<int64_t>(*count);
  }
  return engine;
}

}  // namespace relayout::telemetry
