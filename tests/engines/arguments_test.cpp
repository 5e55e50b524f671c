#include "engines/engine.h"
#include "tests/engines/support.h"

namespace relayout::engines {
namespace {

using enum api::EngineType;

TEST(ParseInvocation, AcceptsEverySpellingOfAFlag) {
  const std::pair<api::EngineType, std::vector<std::string>> cases[] = {
      {kSGLang, {"--model-path", "m", "--tp-size", "4"}},
      {kSGLang, {"--model=m", "--tensor-parallel-size=4"}},
      {kSGLang, {"m", "--tp", "4"}},
      {kSGLang, {"m", "--tp", "2", "--tensor-par", "4"}},
      {kvLLM, {"m", "-tp", "4"}},
      {kvLLM, {"m", "-tp=4", "-O3"}},
      {kvLLM, {"--model", "m", "--tensor_parallel_size=4"}},
      {kvLLM, {"--seed", "-1", "m", "--tensor_par", "4"}}};
  for (const auto& [type, args] : cases) {
    const api::WorkerSpec workers = parse_invocation(type, args).workers;
    EXPECT_EQ(workers.model.source, "m") << joined(args);
    EXPECT_EQ(workers.layout.tensor_parallel, 4) << joined(args);
  }
}

TEST(ParseInvocation, RefusesWhatTheRealParserWould) {
  const struct {
    api::EngineType type;
    std::vector<std::string> args;
    const char* complaint;
  } cases[] = {
      {kSGLang, {"m", "--no-such-flag"}, "unrecognized arguments: --no-such-flag"},
      {kSGLang, {"m", "--tp_size", "2"}, "unrecognized arguments: --tp_size"},
      {kSGLang, {"m", "--cuda-graph-max-bs", "16"}, "ambiguous option: --cuda-graph-max-bs"},
      {kSGLang, {"m", "--kv-cache-dtype", "fp8"}, "invalid choice: 'fp8'"},
      {kSGLang, {"m", "--tp", "--enable-metrics"}, "--tp-size: expected one argument"},
      {kSGLang, {"m", "--enable-metrics=1"}, "ignored explicit argument '1'"},
      {kSGLang, {"--tp", "2"}, "required"},
      {kvLLM, {"m", "--kv-cache-dtype=bf16"}, "invalid choice: 'bf16'"},
      {kvLLM, {"m", "--enforce-eager", "true"}, "unrecognized arguments: true"},
      {kvLLM, {"m", "--served-model-name"}, "expected at least one argument"},
      {kvLLM, {"m", "--port", "http"}, "invalid int value"},
      {kLlamaCpp, {"-m", "m", "--ctx-size=8"}, "unrecognized arguments: --ctx-size=8"},
      {kLlamaCpp, {"-m", "m", "--ctx-si", "8"}, "unrecognized arguments: --ctx-si"}};
  for (const auto& c : cases) {
    EXPECT_THAT(complaint_of([&] { parse_invocation(c.type, c.args); }), HasSubstr(c.complaint));
  }
}

TEST(ParseInvocation, AddsUpDottedKeys) {
  const std::vector<std::string> args = {"m", "--speculative_config.method", "ngram",
                                         "-sc.num_speculative_tokens=3", "--port=0"};
  const Invocation invocation = parse_invocation(kvLLM, args);
  ASSERT_TRUE(invocation.workers.layout.speculative);
  EXPECT_EQ(invocation.workers.layout.speculative->method, api::SpeculativeMethod::kNGram);
  EXPECT_EQ(invocation.workers.layout.speculative->tokens, 3);
  EXPECT_EQ(invocation.port, 0);
}

TEST(ParseInvocation, LetsAFlagOverruleItsVariable) {
  const std::vector<std::string> args = {"-m", "m", "--ctx_size", "4096"};
  const Variables env = {{"LLAMA_ARG_CTX_SIZE", "64"}, {"LLAMA_ARG_N_PARALLEL", "2"}};
  EXPECT_EQ(parse_invocation(kLlamaCpp, args, env).workers.layout.context_length, 2048);
}

TEST(ParseNumber, TellsDecimalFromBinarySuffixes) {
  EXPECT_EQ(parse_number("32k"), 32000);
  EXPECT_EQ(parse_number("32K"), 32768);
  EXPECT_EQ(parse_number("25.6k"), 25600);
  EXPECT_EQ(parse_number("1M"), 1048576);
  for (const char* text : {"", "k", "auto", "inf", "4 ", "1e999"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace relayout::engines
