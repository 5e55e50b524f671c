// summary_of(): many rounds as one.
#include <algorithm>
#include <functional>
#include <set>

#include "results/run.h"
#include "results/statistics.h"

namespace relayout::results {
namespace {

// The same part of several rounds. Each method merges one of its members, over the parts that
// have it.
template <typename T>
class Parts {
 public:
  void add(const T& part) { parts_.push_back(&part); }
  bool empty() const { return parts_.empty(); }
  const T& first() const { return *parts_.front(); }
  auto begin() const { return parts_.begin(); }
  auto end() const { return parts_.end(); }

  template <typename Part, typename Owner>
  Parts<Part> nested(std::optional<Part> Owner::* member) const {
    Parts<Part> inner;
    for (const T* part : parts_) {
      if (part->*member) inner.add(*(part->*member));
    }
    return inner;
  }

  std::optional<double> middle(auto member) const {
    std::vector<double> values;
    for (const T* part : parts_) {
      if (const std::optional<double> value = part->*member) values.push_back(*value);
    }
    return values.empty() ? std::nullopt : std::optional(median(std::move(values)));
  }

  std::optional<int64_t> total(auto member) const { return fold<int64_t>(member, std::plus{}); }
  std::optional<double> least(auto member) const { return fold<double>(member, std::ranges::min); }
  std::optional<double> most(auto member) const { return fold<double>(member, std::ranges::max); }
  bool any(auto member) const { return total(member) > 0; }

  Counts tally(Counts T::* member) const {
    Counts counts;
    for (const T* part : parts_) {
      for (const auto& [name, count] : part->*member) counts[name] += count;
    }
    return counts;
  }

 private:
  template <typename Value>
  std::optional<Value> fold(auto member, auto combine) const {
    std::optional<Value> result;
    for (const T* part : parts_) {
      const std::optional<Value> value = part->*member;
      if (value) result = result ? combine(*result, *value) : *value;
    }
    return result;
  }

  std::vector<const T*> parts_;
};

std::optional<Percentiles> merge(const Parts<Percentiles>& all) {
  if (all.empty()) return std::nullopt;
  return Percentiles{.p50 = *all.middle(&Percentiles::p50),
                     .p95 = *all.middle(&Percentiles::p95),
                     .p99 = *all.middle(&Percentiles::p99),
                     .mean = all.middle(&Percentiles::mean)};
}

template <typename T>
Latencies merge_latencies(const Parts<T>& all) {
  return {.ttft_ms = merge(all.nested(&Latencies::ttft_ms)),
          .answer_start_ms = merge(all.nested(&Latencies::answer_start_ms)),
          .tpot_ms = merge(all.nested(&Latencies::tpot_ms)),
          .latency_ms = merge(all.nested(&Latencies::latency_ms))};
}

Breakdown merge(const Parts<Breakdown>& all) {
  Breakdown merged{merge_latencies(all)};
  merged.name = all.first().name;
  merged.document_tokens = all.first().document_tokens;
  merged.answers = *all.total(&Breakdown::answers);
  merged.prompt_tokens = *all.total(&Breakdown::prompt_tokens);
  merged.cached_tokens = all.total(&Breakdown::cached_tokens);
  return merged;
}

GpuTelemetry merge(const Parts<GpuTelemetry>& all) {
  using Gpu = GpuTelemetry;
  Parts<Gpu> live;
  for (const Gpu* gpu : all) {
    if (!gpu->frozen) live.add(*gpu);
  }
  Gpu merged{.uuid = all.first().uuid,
             .model = all.first().model,
             .node = all.first().node,
             .pod = all.first().pod,
             .memory_total_bytes = all.most(&Gpu::memory_total_bytes),
             .min_free_bytes = live.least(&Gpu::min_free_bytes),
             .peak_used_bytes = live.most(&Gpu::peak_used_bytes),
             .mean_utilization_percent = live.middle(&Gpu::mean_utilization_percent),
             .mean_power_watts = live.middle(&Gpu::mean_power_watts),
             .peak_power_watts = live.most(&Gpu::peak_power_watts),
             .energy_joules = live.middle(&Gpu::energy_joules),
             .ecc_errors = live.total(&Gpu::ecc_errors),
             .corrected_ecc_errors = live.total(&Gpu::corrected_ecc_errors),
             .xid_errors = live.total(&Gpu::xid_errors),
             .samples = static_cast<int>(*all.total(&Gpu::samples)),
             .dropped_samples = static_cast<int>(*all.total(&Gpu::dropped_samples)),
             .shared = all.any(&Gpu::shared),
             .frozen = all.any(&Gpu::frozen)};
  std::set<std::string_view> noted;
  for (const Gpu* gpu : all) {
    if (gpu->last_xid) merged.last_xid = gpu->last_xid;
    for (const std::string& note : gpu->notes) {
      if (noted.insert(note).second) merged.notes.push_back(note);
    }
  }
  return merged;
}

std::optional<EngineTelemetry> merge(const Parts<EngineTelemetry>& all) {
  using Engine = EngineTelemetry;
  if (all.empty()) return std::nullopt;
  return Engine{.samples = static_cast<int>(*all.total(&Engine::samples)),
                .slots = all.first().slots,
                .mean_running = all.middle(&Engine::mean_running),
                .peak_running = all.most(&Engine::peak_running),
                .mean_waiting = all.middle(&Engine::mean_waiting),
                .peak_waiting = all.most(&Engine::peak_waiting),
                .mean_token_pool_percent = all.middle(&Engine::mean_token_pool_percent),
                .peak_token_pool_percent = all.most(&Engine::peak_token_pool_percent),
                .cache_hit_percent = all.middle(&Engine::cache_hit_percent),
                .speculative_accept_percent = all.middle(&Engine::speculative_accept_percent),
                .speculative_accept_length = all.middle(&Engine::speculative_accept_length),
                .preemptions = all.total(&Engine::preemptions)};
}

std::optional<Warmup> merge(const Parts<Warmup>& all) {
  if (all.empty()) return std::nullopt;
  return Warmup{.requests = *all.total(&Warmup::requests),
                .valid = *all.total(&Warmup::valid),
                .duration_seconds = *all.middle(&Warmup::duration_seconds),
                .latency_ms = merge(all.nested(&Warmup::latency_ms))};
}

std::optional<Generator> merge(const Parts<Generator>& all) {
  if (all.empty()) return std::nullopt;
  return Generator{.lag_ms = merge(all.nested(&Generator::lag_ms)),
                   .cpu_percent = all.middle(&Generator::cpu_percent),
                   .bottleneck = all.any(&Generator::bottleneck)};
}

std::optional<Arrivals> merge(const Parts<Arrivals>& all) {
  if (all.empty()) return std::nullopt;
  return Arrivals{.offered_rate = all.first().offered_rate,
                  .sent_rate = all.middle(&Arrivals::sent_rate),
                  .goodput = all.middle(&Arrivals::goodput),
                  .good_percent = all.middle(&Arrivals::good_percent),
                  .limits = all.first().limits,
                  .overloaded = all.any(&Arrivals::overloaded)};
}

std::optional<Work> merge(const Parts<Work>& all) {
  if (all.empty()) return std::nullopt;
  Work total;
  for (const Work* work : all) total = pooled(total, *work);
  return total;
}

std::optional<Acceptance> merge(const Parts<Acceptance>& all) {
  if (all.empty()) return std::nullopt;
  for (const Acceptance* check : all) {
    if (!check->passed) return *check;
  }
  return all.first();
}

std::optional<Drift> merge(const Parts<Drift>& all) {
  if (all.empty()) return std::nullopt;
  return Drift{.throughput_percent = all.middle(&Drift::throughput_percent),
               .latency_percent = all.middle(&Drift::latency_percent)};
}

std::optional<Search> merge(const Parts<Search>& all) {
  if (all.empty()) return std::nullopt;
  return Search{.max_users = all.first().max_users, .limits = all.first().limits};
}

// The most frequent.
std::optional<Limit> merge(const Parts<Limit>& all) {
  std::map<Resource, int> votes;
  std::optional<Limit> leader;
  for (const Limit* limit : all) {
    const int count = ++votes[limit->resource];
    if (!leader || count > votes[leader->resource]) leader = *limit;
  }
  return leader;
}

template <typename T, typename Key>
std::vector<T> merge_by(const Parts<Round>& rounds, std::vector<T> Round::* list, Key T::* key) {
  std::map<Key, Parts<T>> groups;
  for (const Round* round : rounds) {
    for (const T& item : round->*list) groups[item.*key].add(item);
  }
  std::vector<T> merged;
  for (const auto& [name, group] : groups) merged.push_back(merge(group));
  return merged;
}

Round merge(const Parts<Round>& all) {
  if (all.empty()) return {};
  Round summary{merge_latencies(all)};
  for (const auto count : {&Round::requests, &Round::valid, &Round::drained}) {
    summary.*count = *all.total(count);
  }
  for (const auto count :
       {&Round::answers, &Round::output_tokens, &Round::reasoning_tokens, &Round::prompt_tokens,
        &Round::cached_tokens, &Round::outside_requests, &Round::unknown_tpot}) {
    summary.*count = all.total(count);
  }
  for (const auto figure :
       {&Round::duration_seconds, &Round::drain_seconds, &Round::output_tokens_per_second,
        &Round::answers_per_minute, &Round::tokens_per_joule, &Round::starved_percent}) {
    summary.*figure = all.middle(figure);
  }
  if (const auto users = all.middle(&Round::users_within_limits)) {
    summary.users_within_limits = static_cast<int64_t>(*users);
  }
  summary.search = merge(all.nested(&Round::search));
  summary.invalid = all.tally(&Round::invalid);
  summary.finish_reasons = all.tally(&Round::finish_reasons);
  summary.started = all.first().started;
  const std::string& fingerprint = all.first().fingerprint;
  if (std::ranges::all_of(all, [&](const Round* r) { return r->fingerprint == fingerprint; })) {
    summary.fingerprint = fingerprint;
  }
  summary.disturbed = all.any(&Round::disturbed);
  summary.by_document = merge_by(all, &Round::by_document, &Breakdown::document_tokens);
  summary.by_turn = merge_by(all, &Round::by_turn, &Breakdown::name);
  summary.gpus = merge_by(all, &Round::gpus, &GpuTelemetry::uuid);
  summary.work = merge(all.nested(&Round::work));
  summary.warmup = merge(all.nested(&Round::warmup));
  summary.generator = merge(all.nested(&Round::generator));
  summary.arrivals = merge(all.nested(&Round::arrivals));
  summary.acceptance = merge(all.nested(&Round::acceptance));
  summary.drift = merge(all.nested(&Round::drift));
  summary.engine = merge(all.nested(&Round::engine));
  summary.limited_by = merge(all.nested(&Round::limited_by));
  return summary;
}

}  // namespace

Round summary_of(const std::vector<Round>& rounds) {
  Parts<Round> all;
  for (const Round& round : rounds) all.add(round);
  return merge(all);
}

Round summary_of_cases(const std::vector<const Case*>& cases) {
  Parts<Round> all;
  for (const Case* one : cases) {
    for (const Round& round : one->rounds) all.add(round);
  }
  return merge(all);
}

}  // namespace relayout::results
