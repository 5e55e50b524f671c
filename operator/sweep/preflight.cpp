#include "sweep/preflight.h"

#include <algorithm>

#include "base/text.h"
#include "sweep/measurement.h"

namespace relayout::sweep {
namespace {

constexpr Duration kQuietTime = std::chrono::minutes{5};
// An exporter, and Prometheus after it, learn of new workers at their next scrape.
constexpr Duration kScrapeLag = std::chrono::seconds{30};

std::optional<Hold> not_serving_yet(const Context& context, const Fleet& fleet) {
  if (fleet.settled && fleet.target.role == Target::Role::kResting &&
      context.seen.gateway_rolled_out) {
    return std::nullopt;
  }
  return Hold{Hold::Kind::kPending, "The sweep starts once the layout is ready."};
}

std::optional<Hold> nodes_take_no_pods(const Context& context, const Fleet& fleet) {
  const std::vector<std::string> unusable = context.inquiry.ask(AskUnusableNodes{nodes_of(fleet)});
  if (unusable.empty()) return std::nullopt;
  return Hold{Hold::Kind::kPending,
              fmt::format("The sweep starts once node {} takes Pods again.", join_words(unusable))};
}

// Nothing is measured without the gateways' word, so outsiders would be turned away in vain.
std::optional<Hold> gateway_is_unreachable(const Context& context, const Fleet&) {
  const std::string problem = context.inquiry.ask(AskTraffic{}).problem;
  if (problem.empty()) return std::nullopt;
  return Hold{Hold::Kind::kPending, fmt::format("The sweep cannot start while {}.", problem)};
}

std::optional<Hold> has_outside_traffic(const Context& context, const Fleet&) {
  if (context.sweep_spec().live_traffic) return std::nullopt;
  const Traffic traffic = context.inquiry.ask(AskTraffic{});
  const auto& quiet_for = traffic.seconds_since_outside_request;
  if (!quiet_for || *quiet_for >= to_seconds(kQuietTime)) return std::nullopt;
  context.alarm.set(context.now + kQuietTime -
                    std::chrono::floor<Duration>(std::chrono::duration<double>(*quiet_for)));
  return Hold{Hold::Kind::kLiveTraffic,
              "The gateway has had outside requests in the last five minutes. The sweep starts "
              "when they stop, or when spec.sweep.liveTraffic is Serve or Refuse."};
}

std::optional<Hold> traffic_is_unknown(const Context& context, const Record& record) {
  if (context.sweep_spec().live_traffic || !record.traffic_forgotten) return std::nullopt;
  const Time known = *record.traffic_forgotten + kQuietTime;
  if (context.alarm.has_passed(known)) return std::nullopt;
  return Hold{Hold::Kind::kLiveTraffic,
              fmt::format("A gateway replica has gone or restarted, and may have had outside "
                          "requests. The sweep starts at {} if none come, or when "
                          "spec.sweep.liveTraffic is Serve or Refuse.",
                          format_time(known))};
}

std::optional<Hold> lacks_gpu_data(const Context& context, const Fleet& fleet) {
  const api::SweepSpec& sweep = context.sweep_spec();
  const auto fields_without = [&](const GpuData& data) {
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

  GpuData data{.problem = "set spec.sweep.telemetry to dcgm-exporter's Service or to a Prometheus"};
  if (context.telemetry.dcgm_service || context.telemetry.prometheus_url) {
    const results::BenchRequest order = telemetry_order(context, fleet);
    data = order.dcgm_urls.empty() && order.prometheus_url.empty()
               ? GpuData{.problem = fmt::format("Service {} has no ready exporter on node {}",
                                                *context.telemetry.dcgm_service,
                                                join_words(nodes_of(fleet)))}
               : context.inquiry.ask(AskGpuData{order});
  }
  const std::vector<std::string> fields = fields_without(data);
  if (fields.empty()) return std::nullopt;
  const bool just_ready = std::ranges::any_of(fleet.wanted, [&](const Pod* pod) {
    return !context.alarm.has_passed(pod->unready_since + kScrapeLag);
  });
  return Hold{just_ready ? Hold::Kind::kPending : Hold::Kind::kTelemetryMissing,
              fmt::format("The sweep starts once there is GPU data for {}: {}.", join_words(fields),
                          data.problem)};
}

}  // namespace

void note_gateways(const Context& context, Record& record) {
  if (!record.last_ready) return;  // No client has been served yet.
  std::map<std::string, int> restarts;
  for (const Pod& pod : context.seen.gateways) {
    const bool has_served = pod.ready || record.gateway_restarts.contains(pod.uid);
    if (has_served && !pod.terminating && !pod.ended) restarts[pod.uid] = pod.restarts;
  }
  if (!std::ranges::includes(restarts, record.gateway_restarts)) {
    record.traffic_forgotten = context.now;
  }
  record.gateway_restarts = std::move(restarts);
}

std::optional<Hold> preflight(const Context& context, const Record& record, const Fleet& fleet) {
  for (const auto check :
       {not_serving_yet, nodes_take_no_pods, gateway_is_unreachable, has_outside_traffic}) {
    if (auto hold = check(context, fleet)) return hold;
  }
  if (auto hold = traffic_is_unknown(context, record)) return hold;
  return lacks_gpu_data(context, fleet);
}

}  // namespace relayout::sweep
