#include "decision/suite_gates.h"

#include <algorithm>

#include "api/names.h"
#include "base/figures.h"
#include "base/text.h"
#include "decision/work.h"
#include "results/statistics.h"

namespace relayout::decision {
namespace {

// An exporter refreshes every 30 s unless told otherwise, so it may never see a shorter round.
constexpr double kObservableSeconds = 60;
// A window has no fixed count of requests. The rest is taken to come at most this much faster.
constexpr double kGreatestSpeedUp = 10;

struct GateInput {
  const api::Gates& gates;
  const api::Suite& suite;
  api::RoundPlan plan;
  std::vector<const Case*> cases;
  std::vector<const Round*> rounds;

  GateInput(const api::Gates& limits, const api::Suite& measured, std::span<const Case> all)
      : gates(limits), suite(measured), plan(api::round_plan(measured)) {
    for (const Case& one : all) {
      if (one.suite != suite.name) continue;
      cases.push_back(&one);
      for (const Round& round : one.rounds) rounds.push_back(&round);
    }
  }

  GateResult result(std::string gate, GateState state, std::string message) const {
    return {std::move(gate), suite.name, state, std::move(message)};
  }
};

GateState state_of(bool passed) { return passed ? GateState::kPassed : GateState::kFailed; }
GateState without_data(bool user_set) {
  return user_set ? GateState::kUnknown : GateState::kNotChecked;
}

// The most requests that the whole suite can come to.
double most_requests(const GateInput& input) {
  double requests = 0;
  double seconds = 0;
  for (const Round* round : input.rounds) {
    requests += static_cast<double>(round->requests);
    seconds += round->duration_seconds.value_or(0);
  }
  const auto& plan = input.plan;
  if (plan.requests)
    return std::max(requests, static_cast<double>(*plan.requests * input.suite.rounds));
  const double all_rounds = static_cast<double>(input.suite.rounds) * plan.cases;
  double done = static_cast<double>(input.rounds.size()) / all_rounds;
  if (plan.window && seconds > 0)
    done = std::min(done, seconds / (all_rounds * to_seconds(*plan.window)));
  return done <= 0 || done >= 1 ? requests : requests * (1 + kGreatestSpeedUp * (1 / done - 1));
}

// `unseen_valid`: whether to suppose that all requests still to come are valid.
std::optional<GateResult> check_validity(const GateInput& input, bool unseen_valid) {
  const auto minimum = min_valid_percent(input.gates, input.suite);
  if (!minimum) return std::nullopt;
  const Round all = results::summary_of_cases(input.cases);
  const auto requests = static_cast<double>(all.requests);
  const auto valid = static_cast<double>(all.valid);
  if (requests == 0) {
    return input.result("minValidPercent", without_data(input.gates.min_valid_percent.has_value()),
                        "no request ended");
  }
  const double total = unseen_valid ? most_requests(input) : requests;
  const double excused =
      input.gates.min_valid_percent ? 0 : static_cast<double>(results::lapses_in(all));
  if (2 * excused > total) {
    return input.result("minValidPercent", GateState::kFailed, excess_lapses({}, all));
  }
  // The tolerance keeps 999 of 1,000 at 99.9%.
  const bool passed = 100 * (total - (requests - valid - excused)) / total >= *minimum - 1e-9;
  const std::string why = format_counts(all.invalid);
  return input.result(
      "minValidPercent", state_of(passed),
      fmt::format("{} of {} responses were valid ({}{}{}), and the minimum is {:g}%{}",
                  format_number(valid), format_number(requests),
                  format_share(100 * valid / requests), why.empty() ? "" : "; ", why, *minimum,
                  excused > 0 ? ", apart from noAnswer and repetition" : ""));
}

struct LatencyGate {
  const char* gate;
  const char* title;
  std::optional<Duration> api::Gates::* limit;
  std::optional<results::Percentiles> results::Latencies::* latency;
};

constexpr LatencyGate kLatencyGates[] = {
    {"maxTtftP95", "time to first token", &api::Gates::max_ttft_p95, &results::Latencies::ttft_ms},
    {"maxAnswerStartP95", "time to the visible answer", &api::Gates::max_answer_start_p95,
     &results::Latencies::answer_start_ms},
    {"maxTpotP95", "time per token", &api::Gates::max_tpot_p95, &results::Latencies::tpot_ms}};

// The median of each case's rounds must keep to the limit. With `unseen_instant`, the rounds still
// to come count as taking no time.
std::optional<GateResult> check_latency(const GateInput& input, const LatencyGate& gate,
                                        bool unseen_instant) {
  const auto limit = input.gates.*gate.limit;
  if (!limit || !input.suite.traits().measures_speed) return std::nullopt;
  const double limit_ms = to_seconds(*limit) * 1000;
  bool missing = input.rounds.empty();
  bool held_back = false;
  bool failed = false;
  std::optional<std::pair<double, std::string>> worst;
  for (const Case* one : input.cases) {
    std::vector<double> values;
    for (const Round& round : one->rounds) {
      if (const auto& latency = round.*gate.latency) values.push_back(latency->p95);
      held_back |=
          gate.latency == &results::Latencies::tpot_ms && !round.tpot_ms && round.unknown_tpot > 0;
    }
    missing = missing || values.size() < one->rounds.size();
    if (values.empty()) continue;
    worst = std::max(worst, std::optional(std::pair(results::median(values), one->name)));
    if (unseen_instant) values.resize(std::max<size_t>(values.size(), input.suite.rounds));
    failed = failed || results::median(values) > limit_ms;
  }

  if (!failed && held_back) {
    return input.result(
        gate.gate, GateState::kUnknown,
        "a round has no time per token, as the text of its answers came all at once");
  }
  // Fixed-length work may be all reasoning, or a single token, and then has no such latency.
  const bool expected =
      input.suite.traits().conversational || gate.latency == &results::Latencies::ttft_ms;
  if (!failed && missing && (expected || !worst)) {
    return input.result(gate.gate, without_data(expected),
                        fmt::format("a round has no {}", gate.title));
  }
  if (!worst) return std::nullopt;
  return input.result(
      gate.gate, state_of(!failed),
      fmt::format("the p95 {} was {} at {}, and the limit is {}", gate.title,
                  format_latency(worst->first), worst->second, format_duration(*limit)));
}

// The live readings of one figure, and whether any that should exist are missing.
template <typename T>
struct GpuReadings {
  std::vector<std::pair<T, std::string>> values;  // With the GPU's UUID.
  int incomplete_rounds = 0;

  GpuReadings(const GateInput& input, std::optional<T> results::GpuTelemetry::* figure,
              int gpu_count) {
    for (const Round* round : input.rounds) {
      const size_t before = values.size();
      for (const results::GpuTelemetry& gpu : round->gpus) {
        if (!gpu.frozen && gpu.*figure) values.emplace_back(*(gpu.*figure), gpu.uuid);
      }
      const size_t wanted =
          std::max({round->gpus.size(), static_cast<size_t>(gpu_count), size_t{1}});
      const bool brief = !input.plan.window && round->duration_seconds < kObservableSeconds;
      if (values.size() - before < wanted && !brief) ++incomplete_rounds;
    }
  }

  std::optional<GateResult> gap(const GateInput& input, const char* gate, bool user_set) const {
    if (incomplete_rounds > 0) {
      return input.result(
          gate, without_data(user_set),
          fmt::format("GPU telemetry is missing or frozen in {} of {}", incomplete_rounds,
                      count_of(std::ssize(input.rounds), "round")));
    }
    if (!values.empty()) return std::nullopt;
    return input.result(gate, GateState::kNotChecked,
                        "no round lasted long enough for GPU telemetry");
  }
};

std::optional<GateResult> check_headroom(const GateInput& input, int gpu_count) {
  constexpr const char* kGate = "minGpuMemoryHeadroom";
  if (!input.gates.min_gpu_memory_headroom || !input.suite.traits().measures_speed)
    return std::nullopt;
  const double minimum = static_cast<double>(input.gates.min_gpu_memory_headroom->units());
  const GpuReadings free(input, &results::GpuTelemetry::min_free_bytes, gpu_count);
  const auto tightest = std::min_element(free.values.begin(), free.values.end());
  const bool failed = tightest != free.values.end() && tightest->first < minimum;
  if (auto gap = free.gap(input, kGate, true); gap && !failed) return gap;
  return input.result(kGate, state_of(!failed),
                      fmt::format("the tightest GPU{} had {} free, and the minimum is {}",
                                  failed ? " (" + tightest->second + ")" : "",
                                  format_memory(tightest->first), format_memory(minimum)));
}

std::optional<GateResult> check_ecc(const GateInput& input, int gpu_count) {
  constexpr const char* kGate = "maxEccErrors";
  const auto& limit = input.gates.max_ecc_errors;
  const GpuReadings errors(input, &results::GpuTelemetry::ecc_errors, gpu_count);
  if (errors.values.empty() && !input.suite.traits().measures_speed) return std::nullopt;
  int64_t total = 0;
  for (const auto& [count, uuid] : errors.values) total += count;
  const bool failed = total > limit.value_or(0);
  if (auto gap = errors.gap(input, kGate, limit.has_value()); gap && !failed) return gap;
  return input.result(kGate, state_of(!failed),
                      fmt::format("the GPUs had {}, and the limit is {}",
                                  count_of(total, "uncorrectable ECC error"), limit.value_or(0)));
}

std::optional<GateResult> check_acceptance(const GateInput& input) {
  const auto* acceptance = std::get_if<api::AcceptanceSuite>(&input.suite.settings);
  if (acceptance == nullptr) return std::nullopt;
  std::vector<std::string> passed;
  for (const Case* one : input.cases) {
    const auto outcome = results::summary_of(one->rounds).acceptance;
    if (!outcome) continue;
    if (!outcome->passed) {
      return input.result(
          "acceptance", GateState::kFailed,
          fmt::format("the check {} failed{}{}", one->name, outcome->detail.empty() ? "" : ": ",
                      ellipsize(outcome->detail, 200)));
    }
    passed.push_back(one->name);
  }
  for (const api::Check check : acceptance->checks) {
    if (std::ranges::count(passed, name_of(check)) == 0) {
      return input.result("acceptance", GateState::kUnknown,
                          fmt::format("the check {} did not run", name_of(check)));
    }
  }
  return input.result("acceptance", GateState::kPassed, join_words(passed) + " passed");
}

// `at_best` supposes that all that is still to come goes perfectly.
std::vector<GateResult> check_all(const GateInput& input, int gpu_count, bool at_best) {
  std::vector<GateResult> results;
  const auto add = [&](std::optional<GateResult> result) {
    if (result) results.push_back(std::move(*result));
  };
  add(check_acceptance(input));
  add(check_validity(input, at_best));
  for (const LatencyGate& gate : kLatencyGates) add(check_latency(input, gate, at_best));
  add(check_headroom(input, gpu_count));
  add(check_ecc(input, gpu_count));
  return results;
}

}  // namespace

std::optional<double> min_valid_percent(const api::Gates& gates, const api::Suite& suite) {
  if (gates.min_valid_percent) return gates.min_valid_percent;
  constexpr double kOfSoak = 99.9;
  return suite.name == api::kSoakSuite ? kOfSoak : suite.traits().min_valid_percent;
}

bool counts_against_validity(const api::Gates& gates, results::InvalidReason reason) {
  return gates.min_valid_percent || !results::is_lapse(reason);
}

std::vector<GateResult> check_gates(const api::Gates& gates, const api::Suite& suite,
                                    std::span<const Case> cases, int gpu_count) {
  return check_all({gates, suite, cases}, gpu_count, false);
}

std::optional<GateResult> certainly_failed(const api::Gates& gates, const api::Suite& suite,
                                           std::span<const Case> cases) {
  for (GateResult& result : check_all({gates, suite, cases}, 0, true)) {
    if (result.state == GateState::kFailed) return std::move(result);
  }
  return std::nullopt;
}

}  // namespace relayout::decision
