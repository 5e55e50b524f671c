#include "base/text.h"
#include "engines/host_cache.h"
#include "engines/reader.h"
#include "engines/writer.h"

namespace relayout::embedded {
extern const std::string_view sglang_flags;
}

namespace relayout::engines {
namespace sglang {
namespace {

using Method = api::SpeculativeMethod;

constexpr std::pair<Method, std::string_view> kAlgorithms[] = {{Method::kDSpark, "DSPARK"},
                                                               {Method::kEAGLE, "EAGLE"},
                                                               {Method::kEAGLE3, "EAGLE3"},
                                                               {Method::kMTP, "NEXTN"},
                                                               {Method::kNGram, "NGRAM"}};
constexpr char kEngramOnHost[] = "SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE";

// NEXTN is an alias of EAGLE, but DeepSeek V4 checks the name before it is resolved.
Method algorithm_for(Method method, const Writer& out) {
  const Argument* given = out.given("--speculative-algorithm");
  const bool says_alias = given && given->values == std::vector<std::string>{"NEXTN"};
  return method == Method::kMTP && !says_alias ? Method::kEAGLE : method;
}

// DeepSeek V4 also checks for a chain of drafts before that default is filled in.
void suggest_draft_chain(Writer& out) {
  for (const char* flag : {"--speculative-num-steps", "--speculative-eagle-topk",
                           "--speculative-num-draft-tokens", "--speculative-adaptive"}) {
    if (out.given(flag)) return;
  }
  out.suggest("--speculative-num-steps", "3");
  out.suggest("--speculative-eagle-topk", "1");
  out.suggest("--speculative-num-draft-tokens", "4");
}

void write_speculation(const api::Speculative& speculative, Writer& out) {
  constexpr char kField[] = "layout.speculative";
  if (speculative.method == Method::kNone) return out.forbid(kField, {"--speculative-algorithm"});
  const Method algorithm = algorithm_for(speculative.method, out);
  for (const auto& [method, name] : kAlgorithms) {
    if (method == algorithm) out.set(kField, "--speculative-algorithm", std::string(name));
  }
  if (speculative.draft_model) {
    out.set(kField, "--speculative-draft-model-path", model_location(*speculative.draft_model));
  }
  if (!speculative.tokens && speculative.method == Method::kMTP) suggest_draft_chain(out);
  if (!speculative.tokens) return;

  // SGLang's count of draft tokens includes the one that the model itself adds.
  const std::string window = std::to_string(int64_t{*speculative.tokens} + 1);
  if (speculative.method == Method::kDSpark) {
    out.set(kField, "--speculative-dspark-block-size", speculative.tokens);
    out.allow_only(kField, "--speculative-num-draft-tokens", window);
    return;
  }
  if (speculative.method != Method::kNGram) {
    out.set(kField, "--speculative-num-steps", speculative.tokens);
    out.set(kField, "--speculative-eagle-topk", "1");
  }
  out.set(kField, "--speculative-num-draft-tokens", window);
}

void write_caches(const api::Layout& layout, Writer& out) {
  if (layout.kv_cache_dtype) {
    const std::string& type = *layout.kv_cache_dtype;
    out.set("layout.kvCacheDtype", "--kv-cache-dtype", type == "fp8" ? "fp8_e4m3" : type);
  }
  if (layout.prefix_cache == true) out.forbid("layout.prefixCache", {"--disable-radix-cache"});
  if (layout.prefix_cache == false) {
    out.set_switch("layout.prefixCache", "--disable-radix-cache");
    out.forbid("layout.prefixCache", {"--enable-hierarchical-cache"});
  }
  if (layout.hierarchical_cache == false) {
    out.forbid("layout.hierarchicalCache", {"--enable-hierarchical-cache"});
  }
  if (layout.hierarchical_cache == true) {
    out.set_switch("layout.hierarchicalCache", "--enable-hierarchical-cache");
    out.forbid("layout.hierarchicalCache", {"--disable-radix-cache"});
    if (layout.prefix_cache == false) {
      out.unsupported("layout.hierarchicalCache", "it needs the prefix cache; set prefixCache");
    }
  }
}

void write(const api::WorkerSpec& workers, Writer& out) {
  const api::Layout& layout = workers.layout;
  out.set("model.source", "--model-path", model_location(workers.model.source));
  out.set("model.revision", "--revision", workers.model.revision);
  out.set("model.servedName", "--served-model-name", workers.model.served_name);

  out.set("layout.tensorParallel", "--tp-size", std::to_string(layout.tensor_parallel));
  out.set("layout.expertParallel", "--ep-size", layout.expert_parallel);
  out.forbid_more_gpus({"--pp-size", "--nnodes"});
  // Data-parallel attention divides the worker's own GPUs.
  if (!out.given("--enable-dp-attention")) out.forbid_more_gpus({"--dp-size"});

  out.set("layout.contextLength", "--context-length", layout.context_length);
  out.set("layout.chunkedPrefillSize", "--chunked-prefill-size", layout.chunked_prefill_size);
  out.set("layout.maxTotalTokens", "--max-total-tokens", layout.max_total_tokens);
  out.set("layout.maxRunningRequests", "--max-running-requests", layout.max_running_requests);
  out.set("layout.memoryFraction", "--mem-fraction-static", layout.memory_fraction);
  if (layout.cuda_graph_max_batch_size) {
    constexpr char kField[] = "layout.cudaGraphMaxBatchSize";
    out.set(kField, "--cuda-graph-max-bs-decode", layout.cuda_graph_max_batch_size);
    out.forbid(kField,
               {"--disable-cuda-graph", "--disable-decode-cuda-graph", "--cuda-graph-bs-decode"});
    out.forbid_key(kField, "--cuda-graph-config", {"decode", "max_bs"});
  }
  write_caches(layout, out);
  if (const auto cache = host_cache_of(workers)) {
    out.suggest_if_known("--hicache-ratio", fmt::to_string(cache->ratio));
  }
  if (layout.engram) {
    out.set_variable("layout.engram", kEngramOnHost,
                     layout.engram == api::Engram::kHost ? "1" : "0");
  }
  if (layout.strict_thinking == true) {
    out.set_switch("layout.strictThinking", "--enable-strict-thinking");
  } else if (layout.strict_thinking) {
    out.forbid("layout.strictThinking", {"--enable-strict-thinking"});
  }
  if (layout.speculative) write_speculation(*layout.speculative, out);

  out.forbid_other_listener("--grpc-mode");
  out.forbid_other_listener("--smg-grpc-mode");
  out.suggest_if_known("--enable-metrics");
  out.suggest_if_known("--enable-cache-report");
  // Otherwise every probe generates a token, which takes up to 20 s and disturbs measurements.
  out.suggest_variable("SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION", "0");
  // By default it gives up warming up after ten minutes. rollout.startupTimeout decides that here.
  out.suggest_variable("SGLANG_WARMUP_TIMEOUT", "86400");
  out.note_that_streams_finish();
}

// A tree of drafts has no single length, so its flags stay arguments.
std::optional<int> read_draft_tokens(Method method, Reader& in) {
  const auto window = in.peek_count("--speculative-num-draft-tokens");
  std::optional<int> tokens;
  if (method == Method::kDSpark) tokens = in.take_count("--speculative-dspark-block-size");
  if (method == Method::kDSpark || method == Method::kNGram) {
    if (!tokens && window > 1) tokens = *window - 1;
  } else if (window && in.peek_count("--speculative-num-steps") == *window - 1 &&
             in.peek_count("--speculative-eagle-topk") == 1) {
    tokens = in.take_count("--speculative-num-steps");
    in.drop("--speculative-eagle-topk");
  }
  if (window && tokens == *window - 1) in.drop("--speculative-num-draft-tokens");
  return tokens;
}

std::optional<api::Speculative> read_speculation(Reader& in) {
  const std::string algorithm = to_lower(in.peek_text("--speculative-algorithm").value_or(""));
  for (const auto& [method, name] : kAlgorithms) {
    if (to_lower(name) != algorithm) continue;
    in.drop("--speculative-algorithm");
    return api::Speculative{.method = method,
                            .tokens = read_draft_tokens(method, in),
                            .draft_model = in.take_text("--speculative-draft-model-path")};
  }
  return std::nullopt;
}

void read(Reader& in, api::WorkerSpec& workers) {
  api::Layout& layout = workers.layout;
  auto source = in.take_text("--model-path");
  workers.model.source = source ? *source : in.take_positional().value_or("");
  workers.model.revision = in.take_text("--revision");
  workers.model.served_name = in.take_text("--served-model-name").value_or("");

  layout.tensor_parallel = in.take_count("--tp-size").value_or(1);
  layout.expert_parallel = in.take_count("--ep-size");
  if (!in.peek("--enable-dp-attention")) layout.replicas = in.take_count("--dp-size").value_or(1);
  layout.context_length = in.take_count("--context-length");
  layout.chunked_prefill_size = in.take_count("--chunked-prefill-size");
  layout.max_total_tokens = in.take_count("--max-total-tokens");
  layout.max_running_requests = in.take_count("--max-running-requests");
  layout.memory_fraction = in.take_fraction("--mem-fraction-static");
  if (!in.peek("--disable-cuda-graph") && !in.peek("--disable-decode-cuda-graph") &&
      !in.peek("--cuda-graph-bs-decode")) {
    layout.cuda_graph_max_batch_size = in.take_count("--cuda-graph-max-bs-decode");
  }
  layout.kv_cache_dtype = in.take_choice("--kv-cache-dtype");
  if (in.take_switch("--disable-radix-cache")) layout.prefix_cache = false;
  layout.hierarchical_cache = in.take_switch("--enable-hierarchical-cache");
  if (const auto on_host = in.take_variable(kEngramOnHost)) {
    layout.engram = is_true(*on_host) ? api::Engram::kHost : api::Engram::kDevice;
  }
  layout.strict_thinking = in.take_switch("--enable-strict-thinking");
  layout.speculative = read_speculation(in);
  in.drop("--enable-metrics");
  in.drop("--enable-cache-report");
}

}  // namespace
}  // namespace sglang

template <>
const Engine& definition_of<api::EngineType::kSGLang>() {
  static const Engine kEngine{
      .type = api::EngineType::kSGLang,
      .commands = {{"python3", "-m", "sglang.launch_server"}, {"sglang", "serve"}},
      .image = "lmsysorg/sglang:v0.5.23",
      .flags = {embedded::sglang_flags, {.equals = true, .prefixes = true}},
      .layout_fields = {"tensorParallel", "expertParallel", "contextLength", "chunkedPrefillSize",
                        "maxTotalTokens", "maxRunningRequests", "cudaGraphMaxBatchSize",
                        "kvCacheDtype", "memoryFraction", "prefixCache", "hierarchicalCache",
                        "engram", "strictThinking", "speculative"},
      .routes = {.health = "/health",
                 .tokenize = "/v1/tokenize",
                 .tokenize_field = "prompt",
                 .version = "/server_info",
                 .version_field = "version",
                 .loads = "/v1/loads"},
      .metrics = {.running = "sglang:num_running_reqs",
                  .waiting = "sglang:num_queue_reqs",
                  .pool_use = "sglang:token_usage",
                  .cache_hits = "sglang:cached_tokens_total",
                  .cache_queries = "sglang:prompt_tokens_total",
                  .accept_rate = "sglang:spec_accept_rate",
                  .accept_length = "sglang:spec_accept_length",
                  .preemptions = "sglang:num_retracted_requests_total"},
      .reserve = {.from_request = 2, .from_prompt = 7},
      .compile_caches = {"SGLANG_CACHE_DIR", "SGLANG_JIT_CACHE_DIR"},
      .write = sglang::write,
      .read = sglang::read};
  return kEngine;
}

}  // namespace relayout::engines
