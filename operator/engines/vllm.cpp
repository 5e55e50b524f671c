#include <algorithm>
#include <limits>

#include "base/text.h"
#include "engines/reader.h"
#include "engines/writer.h"

namespace relayout::embedded {
extern const std::string_view vllm_flags;
}

namespace relayout::engines {
namespace vllm {
namespace {

using Method = api::SpeculativeMethod;

constexpr std::pair<Method, std::string_view> kMethods[] = {{Method::kDSpark, "dspark"},
                                                            {Method::kEAGLE, "eagle"},
                                                            {Method::kEAGLE3, "eagle3"},
                                                            {Method::kMTP, "mtp"},
                                                            {Method::kNGram, "ngram"}};

// Graphs are sized in tokens, and a request decodes its drafts and one more.
int64_t tokens_per_step(const api::Layout& layout) {
  return 1 + int64_t{layout.speculative ? layout.speculative->tokens.value_or(0) : 0};
}

// MTP and DSpark may lie in the model's own checkpoint, but then have no default length.
void check_draft(const api::Speculative& speculative, Writer& out) {
  constexpr char kField[] = "layout.speculative";
  const Json given = out.given_json("--speculative-config");
  const bool has_model =
      speculative.draft_model || given.contains("model") || out.given("--spec-model");
  const bool has_tokens =
      speculative.tokens || given.contains("num_speculative_tokens") || out.given("--spec-tokens");
  const std::string_view method = name_of(speculative.method);
  if (speculative.method == Method::kEAGLE || speculative.method == Method::kEAGLE3) {
    if (!has_model)
      out.fails_at_startup(kField, fmt::format("{} needs a draft; set draftModel", method));
  } else if (!has_tokens && (!has_model || speculative.method == Method::kNGram)) {
    out.fails_at_startup(kField, fmt::format("{} has no default length; set tokens", method));
  }
}

// A draft in the model's own checkpoint would otherwise be loaded from `main`.
std::optional<std::string> revision_of_draft(const api::WorkerSpec& workers, const Writer& out) {
  const api::Speculative& speculative = *workers.layout.speculative;
  const Json given = out.given_json("--speculative-config");
  const bool is_bundled =
      speculative.draft_model
          ? model_location(*speculative.draft_model) == model_location(workers.model.source)
          : !given.contains("model") && !out.given("--spec-model");
  if (speculative.method == Method::kNGram || !is_bundled || given.contains("revision")) return {};
  const Argument* own = out.given("--revision");
  return own && !own->values.empty() ? own->values[0] : workers.model.revision;
}

void write_speculation(const api::WorkerSpec& workers, Writer& out) {
  constexpr char kField[] = "layout.speculative";
  const api::Speculative& speculative = *workers.layout.speculative;
  out.forbid(kField, {"--spec-method"});
  if (speculative.method == Method::kNone) {
    return out.forbid(kField, {"--speculative-config", "--spec-model", "--spec-tokens"});
  }
  Json config;
  for (const auto& [method, name] : kMethods) {
    if (method == speculative.method) config["method"] = name;
  }
  if (speculative.draft_model) {
    config["model"] = model_location(*speculative.draft_model);
    out.forbid(kField, {"--spec-model"});
  }
  if (speculative.tokens) {
    config["num_speculative_tokens"] = *speculative.tokens;
    out.forbid(kField, {"--spec-tokens"});
  }
  if (const auto revision = revision_of_draft(workers, out)) config["revision"] = *revision;
  check_draft(speculative, out);
  out.set_json(kField, "--speculative-config", std::move(config));
}

void write_experts(const api::Layout& layout, Writer& out) {
  constexpr char kField[] = "layout.expertParallel";
  const int width = layout.gpus_per_stage();
  if (layout.expert_parallel == 1) {
    if (width > 1) out.forbid(kField, {"--enable-expert-parallel"});
  } else if (layout.expert_parallel == width) {
    out.set_switch(kField, "--enable-expert-parallel");
  } else if (layout.expert_parallel) {
    out.unsupported(
        kField, fmt::format("it spreads experts over all of a worker's GPUs, not {}; use 1 or {}",
                            *layout.expert_parallel, width));
  }
}

// From these flags vLLM works out each node's ranks too.
void write_nodes(const api::WorkerSpec& workers, Writer& out) {
  constexpr char kField[] = "gpus.perNode";
  const api::Topology topology = workers.topology();
  out.set_size(kField, "--nnodes", topology.pods_per_replica);
  if (topology.pods_per_replica == 1) return;
  out.forbid(kField, {"--node-rank", "--data-parallel-address", "--data-parallel-size-local"});
  out.forbid_value(kField, "--distributed-executor-backend", "ray");
  out.forbid_value(kField, "--data-parallel-backend", "ray");
  out.suggest("--node-rank", std::to_string(out.start().pod_index));
  out.set_leader("--master-addr");
  if (out.start().pod_index > 0) {
    out.suggest("--headless");
    out.omit("--api-server-count");
  }
  const api::Layout& layout = workers.layout;
  out.check_nodes_hold_whole(topology, layout.tensor_parallel * layout.stages(), "a rank");
}

// 1 unless the arguments give a count.
int given_size(const Writer& out, std::string_view flag) {
  return static_cast<int>(std::clamp(parse_number(out.given_text(flag)).value_or(1), 1., 1e6));
}

// The combinations that vLLM's ParallelConfig rejects.
void check_combinations(const api::Layout& layout, Writer& out) {
  const auto is_on = [&](std::string_view flag) {
    const Argument* use = out.given(flag);
    return use && !use->negated;
  };
  const auto refuse_if = [&](bool wrong, const char* field, std::string_view why) {
    if (wrong) out.fails_at_startup(field, why);
  };
  refuse_if(layout.tensor_parallel % given_size(out, "--decode-context-parallel-size") != 0,
            "layout.tensorParallel",
            fmt::format("--decode-context-parallel-size must divide {}; change it",
                        layout.tensor_parallel));
  refuse_if(
      layout.ranks() == 1 && given_size(out, "--data-parallel-size-local") > 1,
      "layout.dataParallel",
      "--data-parallel-size-local is more than the one rank; remove it, and set dataParallel");
  refuse_if(is_on("--enable-elastic-ep") && layout.stages() > 1, "layout.pipelineParallel",
            "stages have no --enable-elastic-ep; remove it");
  if (!is_on("--enable-eplb")) return;
  if (layout.gpus_per_stage() == 1) {
    return out.fails_at_startup("layout.tensorParallel",
                                "--enable-eplb is for several GPUs; remove it");
  }
  // A file may turn it on.
  refuse_if(layout.expert_parallel.value_or(1) == 1 && !is_on("--enable-expert-parallel") &&
                !out.given("--config"),
            "layout.expertParallel",
            fmt::format("--enable-eplb needs expert parallelism; set expertParallel to {}",
                        layout.gpus_per_stage()));
}

void write_parallelism(const api::WorkerSpec& workers, Writer& out) {
  constexpr char kRanks[] = "layout.dataParallel";
  const api::Layout& layout = workers.layout;
  out.set("layout.tensorParallel", "--tensor-parallel-size",
          std::to_string(layout.tensor_parallel));
  out.set_size(kRanks, "--data-parallel-size", layout.ranks());
  out.set_size("layout.pipelineParallel", "--pipeline-parallel-size", layout.stages());
  if (const Argument* use = out.given("--prefill-context-parallel-size");
      use && use->values != std::vector<std::string>{"1"}) {
    out.refuse(*use, "needs more GPUs than a worker holds, and no field gives them; remove it");
  }
  if (layout.ranks() > 1) {
    // The gateway names a rank to the one server, which must therefore have them all.
    out.forbid(kRanks,
               {"--data-parallel-rank", "--data-parallel-start-rank", "--data-parallel-hybrid-lb",
                "--data-parallel-external-lb", "--data-parallel-multi-port-external-lb"});
    out.allow_only(kRanks, "--data-parallel-size-local", std::to_string(layout.ranks()));
  }
  write_experts(layout, out);
  write_nodes(workers, out);
  check_combinations(layout, out);
}

void write_graph_size(const api::Layout& layout, Writer& out) {
  constexpr char kField[] = "layout.cudaGraphMaxBatchSize";
  if (!layout.cuda_graph_max_batch_size) return;
  if (layout.speculative && layout.speculative->method != Method::kNone &&
      !layout.speculative->tokens) {
    out.unsupported(kField, "it sizes graphs in tokens; set speculative.tokens as well");
  }
  out.set(kField, "--max-cudagraph-capture-size",
          std::to_string(*layout.cuda_graph_max_batch_size * tokens_per_step(layout)));
  out.forbid(kField, {"--enforce-eager", "--cudagraph-capture-sizes"});
  out.forbid_key(kField, "--compilation-config", {"max_cudagraph_capture_size"});
  out.forbid_key(kField, "--compilation-config", {"cudagraph_capture_sizes"});
}

void write_caches(const api::Layout& layout, Writer& out) {
  if (layout.kv_cache_dtype) {
    const std::string& type = *layout.kv_cache_dtype;
    out.set("layout.kvCacheDtype", "--kv-cache-dtype", type == "bf16" ? "bfloat16" : type);
  }
  if (layout.prefix_cache) {
    out.set_switch("layout.prefixCache",
                   *layout.prefix_cache ? "--enable-prefix-caching" : "--no-enable-prefix-caching");
  }
  if (layout.hierarchical_cache == false) {
    out.forbid("layout.hierarchicalCache", {"--kv-offloading-size"});
  } else if (layout.hierarchical_cache && !out.given("--kv-offloading-size")) {
    out.unsupported("layout.hierarchicalCache",
                    "it has no default size; add --kv-offloading-size=GiB to engine.args");
  }
  if (layout.max_total_tokens) {
    out.unsupported("layout.maxTotalTokens",
                    "it sizes its pool in bytes; use memoryFraction, or --kv-cache-memory-bytes in "
                    "engine.args");
  }
  if (layout.memory_fraction) {
    out.set("layout.memoryFraction", "--gpu-memory-utilization", layout.memory_fraction);
    out.forbid("layout.memoryFraction", {"--kv-cache-memory-bytes"});
  }
}

void write(const api::WorkerSpec& workers, Writer& out) {
  const api::Layout& layout = workers.layout;
  out.add_positional(model_location(workers.model.source));
  out.forbid("model.source", {"--model"});
  out.set("model.revision", "--revision", workers.model.revision);
  out.set("model.servedName", "--served-model-name", workers.model.served_name);

  write_parallelism(workers, out);
  out.set("layout.contextLength", "--max-model-len", layout.context_length);
  if (layout.chunked_prefill_size) {
    out.set("layout.chunkedPrefillSize", "--max-num-batched-tokens", layout.chunked_prefill_size);
    out.forbid("layout.chunkedPrefillSize", {"--no-enable-chunked-prefill"});
  }
  out.set("layout.maxRunningRequests", "--max-num-seqs", layout.max_running_requests);
  if (layout.chunked_prefill_size && layout.chunked_prefill_size < layout.max_running_requests) {
    out.fails_at_startup("layout.chunkedPrefillSize",
                         "a step needs a token for each of maxRunningRequests; raise it");
  }
  write_graph_size(layout, out);
  write_caches(layout, out);
  if (layout.engram) {
    out.set_json("layout.engram", "--engram-config",
                 {{"cpu_offload", layout.engram == api::Engram::kHost}});
  }
  if (layout.speculative) write_speculation(workers, out);

  out.forbid_other_listener("--grpc");
  out.forbid_other_listener("--headless");
  out.suggest_if_known("--enable-prompt-tokens-details");
  // By default SIGTERM aborts the open requests.
  const auto drain = std::chrono::ceil<std::chrono::seconds>(out.start().drain_timeout);
  if (out.suggest_if_known("--shutdown-timeout", std::to_string(drain.count()))) {
    out.note_that_streams_finish();
  }
  // By default it gives up loading after ten minutes. rollout.startupTimeout decides that here.
  out.suggest_variable("VLLM_ENGINE_READY_TIMEOUT_S", "86400");
}

std::optional<api::Speculative> read_speculation(Reader& in) {
  Json config = in.peek_json("--speculative-config");
  if (config.is_null() && in.peek("--speculative-config")) return std::nullopt;
  const std::string written =
      in.peek_text("--spec-method").value_or(dig_string(config, {"method"}));
  for (const auto& [method, name] : kMethods) {
    if (name != to_lower(written)) continue;
    api::Speculative speculative{.method = method,
                                 .tokens = in.take_count("--spec-tokens"),
                                 .draft_model = in.take_text("--spec-model")};
    in.drop("--spec-method");
    if (config.is_null()) return speculative;
    config.erase("method");
    if (const int64_t tokens = dig_int(config, {"num_speculative_tokens"});
        tokens > 0 && tokens < std::numeric_limits<int>::max()) {
      speculative.tokens = static_cast<int>(tokens);
      config.erase("num_speculative_tokens");
    }
    if (std::string model = dig_string(config, {"model"}); !model.empty()) {
      speculative.draft_model = std::move(model);
      config.erase("model");
    }
    in.replace_json("--speculative-config", config);
    return speculative;
  }
  return std::nullopt;
}

std::optional<api::Engram> read_engram(Reader& in) {
  Json config = in.peek_json("--engram-config");
  const Json on_host = dig(config, {"cpu_offload"});
  if (!on_host.is_boolean()) return std::nullopt;
  config.erase("cpu_offload");
  in.replace_json("--engram-config", config);
  return on_host ? api::Engram::kHost : api::Engram::kDevice;
}

// Without --nnodes, each node's command says how many of the ranks it has, and its first.
void read_local_ranks(Reader& in, api::WorkerSpec& workers) {
  const api::Layout& layout = workers.layout;
  const auto local = in.peek_count("--data-parallel-size-local");
  if (!local || layout.ranks() % *local != 0) return;
  const double gpus = 1.0 * *local * layout.tensor_parallel * layout.stages();
  if (gpus > std::numeric_limits<int>::max()) return;
  if (workers.gpus.per_node) {
    if (*local > 1 && gpus != *workers.gpus.per_node) return;
  } else if (*local < layout.ranks()) {
    workers.gpus.per_node = static_cast<int>(gpus);
    in.place().pod_index = in.take_index("--data-parallel-start-rank").value_or(0) / *local;
    in.place().leader_address = in.take_text("--data-parallel-address");
  }
  in.drop("--data-parallel-size-local");
}

void read_nodes(Reader& in, api::WorkerSpec& workers) {
  if (in.take_nodes("--nnodes", workers)) {
    in.place().pod_index = in.take_index("--node-rank").value_or(0);
    in.place().leader_address = in.take_text("--master-addr");
  }
  read_local_ranks(in, workers);
  if (in.place().pod_index > 0) in.drop("--headless");
}

void read_parallelism(Reader& in, api::WorkerSpec& workers) {
  api::Layout& layout = workers.layout;
  layout.tensor_parallel = in.take_count("--tensor-parallel-size").value_or(1);
  // Ranks share a model's experts with or without --enable-expert-parallel, so are not replicas.
  if (const auto ranks = in.take_count("--data-parallel-size"); ranks > 1)
    layout.data_parallel = ranks;
  if (const auto stages = in.take_count("--pipeline-parallel-size"); stages > 1) {
    layout.pipeline_parallel = stages;
  }
  read_nodes(in, workers);
  const int64_t width = int64_t{layout.tensor_parallel} * layout.ranks();
  if (width == 1 || width > std::numeric_limits<int>::max()) return;
  if (const auto spread = in.take_switch("--enable-expert-parallel")) {
    layout.expert_parallel = *spread ? static_cast<int>(width) : 1;
  }
}

void read_graph_size(Reader& in, api::Layout& layout) {
  const auto tokens = in.peek_count("--max-cudagraph-capture-size");
  const bool overruled = in.peek("--enforce-eager") || in.peek("--cudagraph-capture-sizes");
  const bool unknown_step = layout.speculative && !layout.speculative->tokens;
  if (!tokens || overruled || unknown_step || *tokens % tokens_per_step(layout) != 0) return;
  layout.cuda_graph_max_batch_size = static_cast<int>(*tokens / tokens_per_step(layout));
  in.drop("--max-cudagraph-capture-size");
}

void read(Reader& in, api::WorkerSpec& workers) {
  api::Layout& layout = workers.layout;
  auto source = in.take_text("--model");
  workers.model.source = source ? *source : in.take_positional().value_or("");
  workers.model.revision = in.take_text("--revision");
  workers.model.served_name = in.peek_text("--served-model-name").value_or("");
  // Further names have no field.
  if (const Argument* names = in.peek("--served-model-name"); names && names->values.size() == 1) {
    in.drop("--served-model-name");
  }

  read_parallelism(in, workers);
  layout.context_length = in.take_count("--max-model-len");
  if (const Argument* chunks = in.peek("--enable-chunked-prefill"); !chunks || !chunks->negated) {
    layout.chunked_prefill_size = in.take_count("--max-num-batched-tokens");
  }
  layout.max_running_requests = in.take_count("--max-num-seqs");
  if (!in.peek("--kv-cache-memory-bytes")) {
    layout.memory_fraction = in.take_fraction("--gpu-memory-utilization");
  }
  layout.kv_cache_dtype = in.take_choice("--kv-cache-dtype");
  layout.prefix_cache = in.take_switch("--enable-prefix-caching");
  if (in.peek("--kv-offloading-size")) layout.hierarchical_cache = true;
  layout.engram = read_engram(in);
  layout.speculative = read_speculation(in);
  read_graph_size(in, layout);
  if (const Argument* details = in.peek("--enable-prompt-tokens-details");
      details && !details->negated) {
    in.drop("--enable-prompt-tokens-details");
  }
}

}  // namespace
}  // namespace vllm

template <>
const Engine& definition_of<api::EngineType::kvLLM>() {
  static const Engine kEngine{
      .type = api::EngineType::kvLLM,
      .commands = {{"vllm", "serve"}, {"python3", "-m", "vllm.entrypoints.openai.api_server"}},
      .image = "vllm/vllm-openai:v0.33.0",
      .flags = {embedded::vllm_flags,
                {.equals = true,
                 .prefixes = true,
                 .underscores = true,
                 .dotted_keys = true,
                 .dash_o = "--optimization-level"}},
      .layout_fields = {"tensorParallel", "dataParallel", "pipelineParallel", "expertParallel",
                        "contextLength", "chunkedPrefillSize", "maxTotalTokens",
                        "maxRunningRequests", "cudaGraphMaxBatchSize", "kvCacheDtype",
                        "memoryFraction", "prefixCache", "hierarchicalCache", "engram",
                        "speculative"},
      .routes = {.health = "/health",
                 .tokenize = "/tokenize",
                 .tokenize_field = "prompt",
                 .version = "/version",
                 .version_field = "version"},
      .metrics = {.running = "vllm:num_requests_running",
                  .waiting = "vllm:num_requests_waiting",
                  .pool_use = "vllm:kv_cache_usage_perc",
                  .cache_hits = "vllm:prefix_cache_hits_total",
                  .cache_queries = "vllm:prefix_cache_queries_total",
                  .accepted_tokens = "vllm:spec_decode_num_accepted_tokens_total",
                  .drafted_tokens = "vllm:spec_decode_num_draft_tokens_total",
                  .drafts = "vllm:spec_decode_num_drafts_total",
                  .preemptions = "vllm:num_preemptions_total"},
      .compile_caches = {"VLLM_CACHE_ROOT", "TRITON_CACHE_DIR", "TILELANG_CACHE_DIR",
                         "FLASHINFER_WORKSPACE_BASE", "CUDA_CACHE_PATH"},
      .spans_nodes = true,
      .write = vllm::write,
      .read = vllm::read};
  return kEngine;
}

}  // namespace relayout::engines
