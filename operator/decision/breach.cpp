#include "decision/breach.h"

#include <algorithm>

#include "decision/suite_gates.h"

namespace relayout::decision {

std::optional<std::string> find_breach(const api::Gates& gates, const api::Suite& suite,
                                       std::span<const results::RequestRecord> records,
                                       std::span<const results::GpuTelemetry> gpus, double share) {
  using results::RequestRecord;
  const auto count = [&](const auto& matches) {
    return static_cast<double>(std::ranges::count_if(records, [&](const RequestRecord& record) {
      return record.phase == results::Phase::kWindow && matches(record);
    }));
  };
  const double most_responses = 2 * count([](const auto&) { return true; }) / share;
  const auto too_slow = [&](const auto& seconds_of, std::optional<Duration> limit) {
    return count([&](const RequestRecord& record) {
             return !record.invalid && std::invoke(seconds_of, record) > to_seconds(*limit);
           }) > 0.05 * most_responses;
  };
  const auto is_beyond_recovery = [&](std::string_view gate) {
    if (gate == "maxTtftP95") return too_slow(&RequestRecord::first_token, gates.max_ttft_p95);
    if (gate == "maxTpotP95") return too_slow(results::time_per_token, gates.max_tpot_p95);
    if (gate == "maxAnswerStartP95") {
      return too_slow(&RequestRecord::first_answer, gates.max_answer_start_p95);
    }
    if (gate == "minValidPercent") {
      const double allowed = 1 - min_valid_percent(gates, suite).value_or(0) / 100;
      return count([&](const RequestRecord& record) {
               return record.invalid && counts_against_validity(gates, *record.invalid);
             }) > allowed * most_responses;
    }
    return gate == "minGpuMemoryHeadroom" || gate == "maxEccErrors";
  };

  Case so_far{.suite = suite.name, .name = "the soak so far"};
  so_far.rounds.push_back(results::summarize(records, {}));
  so_far.rounds.back().gpus.assign(gpus.begin(), gpus.end());
  for (const GateResult& result : check_gates(gates, suite, {&so_far, 1})) {
    if (result.state == GateState::kFailed && is_beyond_recovery(result.gate)) {
      return result.message;
    }
  }
  return std::nullopt;
}

}  // namespace relayout::decision
