#include "decision/capacity_round.h"

#include <algorithm>

#include "base/figures.h"
#include "base/text.h"
#include "decision/work.h"
#include "results/capacity.h"

namespace relayout::decision {
namespace {

// A failed request has no latency, so a server could keep to any limit by failing the slow ones.
std::string validity_breach(const Round& load, double min_valid_percent) {
  if (load.requests == 0) return "no request ended";
  const auto requests = static_cast<double>(load.requests);
  const auto excused = static_cast<double>(load.valid + results::lapses_in(load));
  if (100 * excused / requests >= min_valid_percent - 1e-9) return excess_lapses({}, load);
  return fmt::format("{} of {} responses were invalid ({})",
                     format_number(load.requests - load.valid), format_number(requests),
                     format_counts(load.invalid));
}

std::string latency_breach(const Round& load, const api::LatencyLimits& limits) {
  for (const results::LimitedLatency& one : results::kLimitedLatencies) {
    const auto& limit = limits.*one.limit;
    const auto& latency = load.*one.latency;
    if (!limit || (latency && latency->p95 <= to_seconds(*limit) * 1000)) continue;
    if (latency) {
      return fmt::format("the p95 {} was {}, over {}", one.title, format_latency(latency->p95),
                         format_latency(to_seconds(*limit) * 1000));
    }
    return fmt::format("the {} is unknown{}", one.title,
                       load.unknown_tpot > 0 ? ", as the text came all at once" : "");
  }
  return "";
}

std::string starvation_breach(const Round& load) {
  if (more_starvation({}, load).empty()) return "";
  return fmt::format("users lost {:.0f}% of their turns waiting while others were served",
                     *load.starved_percent);
}

// A server may also shed load by ending its answers sooner.
std::string length_breach(const Round& load, const Round& lighter, int its_users) {
  if (!load.work || !lighter.work || load.work->answers.mean >= lighter.work->answers.mean)
    return "";
  const std::string clause = different_answers(lighter, load);
  return clause.empty() ? "" : fmt::format("{} with {}", clause, count_of(its_users, "user"));
}

// A few more users explain some failures, but not that nothing is answered: the server is down.
void add_failures(Round& round, const Round& next_load) {
  std::ranges::copy(next_load.evidence, std::back_inserter(round.evidence));
  if (next_load.valid > 0) return;
  round.requests += next_load.requests;
  for (const auto& [reason, count] : next_load.invalid) round.invalid[reason] += count;
}

// A fault of the hardware counts under whichever load it came.
void add_gpu_errors(Round& round, const std::map<int, Round>& loads) {
  std::vector<Round> all;
  for (const auto& [users, load] : loads) all.emplace_back().gpus = load.gpus;
  for (const results::GpuTelemetry& total : results::summary_of(all).gpus) {
    const auto gpu = std::ranges::find(round.gpus, total.uuid, &results::GpuTelemetry::uuid);
    if (gpu == round.gpus.end()) continue;
    gpu->ecc_errors = total.ecc_errors;
    gpu->corrected_ecc_errors = total.corrected_ecc_errors;
    gpu->xid_errors = total.xid_errors;
    gpu->last_xid = total.last_xid;
  }
}

}  // namespace

CapacityRound::CapacityRound(const api::CapacitySuite& suite, double min_valid_percent)
    : min_valid_percent_(min_valid_percent),
      replays_file_(suite.conversations.has_value()),
      search_{.max_users = suite.max_users},
      curve_{.max_users = suite.max_users, .limits = suite.limits} {}

std::string CapacityRound::breach_in(const Round& load) const {
  std::vector breaches{validity_breach(load, min_valid_percent_),
                       latency_breach(load, curve_.limits), starvation_breach(load)};
  // More users reach further into a file of conversations, and so ask other things.
  if (search_.held > 0 && !replays_file_) {
    const auto& [users, lightest] = *loads_.begin();
    breaches.push_back(length_breach(load, lightest, users));
  }
  std::erase(breaches, "");
  return breaches.empty() ? "" : breaches.front();
}

void CapacityRound::add(int users, Round load) {
  results::TriedLoad tried{static_cast<const results::Latencies&>(load)};
  tried.users = users;
  tried.breach = breach_in(load);
  tried.held = tried.breach.empty();
  tried.only_failed = load.requests > 0 && !validity_breach(load, min_valid_percent_).empty() &&
                      (load.valid == 0 || latency_breach(load, curve_.limits).empty());
  tried.requests = load.requests;
  tried.valid = load.valid;
  tried.output_tokens_per_second = load.output_tokens_per_second;
  search_ = search_.after(users, tried.held);
  curve_.loads.push_back(std::move(tried));
  loads_[users] = std::move(load);
}

Round CapacityRound::result() const {
  Round round = search_.held > 0 ? loads_.at(search_.held) : loads_.begin()->second;
  round.search = curve_;
  if (!next_load()) round.users_within_limits = search_.held;
  // Outside requests may be all that broke the next load.
  if (search_.broke && loads_.at(*search_.broke).disturbed && !round.disturbed) {
    round.disturbed = true;
    round.outside_requests = loads_.at(*search_.broke).outside_requests;
  }
  if (search_.held > 0 && search_.broke) add_failures(round, loads_.at(*search_.broke));
  add_gpu_errors(round, loads_);
  return round;
}

std::vector<std::string> CapacityRound::warnings() const {
  if (next_load()) return {};
  if (search_.held == 0) {
    return {fmt::format("Even one user breaks the limits: {}.", curve_.loads.back().breach)};
  }
  std::vector<std::string> warnings;
  if (!search_.broke) {
    const bool limits_wait = curve_.limits.max_ttft_p95 || curve_.limits.max_answer_start_p95;
    warnings.push_back(fmt::format(
        "maxUsers, {}, does not break the limits, so the server holds at least that many; raise "
        "maxUsers{}.",
        search_.max_users, limits_wait ? "" : ", or add maxTtftP95, as a queue breaks no other"));
  }
  for (const results::TriedLoad& load : curve_.loads) {
    if (load.users != search_.broke || !load.only_failed) continue;
    warnings.push_back(fmt::format(
        "With {}, {}. That ended the search, and no latency did, so the server may hold more.",
        count_of(load.users, "user"), load.breach));
  }
  const auto& work = loads_.at(search_.held).work;
  if (work && work->responses < results::kResponsesForP95) {
    warnings.push_back(
        fmt::format("The load that held had only {}, too few for a p95; lengthen window to get {}.",
                    count_of(work->responses, "response"), results::kResponsesForP95));
  }
  return warnings;
}

}  // namespace relayout::decision
