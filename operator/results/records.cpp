#include "results/records.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/figures.h"
#include "base/text.h"
#include "results/starvation.h"
#include "results/statistics.h"

namespace relayout::results {
namespace {

using Records = std::vector<const RequestRecord*>;

std::optional<Percentiles> milliseconds_of(const Records& records, auto seconds_of) {
  std::vector<double> values;
  values.reserve(records.size());
  for (const RequestRecord* record : records) {
    const std::optional<double> seconds = std::invoke(seconds_of, *record);
    if (seconds) values.push_back(*seconds * 1000);
  }
  return percentiles_of(std::move(values));
}

// One word and the token that ends it leave nothing to time.
bool lacks_tpot(const RequestRecord* record) {
  return record->output_tokens > 2 && !time_per_token(*record);
}

// Unknown ones rank as the slowest, so with over 5% of them there is no p95.
std::optional<Percentiles> tpot_of(const Records& records) {
  std::vector<double> values;
  for (const RequestRecord* record : records) {
    if (const auto seconds = time_per_token(*record)) values.push_back(*seconds * 1000);
  }
  const auto unknown = static_cast<size_t>(std::ranges::count_if(records, lacks_tpot));
  if (values.empty() || 20 * unknown > values.size() + unknown) return std::nullopt;
  values.insert(values.end(), unknown, std::ranges::max(values));
  return percentiles_of(std::move(values));
}

// Work of a fixed length may end while it reasons. Its answer would have begun no sooner.
std::optional<Percentiles> answer_start_of(const Records& records) {
  if (std::ranges::none_of(records, [](auto* r) { return r->first_answer.has_value(); })) {
    return std::nullopt;
  }
  return milliseconds_of(records, [](auto& r) { return r.first_answer.value_or(r.latency); });
}

Latencies latencies_of(const Records& records) {
  return {.ttft_ms = milliseconds_of(records, &RequestRecord::first_token),
          .answer_start_ms = answer_start_of(records),
          .tpot_ms = tpot_of(records),
          .latency_ms = milliseconds_of(records, &RequestRecord::latency)};
}

// Unknown where no record has the count.
std::optional<int64_t> tokens_of(const Records& records, auto member) {
  std::optional<int64_t> total;
  for (const RequestRecord* record : records) {
    const std::optional<int64_t> count = record->*member;
    if (count) total = total.value_or(0) + *count;
  }
  return total;
}

Breakdown breakdown_of(std::string name, const Records& records) {
  Breakdown part{latencies_of(records)};
  part.name = std::move(name);
  part.answers = std::ssize(records);
  part.prompt_tokens = tokens_of(records, &RequestRecord::prompt_tokens).value_or(0);
  part.cached_tokens = tokens_of(records, &RequestRecord::cached_tokens);
  return part;
}

void add_breakdowns(Round& round, const Records& records) {
  std::map<int64_t, Records> by_document;
  std::map<bool, Records> by_turn;
  for (const RequestRecord* record : records) {
    if (record->document_tokens) by_document[*record->document_tokens].push_back(record);
    if (record->follow_up) by_turn[*record->follow_up].push_back(record);
  }
  for (const auto& [tokens, group] : by_document) {
    round.by_document.push_back(breakdown_of(std::to_string(tokens), group));
    round.by_document.back().document_tokens = tokens;
  }
  for (const auto& [follow_up, group] : by_turn) {
    round.by_turn.push_back(breakdown_of(follow_up ? "followUp" : "cold", group));
  }
}

void add_counts(Round& round, std::span<const RequestRecord> records, double window_seconds) {
  for (const RequestRecord& record : records) {
    if (record.phase == Phase::kWarmup) continue;
    ++round.requests;
    if (record.invalid) {
      ++round.invalid[reason_key(*record.invalid)];
    } else {
      ++round.valid;
    }
    if (!record.finish_reason.empty()) ++round.finish_reasons[record.finish_reason];
    if (record.phase == Phase::kDrain) {
      ++round.drained;
      round.drain_seconds =
          std::max(round.drain_seconds.value_or(0), record.start + record.latency - window_seconds);
    }
  }
}

void add_throughput(Round& round, const Records& answers, double seconds) {
  round.duration_seconds = seconds;
  round.answers = std::ssize(answers);
  round.output_tokens = tokens_of(answers, &RequestRecord::output_tokens).value_or(0);
  round.prompt_tokens = tokens_of(answers, &RequestRecord::prompt_tokens).value_or(0);
  round.reasoning_tokens = tokens_of(answers, &RequestRecord::reasoning_tokens);
  round.cached_tokens = tokens_of(answers, &RequestRecord::cached_tokens);
  if (seconds <= 0) return;
  round.output_tokens_per_second = static_cast<double>(*round.output_tokens) / seconds;
  round.answers_per_minute = static_cast<double>(*round.answers) * 60 / seconds;
}

void add_work(Round& round, const Records& records) {
  if (records.empty()) return;
  const auto alone = [](int64_t tokens) {
    const auto length = static_cast<double>(tokens);
    return Lengths{.mean = length, .log_mean = std::log(std::max(length, 1.0))};
  };
  Work work;
  for (const RequestRecord* record : records) {
    work = pooled(
        work, {1, alone(record->prompt_tokens), alone(record->output_tokens), record->cut ? 1 : 0});
  }
  round.work = work;
  if (const auto unknown = std::ranges::count_if(records, lacks_tpot)) round.unknown_tpot = unknown;
}

// A starved request counts once for each turn that its user lost.
void add_latencies(Round& round, const Records& records, int users) {
  const std::vector<double> lost = lost_turns(records, users);
  Records weighted;
  for (size_t i = 0; i < records.size(); ++i) {
    weighted.insert(weighted.end(), std::max<size_t>(1, std::llround(lost[i])), records[i]);
  }
  static_cast<Latencies&>(round) = latencies_of(weighted);
  if (users < 2 || records.empty()) return;
  round.starved_percent =
      100 * std::accumulate(lost.begin(), lost.end(), 0.0) / static_cast<double>(records.size());
}

std::optional<Warmup> warmup_of(std::span<const RequestRecord> records) {
  Warmup warmup;
  Records valid;
  for (const RequestRecord& record : records) {
    if (record.phase != Phase::kWarmup) continue;
    ++warmup.requests;
    warmup.duration_seconds = std::max({warmup.duration_seconds, -record.start, record.latency});
    if (!record.invalid) valid.push_back(&record);
  }
  if (warmup.requests == 0) return std::nullopt;
  warmup.valid = std::ssize(valid);
  warmup.latency_ms = milliseconds_of(valid, &RequestRecord::latency);
  return warmup;
}

bool keeps_to(const OpenLoop& load, const RequestRecord& record) {
  const auto within = [](std::optional<double> seconds, std::optional<Duration> limit) {
    return !limit || !seconds || *seconds <= to_seconds(*limit);
  };
  if (load.max_tpot && lacks_tpot(&record)) return false;
  return within(record.first_token, load.max_ttft) &&
         within(time_per_token(record), load.max_tpot) && within(record.latency, load.max_latency);
}

// When the last answer came, if a backlog was left well after the window. A few stragglers are
// none.
std::optional<double> end_of_backlog(const Records& valid, double window_seconds) {
  if (valid.empty()) return std::nullopt;
  const double quickest = std::ranges::min(valid, {}, &RequestRecord::latency)->latency;
  const double due = 1.1 * window_seconds + 2 * quickest;
  size_t late = 0;
  double last = 0;
  for (const RequestRecord* record : valid) {
    const double end = record->start + record->latency;
    late += end > due ? 1 : 0;
    last = std::max(last, end);
  }
  return late > std::max<size_t>(2, valid.size() / 20) ? std::optional(last) : std::nullopt;
}

Arrivals arrivals_of(const Records& valid, int64_t requests, const Window& window) {
  const OpenLoop& load = *window.open_loop;
  std::vector<std::string> limits;
  if (load.max_ttft) limits.push_back("TTFT ≤ " + format_duration(*load.max_ttft));
  if (load.max_tpot) limits.push_back("TPOT ≤ " + format_duration(*load.max_tpot));
  if (load.max_latency) limits.push_back("latency ≤ " + format_duration(*load.max_latency));
  Arrivals arrivals{.offered_rate = load.rate, .limits = join_words(limits)};

  double good = 0;
  for (const RequestRecord* record : valid) good += keeps_to(load, *record) ? 1 : 0;
  if (requests > 0) arrivals.good_percent = 100 * good / static_cast<double>(requests);
  if (window.seconds > 0) {
    arrivals.sent_rate = static_cast<double>(requests) / window.seconds;
    const std::optional<double> backlog_end = end_of_backlog(valid, window.seconds);
    arrivals.overloaded = backlog_end.has_value();
    arrivals.goodput = good / backlog_end.value_or(window.seconds);
  }
  return arrivals;
}

struct Slice {
  double tokens = 0;
  std::vector<double> latencies_ms;
};

// The window in equal parts, each with the answers that ended in it.
std::vector<Slice> slices_of(const Records& answers, double seconds, size_t count) {
  std::vector<Slice> slices(count);
  for (const RequestRecord* record : answers) {
    const double position =
        (record->start + record->latency) / seconds * static_cast<double>(count);
    Slice& slice = slices[std::min(static_cast<size_t>(std::max(position, 0.0)), count - 1)];
    slice.tokens += static_cast<double>(record->output_tokens);
    slice.latencies_ms.push_back(record->latency * 1000);
  }
  return slices;
}

Drift drift_of(const Records& answers, double seconds) {
  Drift drift;
  const std::vector<Slice> tenths = slices_of(answers, seconds, 10);
  const Slice& first = tenths.front();
  const Slice& last = tenths.back();
  if (first.tokens > 0) drift.throughput_percent = 100 * (last.tokens / first.tokens - 1);
  if (first.tokens > 0 && last.tokens > 0) {
    drift.latency_percent = 100 * (median(last.latencies_ms) / median(first.latencies_ms) - 1);
  }

  // Fewer answers than this in a point would plot chance.
  constexpr size_t kAnswersInAPoint = 50;
  const size_t points = std::clamp<size_t>(answers.size() / kAnswersInAPoint, 10, 120);
  const double step = seconds / static_cast<double>(points);
  double middle = step / 2;
  for (const Slice& slice : slices_of(answers, seconds, points)) {
    drift.output_tokens_per_second.seconds.push_back(middle);
    drift.output_tokens_per_second.values.push_back(slice.tokens / step);
    if (!slice.latencies_ms.empty()) {
      drift.latency_ms.seconds.push_back(middle);
      drift.latency_ms.values.push_back(median(slice.latencies_ms));
    }
    middle += step;
  }
  return drift;
}

}  // namespace

std::optional<double> time_per_token(const RequestRecord& record) {
  const int64_t later = record.output_tokens - record.first_tokens;
  if (!record.first_token || record.last_token <= record.first_token || later < 1)
    return std::nullopt;
  return (*record.last_token - *record.first_token) / static_cast<double>(later);
}

Round summarize(std::span<const RequestRecord> records, const Window& window) {
  Records answers;
  Records timed;
  for (const RequestRecord& record : records) {
    if (record.invalid || record.phase == Phase::kWarmup) continue;
    if (record.phase == Phase::kWindow) answers.push_back(&record);
    // One from the warm-up that outlasted the whole window is the slowest of all.
    if (record.start >= 0 || record.phase == Phase::kDrain) timed.push_back(&record);
  }
  Round round;
  add_latencies(round, timed, window.users);
  add_work(round, timed);
  add_counts(round, records, window.seconds);
  add_throughput(round, answers, window.seconds);
  add_breakdowns(round, timed);
  round.warmup = warmup_of(records);
  if (window.open_loop) round.arrivals = arrivals_of(timed, round.requests, window);
  if (window.drift && window.seconds > 0) round.drift = drift_of(answers, window.seconds);
  return round;
}

std::vector<std::string> window_warnings(const Round& round, Duration warmup, Duration window) {
  std::vector<std::string> warnings;
  if (!round.latency_ms || !round.latency_ms->mean) return warnings;
  const double latency_ms = *round.latency_ms->mean;
  if (to_seconds(warmup) * 1000 < 2 * latency_ms) {
    warnings.push_back(fmt::format(
        "The warm-up of {} is under twice the mean latency of {}, so the window starts cold; "
        "lengthen warmup.",
        format_duration(warmup), format_latency(latency_ms)));
  }
  if (to_seconds(window) * 1000 < 10 * latency_ms) {
    warnings.push_back(fmt::format(
        "The window of {} is under ten times the mean latency of {}, so its edges bias the "
        "figures; lengthen window.",
        format_duration(window), format_latency(latency_ms)));
  }
  return warnings;
}

}  // namespace relayout::results
