#include <algorithm>

#include "engines/reader.h"
#include "engines/writer.h"

namespace relayout::embedded {
extern const std::string_view llama_cpp_flags;
}

namespace relayout::engines {
namespace llama_cpp {
namespace {

using Method = api::SpeculativeMethod;

constexpr std::pair<Method, std::string_view> kTypes[] = {{Method::kEAGLE3, "draft-eagle3"},
                                                          {Method::kMTP, "draft-mtp"},
                                                          {Method::kNGram, "ngram-simple"}};

std::string_view draft_length_flag(Method method) {
  return method == Method::kNGram ? "--spec-ngram-simple-size-m" : "--spec-draft-n-max";
}

bool on_hub(std::string_view source) {
  return parse_model(source).scheme == api::Location::Scheme::kHub;
}

void write_model(const api::Model& model, Writer& out) {
  const bool hub = on_hub(model.source);
  out.set("model.source", hub ? "--hf-repo" : "--model", model_location(model.source));
  out.forbid("model.source", {hub ? "--model" : "--hf-repo", "--model-url", "--docker-repo"});
  out.set("model.servedName", "--alias", model.served_name);
  if (model.revision) {
    out.unsupported("model.revision", "it always loads the newest; remove it, or use pvc://");
  }
  if (model.cache) out.set_variable("model.cache", "LLAMA_CACHE", kCacheMount);
}

// --ctx-size is the whole pool. Where the number of slots is given, each gets an equal part of it,
// unless the pool is unified.
void write_pool(const api::Layout& layout, Writer& out) {
  out.set("layout.maxRunningRequests", "--parallel", layout.max_running_requests);
  if (layout.context_length) {
    const Argument* given = out.given("--parallel");
    const double asked =
        given && given->values.size() == 1 ? parse_number(given->values[0]).value_or(1) : 1;
    const int64_t slots =
        layout.max_running_requests.value_or(static_cast<int>(std::clamp(asked, 1.0, 1e6)));
    const int64_t pool = *layout.context_length * slots;
    out.set("layout.contextLength", "--ctx-size", std::to_string(pool));
    if (slots > 1) out.forbid("layout.contextLength", {"--kv-unified"});
    if (layout.max_total_tokens && layout.max_total_tokens != pool) {
      out.unsupported("layout.maxTotalTokens",
                      fmt::format("its pool is contextLength times maxRunningRequests, {}; remove "
                                  "maxTotalTokens or contextLength",
                                  pool));
    }
  } else if (layout.max_total_tokens) {
    out.set("layout.maxTotalTokens", "--ctx-size", layout.max_total_tokens);
    out.set_switch("layout.maxTotalTokens", "--kv-unified");
  }
}

void write_caches(const api::Layout& layout, Writer& out) {
  if (std::string type = layout.kv_cache_dtype.value_or(""); !type.empty()) {
    if (type == "auto" || type == "float16") type = "f16";
    if (type == "bfloat16") type = "bf16";
    out.set("layout.kvCacheDtype", "--cache-type-k", type);
    if (engine_for(api::EngineType::kLlamaCpp).flags.find("--cache-type-k")->allows(type)) {
      out.set("layout.kvCacheDtype", "--cache-type-v", type);
    }
  }
  if (layout.prefix_cache) {
    out.set_switch("layout.prefixCache",
                   *layout.prefix_cache ? "--cache-prompt" : "--no-cache-prompt");
  }
  // The cache in host memory is on by default.
  if (layout.hierarchical_cache == false) out.set("layout.hierarchicalCache", "--cache-ram", "0");
  if (layout.hierarchical_cache == true) {
    out.forbid_value("layout.hierarchicalCache", "--cache-ram", "0");
  }
}

void write_speculation(const api::Speculative& speculative, Writer& out) {
  constexpr char kField[] = "layout.speculative";
  if (speculative.method == Method::kNone) return out.allow_only(kField, "--spec-type", "none");
  for (const auto& [method, name] : kTypes) {
    if (method != speculative.method) continue;
    out.set(kField, "--spec-type", std::string(name));
    out.set(kField, draft_length_flag(method), speculative.tokens);
    if (const auto& draft = speculative.draft_model) {
      out.set(kField, on_hub(*draft) ? "--spec-draft-hf" : "--spec-draft-model",
              model_location(*draft));
    }
    return;
  }
  out.unsupported(kField, fmt::format("it has no method {}; use EAGLE3, MTP or NGram",
                                      name_of(speculative.method)));
}

void write(const api::WorkerSpec& workers, Writer& out) {
  const api::Layout& layout = workers.layout;
  write_model(workers.model, out);
  // It uses every GPU that it sees.
  if (layout.tensor_parallel > 1) {
    out.suggest("--split-mode", "row");
    out.forbid_value("layout.tensorParallel", "--split-mode", "none");
  }
  write_pool(layout, out);
  out.set("layout.chunkedPrefillSize", "--batch-size", layout.chunked_prefill_size);
  write_caches(layout, out);
  if (layout.speculative) write_speculation(*layout.speculative, out);

  out.forbid_other_listener("--api-prefix");
  out.suggest_if_known("--metrics");
  // The makers' images keep the program in /app, which is not on their PATH.
  if (workers.engine.image.find("ggml-org/llama.cpp") != std::string::npos) {
    out.suggest_command({"/app/llama-server"});
  }
}

void read_pool(Reader& in, api::Layout& layout) {
  layout.max_running_requests = in.take_count("--parallel");
  const int slots = layout.max_running_requests.value_or(1);
  const auto pool = in.peek_count("--ctx-size");
  if (!pool) return;
  if (const Argument* unified = in.peek("--kv-unified"); unified && !unified->negated) {
    layout.max_total_tokens = in.take_count("--ctx-size");
    in.drop("--kv-unified");
  } else if (*pool % slots == 0) {
    layout.context_length = *pool / slots;
    in.drop("--ctx-size");
  }
}

std::optional<api::Speculative> read_speculation(Reader& in) {
  for (const auto& [method, name] : kTypes) {
    if (in.peek_text("--spec-type") != name) continue;
    in.drop("--spec-type");
    const auto hub = in.take_text("--spec-draft-hf");
    return api::Speculative{.method = method,
                            .tokens = in.take_count(draft_length_flag(method)),
                            .draft_model = hub ? hub : in.take_text("--spec-draft-model")};
  }
  return std::nullopt;
}

void read(Reader& in, api::WorkerSpec& workers) {
  api::Layout& layout = workers.layout;
  const auto hub = in.take_text("--hf-repo");
  workers.model.source = hub ? *hub : in.take_text("--model").value_or("");
  workers.model.served_name = in.take_text("--alias").value_or("");
  read_pool(in, layout);
  layout.chunked_prefill_size = in.take_count("--batch-size");
  if (in.peek_text("--cache-type-k") == in.peek_text("--cache-type-v")) {
    layout.kv_cache_dtype = in.take_choice("--cache-type-k");
    in.take_choice("--cache-type-v");
  }
  layout.prefix_cache = in.take_switch("--cache-prompt");
  if (in.peek_text("--cache-ram") == "0") {
    layout.hierarchical_cache = false;
    in.drop("--cache-ram");
  }
  layout.speculative = read_speculation(in);
  in.drop("--metrics");
}

}  // namespace
}  // namespace llama_cpp

template <>
const Engine& definition_of<api::EngineType::kLlamaCpp>() {
  static const Engine kEngine{
      .type = api::EngineType::kLlamaCpp,
      .commands = {{"llama-server"}},
      .image = "ghcr.io/ggml-org/llama.cpp:server-cuda-b9222",
      .flags = {embedded::llama_cpp_flags, {.underscores = true, .any_value = true}},
      .layout_fields = {"tensorParallel", "contextLength", "chunkedPrefillSize", "maxTotalTokens",
                        "maxRunningRequests", "kvCacheDtype", "prefixCache", "hierarchicalCache",
                        "speculative"},
      .routes = {.health = "/health",
                 .tokenize = "/tokenize",
                 .tokenize_field = "content",
                 .version = "/props",
                 .version_field = "build_info"},
      .metrics = {.running = "llamacpp:requests_processing",
                  .waiting = "llamacpp:requests_deferred"},
      .has_cpu_ranks = false,
      .has_hub_client = false,
      .write = llama_cpp::write,
      .read = llama_cpp::read};
  return kEngine;
}

}  // namespace relayout::engines
