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

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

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

// Before --attn-dp-size, --enable-dp-attention made --dp-size mean the same. Whoever gives that
// flag may have an image that knows no other way.
std::string_view ranks_flag(bool has_old_switch, std::string_view new_size) {
  return has_old_switch && is_among(new_size, {"", "1"}) ? "--dp-size" : "--attn-dp-size";
}

// 1 unless the arguments give a count.
int given_size(const Writer& out, std::string_view flag) {
  return static_cast<int>(std::clamp(parse_number(out.given_text(flag)).value_or(1), 1., 1e6));
}

// Without the field, arguments may divide the GPUs of tensorParallel among ranks.
int write_ranks(const api::Layout& layout, Writer& out) {
  constexpr char kField[] = "layout.dataParallel";
  const bool has_old_switch = out.given("--enable-dp-attention");
  const std::string_view flag = ranks_flag(has_old_switch, out.given_text("--attn-dp-size"));
  if (!has_old_switch) {
    out.set_size("layout.replicas", "--dp-size", 1);
  } else if (flag != "--dp-size" && !is_among(out.given_text("--dp-size"), {"", "1"})) {
    out.fails_at_startup("engine.args", "it takes --attn-dp-size or --dp-size; remove one");
  }
  if (layout.ranks() > 1) {
    out.set_size(kField, flag, layout.ranks());
    return layout.ranks();
  }
  const int ranks = given_size(out, flag);
  out.note_ranks_in_args(ranks);
  if (layout.tensor_parallel % ranks != 0) {
    out.fails_at_startup(
        "layout.tensorParallel",
        fmt::format("{} {} in engine.args does not divide {}; remove it, and set dataParallel",
                    flag, ranks, layout.tensor_parallel));
  }
  return ranks;
}

void write_nodes(const api::WorkerSpec& workers, Writer& out) {
  constexpr char kField[] = "gpus.perNode";
  const api::Topology topology = workers.topology();
  out.set_size(kField, "--nnodes", topology.pods_per_replica);
  if (topology.pods_per_replica == 1) return;
  out.forbid(kField, {"--node-rank"});
  out.suggest("--node-rank", std::to_string(out.start().pod_index));
  // Data-parallel attention also takes the ports just above.
  out.set_leader("--dist-init-addr", ":20000");
  out.check_nodes_hold_whole(topology, workers.layout.gpus_per_stage(), "a pipeline stage");
}

// Flags that suit only some ways of dividing a stage's GPUs.
void check_division(int gpus, int ranks, Writer& out) {
  // With these, SGLang may choose the sizes and the all-to-all backend itself.
  if (gpus % ranks != 0 || out.given("--enable-prefill-cp") || out.given("--dwdp-size") ||
      out.given("--config")) {
    return;
  }
  const auto must_divide = [&](std::string_view flag, int whole) {
    if (whole % given_size(out, flag) == 0) return;
    out.fails_at_startup("layout.tensorParallel",
                         fmt::format("{} must divide {}; change it", flag, whole));
  };
  const int width = gpus / ranks;
  must_divide("--attn-cp-size", width);
  must_divide("--shared-experts-tp-size", width / given_size(out, "--attn-cp-size"));
  must_divide("--moe-dp-size", gpus);

  const bool has_all_to_all = !is_among(out.given_text("--moe-a2a-backend"), {"", "none"}) ||
                              out.given_text("--moe-runner-backend") == "megamoe" ||
                              out.given("--enable-waterfill");
  if (out.given("--enable-two-batch-overlap") && ranks == 1 && !has_all_to_all) {
    out.fails_at_startup(
        "layout.dataParallel",
        "--enable-two-batch-overlap needs several ranks or an --moe-a2a-backend; add one of them");
  }
  if (const Argument* use = out.given("--enable-tp-lm-head-all-to-all");
      use && !use->negated && (ranks == 1 || width > 1)) {
    out.fails_at_startup(
        "layout.dataParallel",
        "--enable-tp-lm-head-all-to-all needs several ranks of one GPU each; remove it");
  }
}

// The combinations that SGLang's checks of its arguments reject.
void check_combinations(const api::WorkerSpec& workers, int ranks, Writer& out) {
  const api::Layout& layout = workers.layout;
  std::string algorithm = to_lower(out.given_text("--speculative-algorithm"));
  for (const auto& [method, name] : kAlgorithms) {
    if (layout.speculative && layout.speculative->method == method) algorithm = to_lower(name);
  }
  const auto refuse_if = [&](bool wrong, const char* field, std::string_view why) {
    if (wrong) out.fails_at_startup(field, why);
  };
  constexpr char kRanks[] = "layout.dataParallel";
  constexpr char kStages[] = "layout.pipelineParallel";

  refuse_if(
      ranks > 1 && (algorithm == "ngram" || algorithm == "standalone"), kRanks,
      fmt::format("{} speculation has no data-parallel attention; drop one of them", algorithm));
  if (ranks > 1 && (algorithm == "dspark" || algorithm == "dflash")) {
    if (layout.ranks() > 1) out.suggest("--enable-dp-lm-head");
    refuse_if(
        layout.ranks() == 1 && !out.given("--enable-dp-lm-head"), kRanks,
        fmt::format("{} over ranks needs --enable-dp-lm-head; add it to engine.args", algorithm));
  }
  const std::string backend = out.given_text("--moe-a2a-backend");
  refuse_if(
      ranks > 1 && algorithm == "dspark" && out.given_text("--device") != "npu" &&
          !is_among(backend, {"", "none", "megamoe", "mori"}),
      kRanks,
      "dspark over ranks needs the --moe-a2a-backend none, megamoe or mori; use one of those");
  const double dense = parse_number(out.given_text("--moe-dense-tp-size")).value_or(1);
  refuse_if(dense != 1 && dense != layout.gpus_per_stage(), "layout.tensorParallel",
            fmt::format("--moe-dense-tp-size must be 1 or {}; change it", layout.gpus_per_stage()));

  if (layout.stages() == 1) return;
  const bool relays_drafts = std::ranges::any_of(workers.engine.env, [](const Json& variable) {
    return dig_string(variable, {"name"}) == "SGLANG_ENABLE_PP_SPEC" &&
           !is_false(dig_string(variable, {"value"}));
  });
  refuse_if(!algorithm.empty() &&
                !(is_among(algorithm, {"eagle", "nextn"}) && relays_drafts && ranks == 1),
            kStages,
            "pipeline stages speculate only by EAGLE or MTP, on one rank and with "
            "SGLANG_ENABLE_PP_SPEC=1 in engine.env; drop the speculation or the stages");
  refuse_if(out.given("--min-free-slots-delay"), kStages,
            "stages have no --min-free-slots-delay; remove it");
  refuse_if(out.given("--enable-pdmux"), kStages, "stages have no --enable-pdmux; remove it");
  refuse_if(given_size(out, "--moe-dp-size") > 1, kStages,
            "stages have no --moe-dp-size; remove it");
}

void write_parallelism(const api::WorkerSpec& workers, Writer& out) {
  const api::Layout& layout = workers.layout;
  out.set("layout.tensorParallel", "--tp-size", std::to_string(layout.gpus_per_stage()));
  const int ranks = write_ranks(layout, out);
  out.set_size("layout.pipelineParallel", "--pp-size", layout.stages());
  out.set("layout.expertParallel", "--ep-size", layout.expert_parallel);
  write_nodes(workers, out);
  check_combinations(workers, ranks, out);
  check_division(layout.gpus_per_stage(), ranks, out);
}

// SGLang divides these among the ranks. A chunk size of -1 turns chunking off.
std::optional<int64_t> for_all_ranks(std::optional<int> each, const api::Layout& layout) {
  if (each > 0) return int64_t{*each} * layout.ranks();
  return each;
}

void write(const api::WorkerSpec& workers, Writer& out) {
  const api::Layout& layout = workers.layout;
  out.set("model.source", "--model-path", model_location(workers.model.source));
  out.set("model.revision", "--revision", workers.model.revision);
  out.set("model.servedName", "--served-model-name", workers.model.served_name);

  write_parallelism(workers, out);
  out.set("layout.contextLength", "--context-length", layout.context_length);
  out.set("layout.chunkedPrefillSize", "--chunked-prefill-size",
          for_all_ranks(layout.chunked_prefill_size, layout));
  out.set("layout.maxTotalTokens", "--max-total-tokens", layout.max_total_tokens);
  out.set("layout.maxRunningRequests", "--max-running-requests",
          for_all_ranks(layout.max_running_requests, layout));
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

void read_parallelism(Reader& in, api::WorkerSpec& workers) {
  api::Layout& layout = workers.layout;
  layout.tensor_parallel = in.take_count("--tp-size").value_or(1);
  const std::string_view flag =
      ranks_flag(in.peek("--enable-dp-attention"), in.peek_text("--attn-dp-size").value_or(""));
  if (const auto ranks = in.peek_count(flag); ranks && layout.tensor_parallel % *ranks == 0) {
    in.drop(flag);
    layout.tensor_parallel /= *ranks;
    if (ranks > 1) layout.data_parallel = ranks;
  }
  if (flag != "--dp-size" && !layout.data_parallel && in.peek_count("--nnodes").value_or(1) == 1) {
    layout.replicas = in.take_count("--dp-size").value_or(1);
  }
  if (const auto stages = in.take_count("--pp-size"); stages > 1) layout.pipeline_parallel = stages;
  layout.expert_parallel = in.take_count("--ep-size");

  if (!in.take_nodes("--nnodes", workers)) return;
  in.place().pod_index = in.take_index("--node-rank").value_or(0);
  if (const auto address = in.take_text("--dist-init-addr")) {
    in.place().leader_address = address->substr(0, address->rfind(':'));
  }
}

// One that the ranks cannot share evenly stays an argument.
std::optional<int> take_for_each_rank(Reader& in, std::string_view flag,
                                      const api::Layout& layout) {
  const auto all = in.peek_count(flag);
  if (!all || *all % layout.ranks() != 0) return std::nullopt;
  in.drop(flag);
  return *all / layout.ranks();
}

void read(Reader& in, api::WorkerSpec& workers) {
  api::Layout& layout = workers.layout;
  auto source = in.take_text("--model-path");
  workers.model.source = source ? *source : in.take_positional().value_or("");
  workers.model.revision = in.take_text("--revision");
  workers.model.served_name = in.take_text("--served-model-name").value_or("");

  read_parallelism(in, workers);
  layout.context_length = in.take_count("--context-length");
  layout.chunked_prefill_size = take_for_each_rank(in, "--chunked-prefill-size", layout);
  layout.max_total_tokens = in.take_count("--max-total-tokens");
  layout.max_running_requests = take_for_each_rank(in, "--max-running-requests", layout);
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
      .layout_fields = {"tensorParallel", "dataParallel", "pipelineParallel", "expertParallel",
                        "contextLength", "chunkedPrefillSize", "maxTotalTokens",
                        "maxRunningRequests", "cudaGraphMaxBatchSize", "kvCacheDtype",
                        "memoryFraction", "prefixCache", "hierarchicalCache", "engram",
                        "strictThinking", "speculative"},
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
      .spans_nodes = true,
      .write = sglang::write,
      .read = sglang::read};
  return kEngine;
}

}  // namespace relayout::engines
