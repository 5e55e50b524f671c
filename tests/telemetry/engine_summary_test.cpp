#include "telemetry/engine_summary.h"

#include <gmock/gmock.h>

namespace relayout::telemetry {
namespace {

EngineReading read_as(api::EngineType type, std::string_view page) {
  return read_engine(page, engines::engine_for(type).metrics);
}

TEST(Engines, SglangsRanksRepeatAndItsSchedulersAddUp) {
  const EngineReading reading = read_as(api::EngineType::kSGLang, R"(
sglang:num_running_reqs{dp_rank="0",tp_rank="0",moe_ep_rank="0"} 5
sglang:num_running_reqs{dp_rank="0",tp_rank="1",moe_ep_rank="1"} 5
sglang:num_running_reqs{dp_rank="1",tp_rank="2",moe_ep_rank="2"} 3
sglang:num_queue_reqs{priority=""} 4
sglang:num_queue_reqs{priority="1"} 3
sglang:num_queue_reqs{priority="2"} 1
sglang:token_usage{dp_rank="0"} 0.6
sglang:token_usage{dp_rank="1"} 0.7
sglang:cached_tokens_total{cache_source="device"} 100
sglang:cached_tokens_total{cache_source="host"} 20
)");
  EXPECT_EQ(reading.running, 8);
  EXPECT_EQ(reading.waiting, 4);
  EXPECT_EQ(reading.pool_use, 0.7);
  EXPECT_EQ(reading.cache_hits, 120);
  EXPECT_FALSE(reading.cache_queries);
}

TEST(Engines, PipelineStagesRepeatARankToo) {
  const EngineReading reading = read_as(api::EngineType::kSGLang, R"(
sglang:num_retracted_requests_total{dp_rank="0",pp_rank="0",tp_rank="0"} 2
sglang:num_retracted_requests_total{dp_rank="0",pp_rank="1",tp_rank="0"} 2
sglang:num_retracted_requests_total{dp_rank="1",pp_rank="0",tp_rank="1"} 1
sglang:num_retracted_requests_total{dp_rank="1",pp_rank="1",tp_rank="1"} 1
)");
  EXPECT_EQ(reading.preemptions, 3);
}

TEST(Engines, LoadsGiveNoFigureThatARankLacks) {
  const EngineReading reading = with_loads({.running = 1, .cache_hits = 9}, R"({"loads": [
      {"num_running_reqs": 1, "num_waiting_reqs": 2, "token_usage": 0.5},
      {"num_running_reqs": -1, "num_waiting_reqs": 3, "token_usage": 7}]})");
  EXPECT_FALSE(reading.running || reading.pool_use);
  EXPECT_EQ(reading.waiting, 5);
  EXPECT_EQ(reading.cache_hits, 9);
  EXPECT_THROW(with_loads({}, R"({"loads": []})"), Error);
}

TEST(Engines, SpeculationIsTheMeanOfTheRanksThatDraft) {
  const EngineReading reading = read_as(api::EngineType::kSGLang, R"(
sglang:spec_accept_length{dp_rank="0",tp_rank="0"} 4
sglang:spec_accept_length{dp_rank="0",tp_rank="1"} 4
sglang:spec_accept_length{dp_rank="1",tp_rank="2"} 1
sglang:spec_accept_length{dp_rank="2",tp_rank="4"} 0
sglang:spec_accept_rate{dp_rank="0",tp_rank="0"} 1
sglang:spec_accept_rate{dp_rank="1",tp_rank="2"} 0
sglang:spec_accept_rate{dp_rank="2",tp_rank="4"} 0
)");
  EXPECT_EQ(reading.accept_length, 2.5);
  EXPECT_EQ(reading.accept_rate, 0.5);
}

TEST(Engines, SglangsTokensWithoutAPriorityAreNotTheTotal) {
  const EngineReading reading = read_as(api::EngineType::kSGLang, R"(
sglang:prompt_tokens_total{is_streaming="true",priority=""} 100
sglang:prompt_tokens_total{is_streaming="false",priority=""} 20
sglang:prompt_tokens_total{is_streaming="true",priority="1"} 3
)");
  EXPECT_EQ(reading.cache_queries, 123);
}

TEST(Engines, VllmsCountsAddUpAndItsRatiosDoNot) {
  const EngineReading reading = read_as(api::EngineType::kvLLM, R"(
vllm:num_requests_running{engine="0",model_name="m"} 2.0
vllm:num_requests_running{engine="1",model_name="m"} 4.0
vllm:num_requests_waiting{engine="0",model_name="m"} NaN
vllm:kv_cache_usage_perc{engine="0",model_name="m"} 0.8
vllm:kv_cache_usage_perc{engine="1",model_name="m"} 0.5
)");
  EXPECT_EQ(reading.running, 6);
  EXPECT_FALSE(reading.waiting);
  EXPECT_EQ(reading.pool_use, 0.8);
}

TEST(Engines, LlamaServerHasNoPool) {
  const EngineReading reading = read_as(
      api::EngineType::kLlamaCpp, "llamacpp:requests_processing 2\nllamacpp:requests_deferred 1\n");
  EXPECT_EQ(reading.running, 2);
  EXPECT_EQ(reading.waiting, 1);
  EXPECT_FALSE(reading.pool_use);
}

const std::vector<results::BenchWorker> kTwoWorkers = {{.slots = 16}, {.slots = 16}};

TEST(Engines, WorkersAreAddedAtEachMomentAndWeightedByTime) {
  const std::vector<EngineHistory> histories = {{{0, {.running = 10, .pool_use = 0.1}},
                                                 {1, {.running = 2, .pool_use = 0.1}},
                                                 {9, {.running = 2, .pool_use = 0.1}}},
                                                {{0.5, {.running = 1, .pool_use = 0.25}},
                                                 {5, {.running = 9, .pool_use = 0.75}},
                                                 {8, {.running = 9, .pool_use = 0.75}}}};
  const auto engine = summarize_engines(histories, kTwoWorkers, 10).value();
  EXPECT_EQ(engine.slots, 32);
  EXPECT_EQ(engine.peak_running, 11);
  EXPECT_DOUBLE_EQ(engine.mean_running.value(), 2.8 + 5);
  EXPECT_EQ(engine.peak_token_pool_percent, 75);
  EXPECT_FALSE(engine.mean_waiting || engine.cache_hit_percent || engine.speculative_accept_length);
}

TEST(Engines, RatiosComeFromTheWindowsOwnCounts) {
  const auto at = [](double seconds, std::optional<double> hits, double count) {
    return Timed<EngineReading>{seconds,
                                {.running = 1,
                                 .cache_hits = hits,
                                 .cache_queries = count,
                                 .accepted_tokens = 1.5 * count,
                                 .drafted_tokens = 3 * count,
                                 .drafts = count,
                                 .preemptions = count / 100}};
  };
  // The first restarts; the second has its first hit inside the window.
  const std::vector<EngineHistory> histories = {
      {at(0, 9000, 9000), at(5, 9100, 9400), at(9, 50, 100)},
      {at(0, {}, 0), at(5, 30, 200), at(9, 50, 500)}};
  const auto engine = summarize_engines(histories, kTwoWorkers, 10).value();
  EXPECT_EQ(engine.cache_hit_percent, 20);
  EXPECT_EQ(engine.preemptions, 10);
  EXPECT_EQ(engine.speculative_accept_percent, 50);
  EXPECT_EQ(engine.speculative_accept_length, 2.5);
}

TEST(Engines, SglangsGaugesCountOnlyWhileItDrafts) {
  const EngineReading idle{.running = 0, .accept_rate = 0, .accept_length = 0};
  const EngineReading drafting{.running = 1, .accept_rate = 0.5, .accept_length = 2.5};
  const std::vector<EngineHistory> histories = {{{0, idle}, {5, drafting}, {9, drafting}}};
  EXPECT_EQ(summarize_engines(histories, {}, 10).value().speculative_accept_length, 2.5);
}

TEST(Engines, OneSilentWorkerLeavesNoFigure) {
  const EngineReading busy{.running = 4};
  const std::vector<EngineHistory> histories = {{{0, busy}, {5, busy}, {9, busy}},
                                                {{0, busy}, {1, busy}, {2, busy}}};
  EXPECT_FALSE(summarize_engines(histories, kTwoWorkers, 10));
}

}  // namespace
}  // namespace relayout::telemetry
