#include "sim/settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace relayout::sim {
namespace {

constexpr int kMostGpus = 1024;

double acceptance_of(api::SpeculativeMethod method) {
  using enum api::SpeculativeMethod;
  if (method == kDSpark || method == kEAGLE3) return 0.70;
  return method == kNGram ? 0.40 : 0.62;
}

Speculation speculation_of(const std::optional<api::Speculative>& asked) {
  if (!asked || asked->method == api::SpeculativeMethod::kNone) return {};
  return {.draft_tokens = asked->tokens.value_or(3),
          .acceptance = acceptance_of(asked->method),
          .has_model = asked->method != api::SpeculativeMethod::kNGram};
}

}  // namespace

Shape shape_of(const api::Layout& layout) {
  Shape shape;
  shape.tensor_parallel = layout.tensor_parallel;
  shape.ranks = layout.ranks();
  shape.stages = layout.stages();
  shape.slots = layout.max_running_requests.value_or(shape.slots);
  // SGLang's -1 turns chunking off; a step is then bounded by its default prefill budget.
  const int chunk = layout.chunked_prefill_size.value_or(shape.prefill_chunk);
  shape.prefill_chunk = chunk > 0 ? chunk : 16384;
  shape.graph_batch = layout.cuda_graph_max_batch_size.value_or(shape.graph_batch);
  shape.prefix_cache = layout.prefix_cache.value_or(true);
  shape.memory_fraction = layout.memory_fraction.value_or(shape.memory_fraction);
  shape.max_pool_tokens = layout.max_total_tokens;
  shape.narrow_kv_cache = layout.kv_cache_dtype.value_or("").starts_with("fp8");
  shape.engram_on_device = layout.engram == api::Engram::kDevice;
  shape.speculation = speculation_of(layout.speculative);
  return shape;
}

Settings read_settings(api::EngineType engine, std::span<const std::string> args,
                       const engines::Variables& environment) {
  const engines::Invocation call = engines::parse_invocation(engine, args, environment);
  const auto has = [&](std::string_view flag) {
    const engines::Argument* argument = engines::find_last(call.arguments, flag);
    return argument != nullptr && !argument->negated;
  };
  const auto value_of = [&](std::string_view flag) {
    const engines::Argument* argument = engines::find_last(call.arguments, flag);
    return argument != nullptr && !argument->values.empty() ? argument->values.front() : "";
  };

  Settings settings{.engine = engine};
  settings.model = call.workers.model.source;
  settings.served_name = call.workers.model.served_name;
  if (settings.served_name.empty()) settings.served_name = settings.model;
  settings.api_key = value_of("--api-key");
  settings.context_length = call.workers.layout.context_length.value_or(settings.context_length);
  const api::Layout& layout = call.workers.layout;
  if (1.0 * layout.tensor_parallel * layout.ranks() * layout.stages() > kMostGpus) {
    throw BadInput("{} is more than the {} GPUs that the simulator has", layout.parallelism(),
                   kMostGpus);
  }
  settings.shape = shape_of(layout);
  settings.gpus_in_pod = call.workers.topology().gpus_per_pod;
  settings.parses_reasoning = has("--reasoning-parser");
  settings.parses_tool_calls = has("--tool-call-parser");
  settings.knobs = read_knobs(environment);
  if (const std::string& flag = settings.knobs.unknown_flag; has(flag) && !flag.empty()) {
    throw BadInput("unrecognized arguments: {} {}", flag, value_of(flag));
  }

  const int port = call.port.value_or(settings.is_sglang() ? 30000 : 8000);
  if (port > 65535) throw BadInput("argument --port: {} is not from 0 to 65535", port);
  settings.address = {call.host.value_or(settings.is_sglang() ? "127.0.0.1" : "0.0.0.0"),
                      static_cast<uint16_t>(port)};
  Place& place = settings.place;
  place = {call.workers.topology().pods_per_replica, call.pod_index};
  if (place.rank >= place.nodes) {
    throw BadInput("argument --node-rank: {} is not below --nnodes", place.rank);
  }
  if (place.nodes > 1 && settings.is_sglang()) {
    if (!call.leader_address) throw BadInput("argument --nnodes: needs --dist-init-addr");
    place.leader = parse_host_port(value_of("--dist-init-addr"));
  } else if (place.nodes > 1) {
    place.leader =
        parse_host_port(has("--master-port") ? ":" + value_of("--master-port") : ":29501");
    place.leader.host = call.leader_address.value_or("127.0.0.1");
  }
  if (settings.is_sglang()) {
    constexpr int kSlotsWithSpeculation = 48;
    // It divides these among its ranks, and rounds down.
    const auto share_of = [&](std::string_view flag, int all) {
      const int given = to_number<int>(value_of(flag)).value_or(0);
      return std::max(1, (given > 0 ? given : all) / layout.ranks());
    };
    Shape& shape = settings.shape;
    if (layout.speculative || has("--max-running-requests")) {
      shape.slots = share_of("--max-running-requests", kSlotsWithSpeculation);
    }
    shape.prefill_chunk = share_of("--chunked-prefill-size", shape.prefill_chunk);
    settings.metrics = has("--enable-metrics");
    settings.reports_cached_tokens = has("--enable-cache-report");
  } else {
    settings.metrics = !has("--disable-log-stats");
    settings.reports_cached_tokens = has("--enable-prompt-tokens-details");
    settings.parses_tool_calls &= has("--enable-auto-tool-choice");
    settings.shutdown_timeout = has("--shutdown-timeout")
                                    ? parse_duration(value_of("--shutdown-timeout") + "s")
                                    : Duration{};
  }
  return settings;
}

}  // namespace relayout::sim
