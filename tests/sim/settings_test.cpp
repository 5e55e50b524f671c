#include "sim/settings.h"

#include <gmock/gmock.h>

#include "engines/diagnose.h"
#include "sim/gpu.h"

namespace relayout::sim {
namespace {

using api::EngineType;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Settings, AreReadFromTheCommandLineThatTheOperatorRenders) {
  for (const EngineType engine : {EngineType::kSGLang, EngineType::kvLLM}) {
    const engines::CommandLine line = engines::command_line(
        {.model = {.source = "hf://org/model", .served_name = "chat"},
         .engine = {.type = engine},
         .layout = {.tensor_parallel = 2,
                    .context_length = 32768,
                    .chunked_prefill_size = 4096,
                    .max_running_requests = 16,
                    .memory_fraction = 0.85,
                    .prefix_cache = false,
                    .speculative = api::Speculative{api::SpeculativeMethod::kDSpark, 5}}});
    const Settings settings = read_settings(engine, line.args, line.env);
    EXPECT_EQ(settings.served_name, "chat");
    EXPECT_EQ(settings.address.port, 8000);
    EXPECT_EQ(settings.context_length, 32768);
    EXPECT_TRUE(settings.metrics && settings.reports_cached_tokens);
    EXPECT_EQ(settings.shape.tensor_parallel, 2);
    EXPECT_EQ(settings.shape.slots, 16);
    EXPECT_EQ(settings.shape.prefill_chunk, 4096);
    EXPECT_EQ(settings.shape.memory_fraction, 0.85);
    EXPECT_FALSE(settings.shape.prefix_cache);
    EXPECT_EQ(settings.shape.speculation.draft_tokens, 5);
  }
}

TEST(Settings, AreThoseOfOneRankAndOfOnePod) {
  for (const EngineType engine : {EngineType::kSGLang, EngineType::kvLLM}) {
    const engines::CommandLine line =
        engines::command_line({.model = {.source = "hf://org/model", .served_name = "chat"},
                               .engine = {.type = engine},
                               .layout = {.tensor_parallel = 2,
                                          .data_parallel = 4,
                                          .pipeline_parallel = 2,
                                          .chunked_prefill_size = 4096,
                                          .max_running_requests = 16},
                               .gpus = {.per_node = 8}});
    const Settings settings = read_settings(engine, line.args, line.env);
    const Shape& shape = settings.shape;
    EXPECT_EQ(std::tuple(shape.tensor_parallel, shape.ranks, shape.stages), std::tuple(2, 4, 2));
    EXPECT_EQ(shape.slots, 16);
    EXPECT_EQ(shape.prefill_chunk, 4096);
    EXPECT_EQ(settings.gpus_in_pod, 8);
  }
  const std::vector<std::string> uneven = {"--model-path=m", "--tp-size=4", "--dp-size=4",
                                           "--enable-dp-attention", "--max-running-requests=10"};
  const Settings settings = read_settings(EngineType::kSGLang, uneven, {});
  EXPECT_EQ(settings.shape.slots, 2);
  EXPECT_EQ(settings.gpus_in_pod, 4);
}

TEST(Settings, RefuseWhatTheEngineWould) {
  const struct {
    EngineType engine;
    std::vector<std::string> args;
    const char* message;
  } cases[] = {{EngineType::kSGLang, {"--model-path=m", "--max-num-seqs=4"}, "unrecognized"},
               {EngineType::kvLLM, {"m", "--tp-size=2"}, "unrecognized"},
               {EngineType::kSGLang, {"--tp-size=2"}, "required"},
               {EngineType::kvLLM,
                {"m", "--data-parallel-size=2000000000", "--tensor-parallel-size=2"},
                "1024 GPUs"},
               {EngineType::kvLLM, {"m", "--port=70000"}, "--port"}};
  for (const auto& c : cases) {
    EXPECT_THAT([&] { read_settings(c.engine, c.args, {}); },
                ThrowsMessage<BadInput>(HasSubstr(c.message)));
  }
}

TEST(Knobs, ATriggerIsACountOrATime) {
  const Knobs knobs = read_knobs({{"RELAYOUT_SIM_CRASH_AFTER", "50"},
                                  {"RELAYOUT_SIM_FAIL_AFTER", "20s"},
                                  {"RELAYOUT_SIM_HANG_AFTER", ""},
                                  {"PATH", "/bin"}});
  EXPECT_EQ(knobs.crash_after, Trigger(50));
  EXPECT_EQ(knobs.fail_after, Trigger(std::chrono::seconds(20)));
  EXPECT_FALSE(knobs.hang_after);
}

TEST(Knobs, AWrongNameOrValueIsNamed) {
  const engines::Variables wrong = {
      {"RELAYOUT_SIM_SPED", "2"},           {"RELAYOUT_SIM_SPEED", "0"},
      {"RELAYOUT_SIM_SPEED", "nan"},        {"RELAYOUT_SIM_EMPTY_SHARE", "10%"},
      {"RELAYOUT_SIM_CRASH_AFTER", "-1"},   {"RELAYOUT_SIM_START_FAULT", "fire"},
      {"RELAYOUT_SIM_EXTRA_MEMORY", "lots"}};
  for (const auto& variable : wrong) {
    EXPECT_THAT([&] { read_knobs({variable}); },
                ThrowsMessage<BadInput>(HasSubstr(variable.first)));
  }
}

TEST(Knobs, AShareIsExact) {
  for (const int percent : {0, 1, 10, 29, 100}) {
    int count = 0;
    for (int nth = 1; nth <= 100; ++nth) count += is_among(percent / 100.0, nth);
    EXPECT_EQ(count, percent);
  }
}

TEST(Memory, ThePoolIsWhatTheWeightsLeave) {
  const int64_t narrow = plan_memory({.tensor_parallel = 1}, 0).pool_tokens;
  EXPECT_GT(narrow, 1'048'576);
  EXPECT_GT(plan_memory({.tensor_parallel = 8}, 0).pool_tokens, 2 * narrow);
  EXPECT_NEAR(plan_memory({.narrow_kv_cache = true}, 0).pool_tokens, 2 * narrow, 1);
  EXPECT_EQ(plan_memory({.max_pool_tokens = 5000}, 0).pool_tokens, 5000);
}

TEST(Memory, ExtraUseComesOutOfTheHeadroom) {
  EXPECT_NEAR((kGpuBytes - plan_memory({}, 0).used_bytes) / kGibibyte, 24.2, 0.1);
  EXPECT_NEAR((kGpuBytes - plan_memory({}, 20 * kGibibyte).used_bytes) / kGibibyte, 4.2, 0.1);
}

TEST(Memory, WhatDoesNotFitFailsInWordsThatTheOperatorKnows) {
  for (const MemoryPlan& plan :
       {plan_memory({.memory_fraction = 0.99}, 0), plan_memory({.memory_fraction = 0.3}, 0),
        plan_memory({.engram_on_device = true}, 0), plan_memory({}, 30 * kGibibyte)}) {
    EXPECT_EQ(engines::diagnose(plan.failure).cause, api::Reason::kOutOfMemory) << plan.failure;
  }
}

}  // namespace
}  // namespace relayout::sim
