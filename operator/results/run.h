// A result file: the rounds of each case, and where they ran. docs/results.md describes the format.
// An absent figure is unknown, never zero. Convert with to_json() and parse_run() only: they are
// compiled once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/suite.h"
#include "base/json.h"
#include "results/fidelity.h"
#include "results/telemetry.h"

namespace relayout::results {

inline constexpr int kSchemaVersion = 1;

// A response gets the first that applies.
BOOST_DEFINE_ENUM_CLASS(InvalidReason, kConnection, kTimeout, kHttpStatus, kStreamError, kMalformed,
                        kNoEndMarker, kNoUsage, kEmptyText, kNoAnswer, kRepetition, kWrongPrompt,
                        kWrongLength)

// The spelling in files: "emptyText".
std::string reason_key(InvalidReason reason);

// A healthy model has these now and then.
inline constexpr InvalidReason kLapses[] = {InvalidReason::kNoAnswer, InvalidReason::kRepetition};
inline bool is_lapse(InvalidReason reason) { return std::ranges::count(kLapses, reason) > 0; }

using Counts = std::map<std::string, int64_t>;

struct Percentiles {
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;
  std::optional<double> mean;
};
BOOST_DESCRIBE_STRUCT(Percentiles, (), (p50, p95, p99, mean))

// Of valid responses.
struct Latencies {
  std::optional<Percentiles> ttft_ms;          // To the first text, reasoning included.
  std::optional<Percentiles> answer_start_ms;  // To the first visible text.
  std::optional<Percentiles> tpot_ms;
  std::optional<Percentiles> latency_ms;
};
BOOST_DESCRIBE_STRUCT(Latencies, (), (ttft_ms, answer_start_ms, tpot_ms, latency_ms))

// Part of a round's valid responses.
struct Breakdown : Latencies {
  std::string name;  // "4096" for a document size; "cold" or "followUp" for turns.
  std::optional<int64_t> document_tokens;
  int64_t answers = 0;
  int64_t prompt_tokens = 0;
  std::optional<int64_t> cached_tokens;
};
BOOST_DESCRIBE_STRUCT(Breakdown, (Latencies),
                      (name, document_tokens, answers, prompt_tokens, cached_tokens))

// Counts for nothing else.
struct Warmup {
  int64_t requests = 0;
  int64_t valid = 0;
  double duration_seconds = 0;
  std::optional<Percentiles> latency_ms;
};
BOOST_DESCRIBE_STRUCT(Warmup, (), (requests, valid, duration_seconds, latency_ms))

// The load generator's account of itself.
struct Generator {
  std::optional<Percentiles> lag_ms;
  std::optional<double> cpu_percent;  // Of the cores that it could use.
  bool bottleneck = false;
};
BOOST_DESCRIBE_STRUCT(Generator, (), (lag_ms, cpu_percent, bottleneck))

// Open-loop load, in requests a second.
struct Arrivals {
  double offered_rate = 0;
  std::optional<double> sent_rate;
  std::optional<double> goodput;  // Valid, and within the latency limits.
  std::optional<double> good_percent;
  std::string limits;  // In words, such as "TTFT ≤ 2s".
  // A backlog outlasted the window, so goodput is over the time that the server took.
  bool overloaded = false;
};
BOOST_DESCRIBE_STRUCT(Arrivals, (),
                      (offered_rate, sent_rate, goodput, good_percent, limits, overloaded))

// In tokens. Lengths are skewed, so their noise is judged on the logarithms.
struct Lengths {
  double mean = 0;
  double log_mean = 0;
  double log_variance = 0;  // Of the population.
};
BOOST_DESCRIBE_STRUCT(Lengths, (), (mean, log_mean, log_variance))

// What the server did for the responses that the latencies cover.
struct Work {
  int64_t responses = 0;
  Lengths prompts;
  Lengths answers;
  int64_t cut = 0;  // At the limit.
};
BOOST_DESCRIBE_STRUCT(Work, (), (responses, prompts, answers, cut))

struct Acceptance {
  bool passed = false;
  std::string detail;
};
BOOST_DESCRIBE_STRUCT(Acceptance, (), (passed, detail))

struct Replay {
  std::string variation;  // "unstreamed", "naturalText" or "withoutIgnoreEos".
  bool valid = false;
  std::string detail;
};
BOOST_DESCRIBE_STRUCT(Replay, (), (variation, valid, detail))

// An invalid response. pack() cuts each to 2 KiB.
struct Evidence {
  std::string reason;  // A reason_key().
  std::string detail;
  std::string request;  // Which one, in words or as an excerpt.
  std::string worker;
  std::optional<int> http_status;
  std::string finish_reason;
  std::optional<int64_t> prompt_tokens;
  std::optional<int64_t> output_tokens;
  std::string response;  // An excerpt.
  std::vector<int64_t> token_ids;
  std::vector<Replay> replays;
};
BOOST_DESCRIBE_STRUCT(Evidence, (),
                      (reason, detail, request, worker, http_status, finish_reason, prompt_tokens,
                       output_tokens, response, token_ids, replays))

// How a long window changed from its first tenth to its last.
struct Drift {
  std::optional<double> throughput_percent;
  std::optional<double> latency_percent;  // Of the median.
  Series output_tokens_per_second;
  Series latency_ms;
};
BOOST_DESCRIBE_STRUCT(Drift, (),
                      (throughput_percent, latency_percent, output_tokens_per_second, latency_ms))

// One load of a capacity search.
struct TriedLoad : Latencies {
  int users = 0;
  bool held = false;
  std::string breach;  // Why it did not, as a clause.
  // It kept to the latency limits, and broke only in that requests failed.
  bool only_failed = false;
  int64_t requests = 0;
  int64_t valid = 0;
  std::optional<double> output_tokens_per_second;
};
BOOST_DESCRIBE_STRUCT(TriedLoad, (Latencies),
                      (users, held, breach, only_failed, requests, valid, output_tokens_per_second))

struct Search {
  int max_users = 0;
  api::LatencyLimits limits;
  std::vector<TriedLoad> loads;  // In the order tried. A summary has none.
};
BOOST_DESCRIBE_STRUCT(Search, (), (max_users, limits, loads))

struct Round : Latencies {
  // Validity covers the drained requests too: requests = valid + the sum of invalid.
  int64_t requests = 0;
  int64_t valid = 0;
  Counts invalid;       // By reason_key().
  int64_t drained = 0;  // Ended after the window.
  std::optional<double> duration_seconds;
  std::optional<double> drain_seconds;
  std::string fingerprint;
  std::optional<Time> started;

  // Of the valid responses that ended inside the window.
  std::optional<int64_t> answers;
  std::optional<int64_t> output_tokens;
  std::optional<int64_t> reasoning_tokens;
  std::optional<int64_t> prompt_tokens;
  std::optional<int64_t> cached_tokens;
  std::optional<double> output_tokens_per_second;
  std::optional<double> answers_per_minute;
  std::optional<double> tokens_per_joule;

  std::optional<Work> work;
  // Of the users' turns, those that were lost in waiting while the server served others.
  std::optional<double> starved_percent;
  // Responses whose text came all at once. Past 5%, there is no `tpot_ms`.
  std::optional<int64_t> unknown_tpot;

  // Of a capacity suite. The round's other figures are of this load, or of one user if it is 0.
  std::optional<int64_t> users_within_limits;
  std::optional<Search> search;

  Counts finish_reasons;
  std::vector<Breakdown> by_document;
  std::vector<Breakdown> by_turn;
  std::optional<Warmup> warmup;
  std::optional<Generator> generator;
  std::optional<int64_t> outside_requests;
  bool disturbed = false;  // Too many outside requests, in the repeat too.
  std::optional<Arrivals> arrivals;
  std::optional<Acceptance> acceptance;
  std::optional<Fidelity> fidelity;  // Not in a summary.
  std::optional<Drift> drift;
  std::vector<Evidence> evidence;

  std::vector<GpuTelemetry> gpus;
  std::optional<EngineTelemetry> engine;
  std::optional<Limit> limited_by;
};
BOOST_DESCRIBE_STRUCT(Round, (Latencies),
                      (requests, valid, invalid, drained, duration_seconds, drain_seconds,
                       fingerprint, started, answers, output_tokens, reasoning_tokens,
                       prompt_tokens, cached_tokens, output_tokens_per_second, answers_per_minute,
                       tokens_per_joule, work, starved_percent, unknown_tpot, users_within_limits,
                       search, finish_reasons, by_document, by_turn, warmup, generator,
                       outside_requests, disturbed, arrivals, acceptance, fidelity, drift, evidence,
                       gpus, engine, limited_by))

Counts lapses_by_reason(const Round& round);
int64_t lapses_in(const Round& round);
// In any load of its search too.
bool has_invalid(const Round& round);
// No invalid response but lapses, and those in at most half.
bool is_clean(const Round& round);
// The free memory of the tightest GPU. A summary holds no frozen reading.
std::optional<double> headroom_bytes(const Round& summary);

// Calls `visit` with each Series of a Round, const or not.
void for_each_series(auto& round, auto visit) {
  const auto if_present = [&](auto& series) {
    if (series) visit(*series);
  };
  for (auto& gpu : round.gpus) {
    for (auto* one : {&gpu.memory_used_bytes, &gpu.power_watts, &gpu.utilization_percent})
      if_present(*one);
  }
  if (auto& engine = round.engine) {
    for (auto* one : {&engine->running, &engine->waiting, &engine->token_pool_percent})
      if_present(*one);
  }
  if (round.drift) {
    visit(round.drift->output_tokens_per_second);
    visit(round.drift->latency_ms);
  }
}

struct Case {
  std::string suite;
  std::string name;
  std::optional<api::SuiteKind> kind;
  std::vector<Round> rounds;

  // A file that was written by hand may state no kind.
  api::SuiteKind shown_as() const { return kind.value_or(api::SuiteKind::kMatrix); }
};
BOOST_DESCRIBE_STRUCT(Case, (), (suite, name, kind, rounds))

struct Provenance {
  std::optional<Time> date;
  std::string relayout_version;
  std::string url;
  std::string layout;     // The ServingLayout's name.
  std::string candidate;  // Or "baseline".
  std::string shape;      // "4×TP2".
  std::optional<int> pass;
  std::string engine;
  std::string engine_version;
  std::string image;
  std::vector<std::string> image_digests;  // As pulled.
  std::string model;
  std::string model_revision;
  std::vector<std::string> nodes;
  std::string gpu_model;
  std::optional<int> gpu_count;
  std::vector<std::string> gpu_uuids;
  std::vector<std::string> command_line;  // The engine's.
  std::optional<uint64_t> seed;
  std::string measured;  // In a sweep, its key: equal for results that measured the same thing.
};
BOOST_DESCRIBE_STRUCT(Provenance, (),
                      (date, relayout_version, url, layout, candidate, shape, pass, engine,
                       engine_version, image, image_digests, model, model_revision, nodes,
                       gpu_model, gpu_count, gpu_uuids, command_line, seed, measured))

struct Run {
  int schema_version = kSchemaVersion;
  bool complete = true;       // False while rounds are still to come, and after an interruption.
  std::string stopped_early;  // Why the remaining rounds were skipped.
  bool simulated = false;
  Provenance provenance;
  std::vector<std::string> warnings;
  std::vector<Case> cases;
};
BOOST_DESCRIBE_STRUCT(Run, (),
                      (schema_version, complete, stopped_early, simulated, provenance, warnings,
                       cases))

// Adds each case's `summary` and the run's `findings`, and leaves out what is empty.
Json to_json(const Run& run);

// Throws BadInput that names the field. A `summary` in the file is ignored: it is derived.
Run parse_run(const Json& json);

// Rounds as one: counts added, a GPU's worst headroom, and the median of other figures. It has no
// series and no evidence.
Round summary_of(const std::vector<Round>& rounds);
Round summary_of_cases(const std::vector<const Case*>& cases);

// Null where there is none.
const Case* find_case(const Run& run, std::string_view suite, std::string_view name);

}  // namespace relayout::results
