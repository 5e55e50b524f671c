#include "api/schema.h"
#include "engines/engine.h"
#include "tests/engines/support.h"

namespace relayout::engines {
namespace {

std::string check_on(std::string_view engine, std::string_view patch) {
  const api::Resolved layout = layout_on(engine, patch);
  return complaint_of([&] { check(layout); });
}

std::string check_with_sweep(std::string_view engine, std::string_view base,
                             std::string_view sweep) {
  Json patch = yaml(base);
  patch["sweep"] = yaml(sweep);
  patch["sweep"]["suites"] = yaml("[{name: chat, chat: {users: [1], documents: [{tokens: 64}]}}]");
  return check_on(engine, dump(patch));
}

TEST(Engines, AreThoseThatTheCrdNames) {
  Json names;
  for (const Engine* engine : all_engines()) names.push_back(engine->name);
  EXPECT_EQ(names, api::spec_schema({"engine", "type"}).at("enum"));
}

TEST(Check, RefusesAFlagWithWhichTheRoutesAreNotServed) {
  const std::pair<const char*, const char*> cases[] = {{"SGLang", "--grpc-mode"},
                                                       {"SGLang", "--smg-grpc"},
                                                       {"vLLM", "--grpc"},
                                                       {"vLLM", "--headless"},
                                                       {"LlamaCpp", "--api-prefix, /llama"}};
  for (const auto& [engine, args] : cases) {
    EXPECT_THAT(check_on(engine, fmt::format("engine: {{args: [{}]}}", args)),
                HasSubstr("keeps out the gateway"))
        << args;
  }
  EXPECT_EQ(check_on("vLLM", "engine: {args: [--grpc-port=9000]}"), "");
}

TEST(Check, RefusesWhatVllmIsSureToExitOn) {
  const std::pair<const char*, const char*> cases[] = {
      {"layout: {speculative: {method: MTP}}", "set tokens"},
      {"layout: {speculative: {method: DSpark}}", "set tokens"},
      {"layout: {speculative: {method: NGram}}", "set tokens"},
      {"layout: {speculative: {method: EAGLE, tokens: 3}}", "set draftModel"},
      {"layout: {speculative: {method: EAGLE3}}", "set draftModel"},
      {"layout: {chunkedPrefillSize: 16, maxRunningRequests: 17}", "layout.chunkedPrefillSize"}};
  for (const auto& [patch, way_out] : cases) {
    EXPECT_THAT(check_on("vLLM", patch), HasSubstr(way_out)) << patch;
  }
  for (const char* patch :
       {"layout: {speculative: {method: DSpark, draftModel: a/b}}",
        "{layout: {speculative: {method: MTP}}, engine: {args: [--spec-tokens=2]}}",
        "{layout: {speculative: {method: EAGLE}}, engine: {args: [-sc.model=a/b]}}"}) {
    EXPECT_EQ(check_on("vLLM", patch), "") << patch;
  }
}

TEST(CommandLine, MergesDottedKeysAsVllmReadsThem) {
  const api::WorkerSpec workers = workers_on("vLLM", R"(
    layout: {speculative: {method: MTP}}
    engine: {args: [-sc.a+=p, "-sc.a+=q,r", -sc.max_model_len=8K]})");
  EXPECT_THAT(command_line(workers).args,
              Contains(R"({"a":["p","q","r"],"max_model_len":8192,"method":"mtp"})"));
}

TEST(Check, RefusesAnArgumentThatContradictsAFieldInAnySpelling) {
  const struct {
    const char* engine;
    const char* layout;
    const char* args;
    const char* field;
  } cases[] = {
      {"SGLang", "", "--tp-size, '2'", "layout.tensorParallel"},
      {"SGLang", "", "--tp=2", "layout.tensorParallel"},
      {"SGLang", "cudaGraphMaxBatchSize: 8", "--disable-decode-cuda-graph",
       "layout.cudaGraphMaxBatchSize"},
      {"SGLang", "", "--tensor-parallel, '2', --tp, '4'", "layout.tensorParallel"},
      {"SGLang", "", "--dp, '2'", "layout.replicas"},
      {"SGLang", "", "--model, other", "model.source"},
      {"SGLang", "", "--port=30000", "port"},
      {"SGLang", "", "--host, 127.0.0.1", "gateway"},
      {"SGLang", "expertParallel: 4", "--ep, '2'", "layout.expertParallel"},
      {"SGLang", "contextLength: 32768", "--context-len=32k", "layout.contextLength"},
      {"SGLang", "prefixCache: true", "--disable-radix", "layout.prefixCache"},
      {"SGLang", "hierarchicalCache: false", "--enable-hicache", "layout.hierarchicalCache"},
      {"SGLang", "strictThinking: false", "--enable-strict-thinking", "layout.strictThinking"},
      {"SGLang", "cudaGraphMaxBatchSize: 8", R"(--cuda-graph-config, '{"decode":{"max_bs":4}}')",
       "layout.cudaGraphMaxBatchSize"},
      {"SGLang", "speculative: {method: None}", "--speculative-algo=EAGLE", "layout.speculative"},
      {"SGLang", "speculative: {method: DSpark, tokens: 3}", "--speculative-num-draft-tokens=3",
       "layout.speculative"},
      {"vLLM", "", "-tp, '2'", "layout.tensorParallel"},
      {"vLLM", "", "--tensor_parallel_size=2", "layout.tensorParallel"},
      {"vLLM", "", "-pp, '2'", "layout.pipelineParallel"},
      {"vLLM", "", "--ssl_certfile=/tls.crt", "plain HTTP"},
      {"vLLM", "", "other/model", "model.source"},
      {"vLLM", "", "--tensor-parallel-size 4", "two entries"},
      {"vLLM", "expertParallel: 1", "-ep", "layout.expertParallel"},
      {"vLLM", "expertParallel: 4", "--no-enable-expert-parallel", "layout.expertParallel"},
      {"vLLM", "prefixCache: true", "--disable-prefix-caching", "layout.prefixCache"},
      {"vLLM", "prefixCache: false", "--enable_prefix_caching", "layout.prefixCache"},
      {"vLLM", "engram: Device", "--engram-config.cpu_offload=true", "layout.engram"},
      {"vLLM", "engram: Device", "--engram-config, 'not JSON'", "layout.engram"},
      {"vLLM", "memoryFraction: 0.9", "--gpu-mem, '0.8'", "layout.memoryFraction"},
      {"vLLM", "cudaGraphMaxBatchSize: 8", "-cc.max_cudagraph_capture_size=4",
       "layout.cudaGraphMaxBatchSize"},
      {"vLLM", "speculative: {method: MTP, tokens: 2}", "--spec-tokens, '3'", "layout.speculative"},
      {"vLLM", "speculative: {method: MTP, tokens: 2}", R"(-sc, '{"num-speculative-tokens": 3}')",
       "layout.speculative"},
      {"LlamaCpp", "maxRunningRequests: 2", "-np, '4'", "layout.maxRunningRequests"},
      {"LlamaCpp", "contextLength: 64", "--ctx_size, '32'", "layout.contextLength"},
      {"LlamaCpp", "prefixCache: true", "--no-cache-prompt", "layout.prefixCache"},
      {"LlamaCpp", "", "-m, other.gguf", "model.source"}};
  for (const auto& c : cases) {
    const std::string patch =
        fmt::format("{{layout: {{{}}}, engine: {{args: [{}]}}}}", c.layout, c.args);
    EXPECT_THAT(check_on(c.engine, patch),
                AllOf(testing::StartsWith("spec.engine.args[0]: "), HasSubstr(c.field)))
        << c.engine << " " << patch;
  }
}

TEST(Check, RefusesAVariableOrACommandThatContradictsAField) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"SGLang",
       "{layout: {engram: Device}, engine: {env: [{name: SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE, "
       "value: 'true'}]}}",
       "spec.engine.env[0]: SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE contradicts layout.engram"},
      {"LlamaCpp",
       "{layout: {contextLength: 64}, engine: {env: [{name: LLAMA_ARG_CTX_SIZE, value: '32'}]}}",
       "spec.engine.env[0]: \"LLAMA_ARG_CTX_SIZE=32\" contradicts layout.contextLength"},
      {"LlamaCpp",
       "{layout: {prefixCache: true}, engine: {env: [{name: LLAMA_ARG_NO_CACHE_PROMPT}]}}",
       "contradicts layout.prefixCache"},
      {"vLLM", "engine: {env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}", "contradicts gpus"},
      {"vLLM", "{model: {cache: {claimName: c}}, engine: {env: [{name: HF_HOME, value: /x}]}}",
       "HF_HOME contradicts model.cache"},
      {"SGLang", "engine: {command: [/usr/bin/python, -u, -m, sglang.launch_server, --tp=2]}",
       "spec.engine.command[4]: "}};
  for (const auto& [engine, patch, complaint] : cases) {
    EXPECT_THAT(check_on(engine, patch), HasSubstr(complaint));
  }
}

TEST(Check, NamesTheEngineAndTheSettingThatItCannotExpress) {
  const std::tuple<std::string, const char*, std::string> cases[] = {
      {"vLLM", "maxTotalTokens: 1000", "maxTotalTokens"},
      {"vLLM", "strictThinking: true", "strictThinking"},
      {"vLLM", "expertParallel: 2", "expertParallel"},
      {"vLLM", "hierarchicalCache: true", "hierarchicalCache"},
      {"vLLM", "cudaGraphMaxBatchSize: 8, speculative: {method: MTP}", "cudaGraphMaxBatchSize"},
      {"SGLang", "kvCacheDtype: q8_0", "kvCacheDtype"},
      {"SGLang", "hierarchicalCache: true, prefixCache: false", "hierarchicalCache"},
      {"LlamaCpp", "kvCacheDtype: fp8_e4m3", "kvCacheDtype"},
      {"LlamaCpp", "expertParallel: 2", "expertParallel"},
      {"LlamaCpp", "memoryFraction: 0.5", "memoryFraction"},
      {"LlamaCpp", "cudaGraphMaxBatchSize: 8", "cudaGraphMaxBatchSize"},
      {"LlamaCpp", "engram: Host", "engram"},
      {"LlamaCpp", "contextLength: 64, maxTotalTokens: 100", "maxTotalTokens"},
      {"LlamaCpp", "speculative: {method: DSpark}", "speculative"}};
  for (const auto& [engine, layout, setting] : cases) {
    EXPECT_THAT(check_on(engine, fmt::format("layout: {{{}}}", layout)),
                testing::StartsWith(
                    fmt::format("spec.layout.{0}: {1} cannot express {0}: ", setting, engine)));
  }
}

TEST(Check, AllowsNoGpusForEveryEngineButOnlyOneRankOfLlamaServer) {
  constexpr char kNone[] = "{gpus: {resourceName: none}, layout: {tensorParallel: 1}}";
  EXPECT_EQ(check_on("LlamaCpp", kNone), "");
  for (const char* engine : {"vLLM", "SGLang"}) {
    EXPECT_EQ(check_on(engine, "gpus: {resourceName: none}"), "");
  }
  EXPECT_THAT(check_on("LlamaCpp", "gpus: {resourceName: none}"),
              HasSubstr("spec.layout.tensorParallel: "));
}

TEST(Check, LeavesAnOmittedFieldToTheArguments) {
  EXPECT_EQ(check_on("SGLang",
                     "engine: {args: [--cuda-graph-max-bs, '16', --disable-radix-cache, "
                     "--speculative-algorithm, EAGLE, --dp=4, --enable-dp-attention]}"),
            "");
}

TEST(Check, PointsAtThePlaceWhereTheMistakeWasWritten) {
  EXPECT_THAT(check_with_sweep("vLLM", "engine: {args: [--enforce-eager]}",
                               "candidates: [{name: a, engine: {extraArgs: [--seed=1, -tp=2]}}]"),
              testing::StartsWith("spec.sweep.candidates[0].engine.extraArgs[1]: "));
  EXPECT_THAT(check_with_sweep("vLLM", "engine: {args: [-tp=4]}",
                               "candidates: [{name: tp2, layout: {tensorParallel: 2}}]"),
              testing::StartsWith("spec.engine.args[0]: in candidate tp2, "));
  EXPECT_THAT(check_with_sweep("vLLM", "{}", "vary: {maxTotalTokens: [100, 200]}"),
              AllOf(testing::StartsWith("spec.sweep.vary.maxTotalTokens: "), Not(HasSubstr("\n"))));
}

TEST(Warnings, NameWhatTheKnownReleaseWouldRefuse) {
  EXPECT_THAT(warnings(layout_on("vLLM", "engine: {args: [--enforce-eager]}")), IsEmpty());
  EXPECT_THAT(
      warnings(layout_on("vLLM", "engine: {args: [--enforce-eagre, --api-key, sesame]}")),
      ElementsAre(AllOf(HasSubstr("spec.engine.args[0]: vLLM 0."), HasSubstr("--enforce-eager")),
                  AllOf(HasSubstr("apiKeySecret"), Not(HasSubstr("sesame")))));
}

}  // namespace
}  // namespace relayout::engines
