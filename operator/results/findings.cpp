#include "results/findings.h"

#include <algorithm>
#include <map>

namespace relayout::results {
namespace {

std::optional<double> ratio_of(const Round& before, const Round& after, auto figure_of) {
  const std::optional<double> a = std::invoke(figure_of, before);
  const std::optional<double> b = std::invoke(figure_of, after);
  const auto is_sound = [](const Round& summary) { return summary.valid > 0 && is_clean(summary); };
  if (!is_sound(before) || !is_sound(after) || !(a > 0) || !b) return std::nullopt;
  return *b / *a;
}

std::optional<double> as_change(std::optional<double> ratio) {
  return ratio ? std::optional(100 * (*ratio - 1)) : std::nullopt;
}

auto median_latency(std::optional<Percentiles> Latencies::* latency) {
  return [latency](const Round& round) {
    return round.*latency ? std::optional((round.*latency)->p50) : std::nullopt;
  };
}

Scaling scaling_between(const Case& from, const Case& to) {
  const Round before = summary_of(from.rounds);
  const Round after = summary_of(to.rounds);
  return {
      .suite = to.suite,
      .from = from.name,
      .to = to.name,
      .throughput_percent = as_change(ratio_of(before, after, &Round::output_tokens_per_second)),
      .wait_percent = as_change(ratio_of(before, after, median_latency(&Round::answer_start_ms)))};
}

CacheEffect cache_effect(const Case& cold_case, const Case& warm_case) {
  const Round cold = summary_of(cold_case.rounds);
  const Round warm = summary_of(warm_case.rounds);
  return {.suite = warm_case.suite,
          .throughput_ratio = ratio_of(cold, warm, &Round::output_tokens_per_second),
          .ttft_percent = as_change(ratio_of(cold, warm, median_latency(&Round::ttft_ms))),
          .cached_tokens = warm.cached_tokens,
          .cached_percent = cached_percent(warm.cached_tokens, warm.prompt_tokens)};
}

Capacity capacity_of(const std::string& suite, const std::multimap<double, Round>& by_rate) {
  Capacity capacity{.suite = suite};
  bool clean = true;
  for (const auto& [rate, summary] : by_rate) {
    const bool overloaded = summary.arrivals->overloaded;
    if (overloaded && !capacity.lowest_overloaded_rate) capacity.lowest_overloaded_rate = rate;
    clean = clean && summary.valid == summary.requests && !overloaded;
    if (clean && summary.requests > 0) capacity.highest_clean_rate = rate;
    capacity.best_goodput = std::max(capacity.best_goodput, summary.arrivals->goodput);
  }
  return capacity;
}

}  // namespace

Findings findings_of(const Run& run) {
  Findings findings;
  std::map<std::string, const Case*> previous_chat;
  std::map<std::string, std::multimap<double, Round>> arrivals;
  for (const Case& one : run.cases) {
    if (one.rounds.empty()) continue;
    if (api::traits_of(one.shown_as()).conversational) {
      if (const Case* previous = std::exchange(previous_chat[one.suite], &one)) {
        findings.scaling.push_back(scaling_between(*previous, one));
      }
    } else if (one.name == "warm") {
      if (const Case* cold = find_case(run, one.suite, "cold")) {
        findings.prefix_cache.push_back(cache_effect(*cold, one));
      }
    } else if (const auto& load = one.rounds.front().arrivals) {
      arrivals[one.suite].emplace(load->offered_rate, summary_of(one.rounds));
    }
  }
  for (const auto& [suite, by_rate] : arrivals)
    findings.capacity.push_back(capacity_of(suite, by_rate));
  return findings;
}

std::optional<double> cached_percent(std::optional<int64_t> cached, std::optional<int64_t> prompt) {
  if (!cached || !(prompt > 0)) return std::nullopt;
  return 100 * static_cast<double>(*cached) / static_cast<double>(*prompt);
}

}  // namespace relayout::results
