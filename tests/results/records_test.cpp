#include "results/records.h"

#include <gmock/gmock.h>

#include "results/findings.h"
#include "results/statistics.h"
#include "tests/results/rounds.h"

namespace relayout::results {
namespace {

using namespace std::chrono_literals;

RequestRecord answer(double start, double latency, int64_t tokens, Phase phase = Phase::kWindow) {
  return {.phase = phase,
          .start = start,
          .first_token = latency / 4,
          .first_answer = latency / 2,
          .last_token = latency,
          .latency = latency,
          .prompt_tokens = 100,
          .output_tokens = tokens,
          .finish_reason = "stop"};
}

TEST(Statistics, InterpolatesBetweenRanks) {
  const auto spread = percentiles_of({40, 10, 30, 20});
  EXPECT_DOUBLE_EQ(spread->p50, 25);
  EXPECT_DOUBLE_EQ(spread->p95, 38.5);
  EXPECT_DOUBLE_EQ(*spread->mean, 25);
  EXPECT_DOUBLE_EQ(percentiles_of({7})->p99, 7);
  EXPECT_FALSE(percentiles_of({}));
}

TEST(Summarize, CreditsOnlyValidAnswersInsideTheWindow) {
  std::vector records{answer(-5, 4, 999, Phase::kWarmup),
                      answer(0, 4, 31),
                      answer(1, 4, 31),
                      answer(2, 0.1, 999),
                      answer(9, 8, 999, Phase::kDrain),
                      answer(9, 2, 0, Phase::kDrain)};
  records[3].invalid = InvalidReason::kEmptyText;
  records[5].invalid = InvalidReason::kHttpStatus;
  const Round round = summarize(records, {.seconds = 10});

  EXPECT_EQ(round.requests, 5);
  EXPECT_EQ(round.valid, 3);
  EXPECT_EQ(round.invalid, (Counts{{"emptyText", 1}, {"httpStatus", 1}}));
  EXPECT_EQ(round.drained, 2);
  EXPECT_EQ(round.drain_seconds, 7);
  EXPECT_EQ(round.output_tokens_per_second, 6.2);
  EXPECT_EQ(round.answers_per_minute, 12);
  EXPECT_DOUBLE_EQ(round.ttft_ms->p99, 1980) << "the drained one has a latency too";
  EXPECT_DOUBLE_EQ(round.answer_start_ms->p50, 2000);
  EXPECT_DOUBLE_EQ(round.tpot_ms->p50, 100);
  EXPECT_EQ(round.warmup->requests, 1);
  EXPECT_FALSE(round.cached_tokens) << "the server gave no count, which is not zero";
}

TEST(Summarize, HasNoLatencyWithoutAnAnswer) {
  const Round round = summarize({}, {.seconds = 10});
  EXPECT_EQ(round.output_tokens_per_second, 0);
  EXPECT_FALSE(round.latency_ms);
}

TEST(Summarize, BreaksLatencyDownBySizeAndTurn) {
  std::vector records{answer(0, 8, 5), answer(0, 2, 5), answer(0, 4, 5)};
  records[0].document_tokens = 16384;
  records[1].document_tokens = records[2].document_tokens = 4096;
  records[0].follow_up = records[2].follow_up = false;
  records[1].follow_up = true;
  const Round round = summarize(records, {.seconds = 10});
  const Round summary = summary_of({round, round});

  ASSERT_EQ(summary.by_document.size(), 2);
  EXPECT_EQ(summary.by_document[0].name, "4096");
  EXPECT_EQ(summary.by_document[0].answers, 4);
  EXPECT_DOUBLE_EQ(summary.by_document[0].latency_ms->p50, 3000);
  EXPECT_EQ(summary.by_turn[0].name, "cold");
  EXPECT_DOUBLE_EQ(summary.by_turn[0].latency_ms->p50, 6000);
}

TEST(Summarize, CountsTheSlowTailOfAnOpenLoop) {
  std::vector records{answer(0, 2, 5), answer(9, 30, 5, Phase::kDrain)};
  const Round round =
      summarize(records, {.seconds = 10, .open_loop = OpenLoop{.rate = 0.2, .max_latency = 5s}});
  EXPECT_DOUBLE_EQ(round.latency_ms->p50, 16000);
  EXPECT_EQ(round.arrivals->goodput, 0.1);
  EXPECT_EQ(round.arrivals->good_percent, 50);
}

TEST(Summarize, TimesWhatBeganInTheWindowOrOutlastedIt) {
  const std::vector records{answer(-1, 2, 5), answer(1, 4, 5), answer(-1, 12, 5, Phase::kDrain)};
  const Round round = summarize(records, {.seconds = 10});
  EXPECT_EQ(round.answers, 2);
  EXPECT_DOUBLE_EQ(*round.latency_ms->mean, 8000);
  EXPECT_EQ(round.work->responses, 2);
}

TEST(Summarize, SkipsNoResponseThatLacksALatency) {
  std::vector records(10, answer(0, 4, 31));
  records[0].first_answer.reset();
  records[0].last_token = records[0].first_token;
  const Round round =
      summarize(records, {.seconds = 10, .open_loop = OpenLoop{.rate = 1, .max_tpot = 1s}});
  EXPECT_DOUBLE_EQ(*round.answer_start_ms->mean, 2200) << "it began no sooner than the end";
  EXPECT_FALSE(round.tpot_ms);
  EXPECT_EQ(round.unknown_tpot, 1);
  EXPECT_EQ(round.arrivals->good_percent, 90);
}

TEST(Summarize, TakesNeitherALongDocumentNorAStallForStarvation) {
  const auto starved = [](const auto& change) {
    std::vector<RequestRecord> records;
    for (int i = 0; i < 100; ++i) records.push_back(answer(i, 1, 5));
    RequestRecord slow = answer(0, 100, 5);
    slow.first_token = slow.silence = slow.silence_end = 99;
    change(slow, records);
    records.push_back(slow);
    return summarize(records, {.seconds = 100, .users = 2}).starved_percent;
  };
  EXPECT_GT(starved([](auto&, auto&) {}), 45);
  EXPECT_EQ(starved([](auto& slow, auto&) { slow.document_tokens = 131072; }), 0);
  EXPECT_EQ(starved([](auto&, auto& others) {
              for (RequestRecord& other : others) other.start += 100;
            }),
            0);
}

TEST(Summarize, GivesAnOverloadedServerTheGoodputThatItReached) {
  const auto at_rate = [](double rate) {
    std::vector<RequestRecord> records;
    double end = 0;
    for (int i = 0; i < 10 * rate; ++i) {
      end = std::max(end, i / rate) + 1.0 / 16;
      records.push_back(
          answer(i / rate, end - i / rate, 5, end > 10 ? Phase::kDrain : Phase::kWindow));
    }
    const Round round = summarize(records, {.seconds = 10, .open_loop = OpenLoop{.rate = rate}});
    return Case{.suite = "arrival", .name = fmt::format("rate={}", rate), .rounds = {round}};
  };
  const Capacity capacity = findings_of({.cases = {at_rate(15), at_rate(80)}}).capacity.at(0);
  EXPECT_EQ(capacity.highest_clean_rate, 15);
  EXPECT_EQ(capacity.lowest_overloaded_rate, 80);
  EXPECT_NEAR(*capacity.best_goodput, 16, 0.01);
}

TEST(Summarize, MeasuresDriftBetweenTheFirstAndLastTenth) {
  const std::vector records{answer(0, 2, 100), answer(50, 2, 7), answer(92, 3, 80)};
  const Drift drift = *summarize(records, {.seconds = 100, .drift = true}).drift;
  EXPECT_NEAR(*drift.throughput_percent, -20, 1e-9);
  EXPECT_NEAR(*drift.latency_percent, 50, 1e-9);
}

TEST(WindowWarnings, NameAShortWarmupAndAShortWindow) {
  const Round round = summarize(std::vector{answer(0, 10, 5)}, {.seconds = 100});
  EXPECT_THAT(window_warnings(round, 20s, 100s), ::testing::IsEmpty());
  EXPECT_THAT(window_warnings(round, 19s, 99s),
              ::testing::ElementsAre(::testing::HasSubstr("warm-up of 19s"),
                                     ::testing::HasSubstr("window of 1m39s")));
}

TEST(AddTelemetry, NamesTheLimit) {
  const struct {
    const char* why;
    double peak_running, waiting, pool, utilization;
    Resource limit;
  } cases[] = {{"the published 64 clients", 31, 6, 21, 98, Resource::kCompute},
               {"a queue for full slots", 32, 6, 21, 98, Resource::kSlots},
               {"a queue for a full pool", 20, 6, 97, 98, Resource::kTokenPool},
               {"too few users", 2, 0, 3, 30, Resource::kClient}};
  for (const auto& c : cases) {
    Round round;
    add_telemetry(round, {{.mean_utilization_percent = c.utilization}},
                  EngineTelemetry{.slots = 32,
                                  .mean_running = c.peak_running,
                                  .peak_running = c.peak_running,
                                  .mean_waiting = c.waiting,
                                  .peak_token_pool_percent = c.pool},
                  1);
    EXPECT_EQ(round.limited_by->resource, c.limit) << c.why;
  }
}

TEST(AddTelemetry, DoesNotBlameSlotsThatHoldEveryClient) {
  Round round;
  add_telemetry(round, {},
                EngineTelemetry{.slots = 32,
                                .mean_running = 27,
                                .peak_running = 32,
                                .mean_waiting = 5,
                                .peak_waiting = 31},
                1);
  EXPECT_EQ(round.limited_by->resource, Resource::kCompute);
}

TEST(AddTelemetry, NeedsEveryGpuForEnergy) {
  const auto tokens_per_joule = [](const std::vector<GpuTelemetry>& gpus) {
    Round round;
    round.output_tokens = 600;
    add_telemetry(round, gpus, std::nullopt, 2);
    return round.tokens_per_joule;
  };
  EXPECT_EQ(tokens_per_joule({{.energy_joules = 100}, {.energy_joules = 200}}), 2);
  EXPECT_FALSE(tokens_per_joule({{.energy_joules = 100}}));
  EXPECT_FALSE(tokens_per_joule({{.energy_joules = 100}, {.energy_joules = 200, .frozen = true}}));
}

TEST(Findings, CompareCasesOnlyWhereTheyAreClean) {
  using fixtures::case_at;
  results::Run run{.cases = {case_at({100}), case_at({129.3}, "users=64"),
                             case_at({100}, "cold", "cache"), case_at({630}, "warm", "cache")}};
  run.cases[3].rounds[0].ttft_ms->p50 = 29;
  EXPECT_TRUE(findings_of(run).scaling.empty()) << "a name does not make a kind";
  run.cases[0].kind = run.cases[1].kind = api::SuiteKind::kChat;
  EXPECT_NEAR(*findings_of(run).scaling.at(0).throughput_percent, 29.3, 1e-9);
  EXPECT_NEAR(*findings_of(run).prefix_cache.at(0).throughput_ratio, 6.3, 1e-9);
  EXPECT_NEAR(*findings_of(run).prefix_cache.at(0).ttft_percent, -94.2, 1e-9);
  fixtures::spoil(run.cases[2].rounds[0], 1);
  EXPECT_FALSE(findings_of(run).prefix_cache.at(0).throughput_ratio);
}

TEST(Findings, ALuckyRateAboveAFailureIsNoCapacity) {
  results::Run run;
  for (const double rate : {0.1, 0.5, 0.3}) {
    run.cases.push_back(fixtures::case_at({1}, fmt::format("rate={}", rate), "arrival"));
    run.cases.back().rounds[0].arrivals = Arrivals{.offered_rate = rate};
  }
  fixtures::spoil(run.cases[2].rounds[0], 1);
  EXPECT_EQ(findings_of(run).capacity.at(0).highest_clean_rate, 0.1);
}

}  // namespace
}  // namespace relayout::results
