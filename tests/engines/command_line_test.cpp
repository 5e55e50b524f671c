#include "engines/engine.h"
#include "tests/engines/support.h"

namespace relayout::engines {
namespace {

// Between them, every flag and every value of ours that an engine is ever given.
Json settings_by_engine() {
  return yaml(R"(
sglang:
  everything:
    model: {revision: v2, servedName: chat, cache: {claimName: cache}}
    layout: {expertParallel: 2, contextLength: 32768, chunkedPrefillSize: 4096,
      maxTotalTokens: 8388608, maxRunningRequests: 16, cudaGraphMaxBatchSize: 16,
      kvCacheDtype: fp8_e4m3, memoryFraction: 0.85, hierarchicalCache: true, engram: Host,
      strictThinking: true, speculative: {method: DSpark, tokens: 3}}
  eagle:
    layout: {prefixCache: false, engram: Device,
      speculative: {method: EAGLE, tokens: 3, draftModel: org/draft}}
  eagle3: {layout: {speculative: {method: EAGLE3, draftModel: /draft}}}
  mtp: {layout: {speculative: {method: MTP, tokens: 2}}}
  ngram: {layout: {speculative: {method: NGram, tokens: 4}}}
vllm:
  everything:
    model: {revision: v2, servedName: chat, cache: {claimName: cache}}
    layout: {expertParallel: 4, contextLength: 32768, chunkedPrefillSize: 8192,
      maxRunningRequests: 32, cudaGraphMaxBatchSize: 16, kvCacheDtype: fp8, memoryFraction: 0.85,
      prefixCache: false, engram: Device, speculative: {method: DSpark, tokens: 3}}
  eagle:
    engine: {args: [--kv-offloading-size, "64"]}
    layout: {prefixCache: true, hierarchicalCache: true, engram: Host,
      speculative: {method: EAGLE, tokens: 3, draftModel: org/draft}}
  eagle3: {layout: {speculative: {method: EAGLE3, draftModel: /draft}}}
  mtp: {layout: {speculative: {method: MTP, tokens: 2}}}
  ngram: {layout: {speculative: {method: NGram, tokens: 4}}}
llama_cpp:
  everything:
    model: {source: /models/small.gguf, servedName: chat}
    layout: {tensorParallel: 1, contextLength: 4096, maxRunningRequests: 2,
      chunkedPrefillSize: 512, kvCacheDtype: q8_0, prefixCache: false, hierarchicalCache: false,
      speculative: {method: NGram, tokens: 4}}
  eagle3:
    layout: {tensorParallel: 1, maxTotalTokens: 8192, prefixCache: true,
      speculative: {method: EAGLE3, tokens: 3, draftModel: org/draft}}
  mtp: {layout: {tensorParallel: 1, speculative: {method: MTP, draftModel: /draft.gguf}}}
)");
}

template <typename Visit>
void for_each_setting(Visit visit) {
  const Json settings = settings_by_engine();
  for (const auto& [stem, engine] :
       {std::pair{"sglang", "SGLang"}, {"vllm", "vLLM"}, {"llama_cpp", "LlamaCpp"}}) {
    for (const auto& [name, patch] : settings.at(stem).items()) {
      SCOPED_TRACE(fmt::format("{} {}", engine, name));
      visit(stem, name, workers_on(engine, dump(patch)));
    }
  }
}

std::string args_of(std::string_view engine, std::string_view patch) {
  return joined(command_line(workers_on(engine, patch)).args);
}

// scripts/check-engine-flags holds this file against the engines' releases.
TEST(CommandLine, MatchesTheGoldenFile) {
  Json lines;
  for_each_setting([&](const char* stem, const std::string& name, const api::WorkerSpec& workers) {
    const CommandLine line = command_line(workers);
    lines[stem][name] = {{"command", line.command}, {"args", line.args}, {"env", Json::object()}};
    for (const auto& [variable, value] : line.env) lines[stem][name]["env"][variable] = value;
  });
  expect_golden("tests/engines/golden/command_lines.json", dump(lines, 1) + "\n");
}

TEST(CommandLine, IsAcceptedByTheEngineAndReadsBackAsTheSameSettings) {
  for_each_setting([](const char*, const std::string&, const api::WorkerSpec& workers) {
    const CommandLine line = command_line(workers);
    const Invocation read = parse_invocation(workers.engine.type, line.args, line.env);
    Json layout = Json(workers).at("layout");
    if (workers.engine.type == api::EngineType::kSGLang &&
        dig(layout, {"speculative", "method"}) == "MTP") {
      layout["speculative"]["method"] = "EAGLE";
    }
    EXPECT_EQ(Json(read.workers).at("layout"), layout);
    EXPECT_EQ(read.workers.model.source, model_location(workers.model.source));
    EXPECT_EQ(read.workers.model.served_name, workers.model.served_name);
    EXPECT_EQ(read.workers.model.revision, workers.model.revision);
    EXPECT_EQ(read.port, 8000);
  });
}

TEST(CommandLine, SpellsADataTypeAsEachEngineDoes) {
  EXPECT_THAT(args_of("SGLang", "layout: {kvCacheDtype: fp8}"), HasSubstr("dtype fp8_e4m3 "));
  EXPECT_THAT(args_of("vLLM", "layout: {kvCacheDtype: bf16}"), HasSubstr("dtype bfloat16 "));
  EXPECT_THAT(args_of("LlamaCpp", "layout: {kvCacheDtype: bfloat16}"), HasSubstr("-v bf16 "));
}

TEST(CommandLine, GivesEachLlamaSlotTheWholeContext) {
  EXPECT_THAT(args_of("LlamaCpp", "{layout: {contextLength: 100}, engine: {args: [-np, '3']}}"),
              AllOf(HasSubstr("--ctx-size 300 "), HasSubstr("--split-mode row ")));
}

TEST(CommandLine, DoesNotRepeatAnArgumentThatAgrees) {
  EXPECT_THAT(args_of("vLLM", R"({layout: {contextLength: 32768},
                                  engine: {args: [-tp=4, --max_model_len, 32K, --host, "::"]}})"),
              AllOf(Not(HasSubstr("--tensor-parallel-size")), Not(HasSubstr("0.0.0.0")),
                    testing::EndsWith("--port 8000 -tp=4 --max_model_len 32K --host ::")));
}

TEST(CommandLine, MergesTheUsersKeysIntoAJsonFlag) {
  EXPECT_THAT(
      args_of("vLLM", R"({layout: {speculative: {method: NGram, tokens: 3}},
                          engine: {args: [-sc.prompt_lookup_max, "4", --enforce-eager]}})"),
      AllOf(HasSubstr(R"({"method":"ngram","num_speculative_tokens":3,"prompt_lookup_max":4})"),
            testing::EndsWith("--port 8000 --enforce-eager")));
}

TEST(CommandLine, PinsTheResolvedCommitUnlessAnArgumentHasDoneSo) {
  EXPECT_THAT(joined(command_line(workers_on("vLLM", "model: {revision: main}"), {"abc"}).args),
              HasSubstr("--revision abc "));
  EXPECT_THAT(
      joined(command_line(workers_on("vLLM", "engine: {args: [--revision=v1]}"), {"abc"}).args),
      Not(HasSubstr("abc")));
}

TEST(CommandLine, LoadsABundledDraftAtTheModelsCommit) {
  const auto pinned = [](std::string_view patch) {
    return joined(command_line(workers_on("vLLM", patch), {"abc"}).args);
  };
  EXPECT_THAT(pinned("layout: {speculative: {method: MTP, tokens: 1}}"),
              HasSubstr(R"("revision":"abc")"));
  EXPECT_THAT(pinned("{layout: {speculative: {method: DSpark, tokens: 1}},"
                     " engine: {args: [--revision=v1]}}"),
              HasSubstr(R"("revision":"v1")"));
  EXPECT_THAT(pinned("layout: {speculative: {method: EAGLE, draftModel: org/draft}}"),
              Not(HasSubstr(R"("revision")")));
}

TEST(CommandLine, SpellsMtpAsDeepSeekV4TakesIt) {
  EXPECT_THAT(args_of("SGLang", "layout: {speculative: {method: MTP}}"),
              AllOf(HasSubstr("algorithm EAGLE "), HasSubstr("--speculative-eagle-topk 1 ")));
  EXPECT_THAT(args_of("SGLang",
                      "{layout: {speculative: {method: MTP}},"
                      " engine: {args: [--speculative-algorithm=NEXTN]}}"),
              Not(HasSubstr("EAGLE")));
}

TEST(CommandLine, SizesTheHostCacheToTheMemoryLimit) {
  const std::pair<const char*, const char*> cases[] = {
      {"{}", "--hicache-ratio 2 "},
      {"gpus: {resourcesPerGpu: {memory: 1Ti}}", "--hicache-ratio 2 "},
      {"gpus: {resourcesPerGpu: {memory: 224Gi}}", "--hicache-ratio 0.69 "},
      {"{gpus: {resourcesPerGpu: {memory: 224Gi}}, layout: {engram: Host}}", "ratio 0.54 "},
      {"podTemplate: {spec: {containers: [{name: engine, resources: {limits: {memory: 896Gi}}}]}}",
       "--hicache-ratio 0.69 "},
      {"engine: {args: [--hicache-size=100]}", "--enable-hierarchical-cache --enable-metrics"}};
  for (const auto& [text, flags] : cases) {
    Json patch = yaml(text);
    patch["layout"]["hierarchicalCache"] = true;
    EXPECT_THAT(args_of("SGLang", dump(patch)), HasSubstr(flags)) << text;
  }
}

TEST(CommandLine, GivesVllmTheDrainTimeoutUnlessItsEngineIsTooOld) {
  const api::WorkerSpec workers = workers_on("vLLM");
  const CommandLine line = command_line(workers, {.drain_timeout = std::chrono::seconds{90}});
  EXPECT_THAT(joined(line.args), HasSubstr("--shutdown-timeout 90 "));
  EXPECT_THAT(line.default_flags, Contains("--shutdown-timeout"));
  EXPECT_THAT(joined(command_line(workers, {.omitted_flags = {"--shutdown-timeout"}}).args),
              Not(HasSubstr("--shutdown-timeout")));
  const auto own = workers_on("vLLM", "engine: {args: [--shutdown-timeout=5]}");
  EXPECT_THAT(command_line(own).default_flags, Not(Contains("--shutdown-timeout")));
}

TEST(CommandLine, KeepsCompiledKernelsInTheCacheForEachImage) {
  for (const auto& [engine, name] :
       {std::pair{"vLLM", "VLLM_CACHE_ROOT"}, {"SGLang", "SGLANG_CACHE_DIR"}}) {
    const auto folder = [&](std::string_view patch) {
      const Variables env = command_line(workers_on(engine, patch)).env;
      return std::map(env.begin(), env.end())[name];
    };
    const std::string first = folder("model: {cache: {claimName: c}}");
    EXPECT_THAT(first, testing::StartsWith(kCacheMount));
    EXPECT_EQ(folder("{model: {cache: {claimName: c}}, layout: {tensorParallel: 2}}"), first);
    EXPECT_NE(folder("{model: {cache: {claimName: c}}, engine: {image: other}}"), first);
    EXPECT_EQ(folder("{}"), "");
  }
}

TEST(CommandLine, KeepsDollarsInFieldsFromKubernetes) {
  const char* patch = R"yaml({model: {source: "/m/$(X)", servedName: a$$b},
      layout: {speculative: {method: EAGLE3, draftModel: "/d/$(Y)"}}})yaml";
  for (const char* engine : {"vLLM", "SGLang", "LlamaCpp"}) {
    EXPECT_THAT(args_of(engine, patch),
                AllOf(HasSubstr("/m/$$(X) "), HasSubstr(" a$$$$b "), HasSubstr("/d/$$(Y)")));
  }
}

TEST(CommandLine, FindsLlamaServerInItsMakersImage) {
  EXPECT_THAT(command_line(workers_on("LlamaCpp")).command, ElementsAre("llama-server"));
  const auto makers =
      workers_on("LlamaCpp", "engine: {image: 'ghcr.io/ggml-org/llama.cpp:server'}");
  EXPECT_THAT(command_line(makers).command, ElementsAre("/app/llama-server"));
}

}  // namespace
}  // namespace relayout::engines
