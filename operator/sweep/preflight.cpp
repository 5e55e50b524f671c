#include "sweep/preflight.h"

#include <algorithm>

#include "base/text.h"
#include "fleet/loan.h"
#include "sweep/job.h"

namespace relayout::sweep {
namespace {

constexpr Duration kQuietTime = std::chrono::minutes{5};
// An exporter, and Prometheus after it, learn of new workers at their next scrape.
constexpr Duration kScrapeLag = std::chrono::seconds{30};

std::optional<Wait> not_serving_yet(const Context& context, const PoolState& pool) {
  if (pool.settled && !pool.fallback && context.seen.gateway_rolled_out) {
    return std::nullopt;
  }
  return Wait{Wait::Kind::kPending, "The sweep starts once the layout is ready."};
}

// Results on other numbers of GPUs are not paired, and a sweep must not undo scaling.
std::optional<Wait> is_scaled(const Context& context, const PoolState&) {
  if (context.is_at_measured_scale()) return std::nullopt;
  return Wait{
      Wait::Kind::kPending,
      fmt::format("The sweep is of {}, and goes on when spec.layout.replicas is that again. "
                  "With spec.sweep.trialGpus it would run at any scale.",
                  count_of(context.layout.baseline().workers.layout.replicas, "replica"))};
}

// A sick replica does not hold a trial up, but an edit that is still rolling out does.
std::optional<Wait> is_rolling_out(const Context& context, const PoolState& pool) {
  // One that has no Pod yet may have no GPUs to lend.
  const bool is_whole = pool.replicas.size() == pool.slots.size();
  const bool has_rolled_out =
      (has_served(context.fleet.record, pool.workers) && is_whole) || pool.failure;
  if (!pool.fallback && (pool.settled || (has_rolled_out && pool.ready > 0))) return std::nullopt;
  return Wait{Wait::Kind::kPending, "The sweep starts once the layout is ready."};
}

std::optional<Wait> lacks_room(const Context& context, const PoolState& pool) {
  const std::optional<std::string> why = fleet::against_loan(context.layout, pool.workers);
  if (!why) return std::nullopt;
  return Wait{Wait::Kind::kPending, fmt::format("The sweep waits, as {}.", *why)};
}

std::optional<Wait> nodes_take_no_pods(const Context& context, const PoolState& pool) {
  const std::vector<std::string> unusable =
      context.lookups.ask(cluster::AskUnusableNodes{pool.nodes_in_use()});
  if (unusable.empty()) return std::nullopt;
  return Wait{Wait::Kind::kPending,
              fmt::format("The sweep starts once node {} takes Pods again.", join_words(unusable))};
}

// Nothing is measured unless the gateways answer, so outsiders would be turned away in vain.
std::optional<Wait> gateway_is_unreachable(const Context& context, const PoolState&) {
  const std::string problem = context.lookups.ask(cluster::AskTraffic{}).problem;
  if (problem.empty()) return std::nullopt;
  return Wait{Wait::Kind::kPending, fmt::format("The sweep cannot start while {}.", problem)};
}

std::optional<Wait> has_outside_traffic(const Context& context, const PoolState&) {
  if (context.sweep_spec().live_traffic) return std::nullopt;
  const cluster::Traffic traffic = context.lookups.ask(cluster::AskTraffic{});
  const auto& quiet_for = traffic.seconds_since_outside_request;
  if (!quiet_for || *quiet_for >= to_seconds(kQuietTime)) return std::nullopt;
  context.alarm.set(context.now + kQuietTime -
                    std::chrono::floor<Duration>(std::chrono::duration<double>(*quiet_for)));
  return Wait{Wait::Kind::kLiveTraffic,
              "The gateway has had outside requests in the last five minutes. The sweep starts "
              "when they stop, or when spec.sweep.liveTraffic is Serve or Refuse."};
}

std::optional<Wait> traffic_is_unknown(const Context& context, const PoolState&) {
  const auto& forgotten = context.fleet.record.traffic_forgotten;
  if (context.sweep_spec().live_traffic || !forgotten) return std::nullopt;
  const Time known = *forgotten + kQuietTime;
  if (context.alarm.has_passed(known)) return std::nullopt;
  return Wait{Wait::Kind::kLiveTraffic,
              fmt::format("A gateway replica has gone or restarted, and may have had outside "
                          "requests. The sweep starts at {} if none come, or when "
                          "spec.sweep.liveTraffic is Serve or Refuse.",
                          format_time(known))};
}

std::optional<Wait> lacks_gpu_data(const Context& context, const PoolState& pool) {
  const api::SweepSpec& sweep = context.sweep_spec();
  const auto fields_without = [&](const results::GpuData& data) {
    std::vector<std::string> fields;
    if (sweep.gates.min_gpu_memory_headroom && !data.memory) {
      fields.emplace_back("spec.sweep.gates.minGpuMemoryHeadroom");
    }
    if (sweep.gates.max_ecc_errors && !data.ecc) {
      fields.emplace_back("spec.sweep.gates.maxEccErrors");
    }
    if (sweep.objective.metric == api::Metric::kTokensPerJoule && !data.energy) {
      fields.emplace_back("spec.sweep.objective.metric");
    }
    return fields;
  };
  if (fields_without({}).empty()) return std::nullopt;

  results::GpuData data{
      .problem = "set spec.sweep.telemetry to dcgm-exporter's Service or to a Prometheus"};
  if (context.telemetry.dcgm_service || context.telemetry.prometheus_url) {
    const results::BenchRequest request = telemetry_request(context, pool);
    data =
        request.dcgm_urls.empty() && request.prometheus_url.empty()
            ? results::GpuData{.problem = fmt::format("Service {} has no ready exporter on node {}",
                                                      *context.telemetry.dcgm_service,
                                                      join_words(pool.nodes_in_use()))}
            : context.lookups.ask(cluster::AskGpuData{request});
  }
  const std::vector<std::string> fields = fields_without(data);
  if (fields.empty()) return std::nullopt;
  const bool just_ready = std::ranges::any_of(pool.pods(), [&](const Pod* pod) {
    return !context.alarm.has_passed(pod->ready_changed_at + kScrapeLag);
  });
  return Wait{just_ready ? Wait::Kind::kPending : Wait::Kind::kTelemetryMissing,
              fmt::format("The sweep starts once there is GPU data for {}: {}.", join_words(fields),
                          data.problem)};
}

std::optional<Wait> trial_preflight(const Context& context, PoolState resting, Stage stage) {
  if (stage == Stage::kRollingOut) return is_rolling_out(context, resting);
  for (const auto check : {lacks_room, is_rolling_out}) {
    if (auto wait = check(context, resting)) return wait;
  }
  // The replicas that serve stand for the trial's, which do not exist yet.
  std::erase_if(resting.replicas, [](const fleet::Replica& replica) { return !replica.serves(); });
  return resting.replicas.empty() ? std::nullopt : lacks_gpu_data(context, resting);
}

}  // namespace

std::optional<Wait> preflight(const Context& context, const PoolState& resting, Stage stage) {
  if (context.has_trial_pool()) return trial_preflight(context, resting, stage);
  if (auto wait = stage == Stage::kMeasuring ? is_scaled(context, resting) : std::nullopt)
    return wait;
  for (const auto check : {not_serving_yet, nodes_take_no_pods, gateway_is_unreachable,
                           has_outside_traffic, traffic_is_unknown, lacks_gpu_data}) {
    if (auto wait = check(context, resting)) return wait;
  }
  return std::nullopt;
}

}  // namespace relayout::sweep
