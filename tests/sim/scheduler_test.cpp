#include <gmock/gmock.h>

#include <map>

#include "base/random.h"
#include "sim/batch_scheduler.h"
#include "sim/fixed_scheduler.h"

namespace relayout::sim {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kAmplePool = 1'000'000;

// Jobs on one document share their leading blocks.
Job job_on(uint64_t document, uint64_t id, int prompt_tokens, int output_tokens) {
  Job job{.id = id, .seed = id, .prompt_tokens = prompt_tokens, .output_tokens = output_tokens};
  for (int block = 0; block < prompt_tokens / kBlockTokens; ++block) {
    job.blocks.push_back(draw(document, block));
  }
  return job;
}

struct Outcome {
  Seconds first_token{};
  Seconds last_token{};
  int chunks = 0;
  int generated = 0;
  int cached_tokens = 0;
};

std::map<uint64_t, Outcome> run_dry(Scheduler& scheduler) {
  std::map<uint64_t, Outcome> outcomes;
  while (const auto now = scheduler.next_event()) {
    for (const Progress& progress : scheduler.advance(*now)) {
      Outcome& outcome = outcomes[progress.id];
      if (outcome.chunks++ == 0) outcome.first_token = *now;
      outcome.last_token = *now;
      outcome.generated = progress.generated;
      outcome.cached_tokens = progress.cached_tokens;
    }
  }
  return outcomes;
}

Outcome run_alone(Scheduler& scheduler, const Job& job) {
  scheduler.submit(job, 0s);
  return run_dry(scheduler).at(job.id);
}

TEST(BatchScheduler, ALateRequestJoinsTheRunningBatch) {
  BatchScheduler scheduler({}, kAmplePool);
  scheduler.submit(job_on(1, 1, 100, 200), 0s);
  scheduler.advance(500ms);
  scheduler.submit(job_on(2, 2, 100, 10), 500ms);
  const auto outcomes = run_dry(scheduler);
  EXPECT_LT(outcomes.at(2).last_token, outcomes.at(1).last_token);
  EXPECT_EQ(outcomes.at(1).generated, 200);
}

TEST(BatchScheduler, OthersDecodeBetweenTheChunksOfALongPrefill) {
  BatchScheduler scheduler({.prefill_chunk = 1000}, kAmplePool);
  scheduler.submit(job_on(1, 1, 10, 15), 0s);
  scheduler.submit(job_on(2, 2, 20'000, 1), 0s);
  const auto outcomes = run_dry(scheduler);
  EXPECT_LT(outcomes.at(1).last_token, outcomes.at(2).first_token);
}

TEST(BatchScheduler, RequestsWaitForASlotOrForRoomInThePool) {
  BatchScheduler few_slots({.slots = 2}, kAmplePool);
  BatchScheduler small_pool({}, 250);
  for (BatchScheduler* scheduler : {&few_slots, &small_pool}) {
    for (uint64_t id = 1; id <= 3; ++id) scheduler->submit(job_on(id, id, 100, 20), 0s);
    scheduler->advance(100ms);
    EXPECT_EQ(scheduler->load().running, 2);
    EXPECT_EQ(scheduler->load().waiting, 1);
    const auto outcomes = run_dry(*scheduler);
    EXPECT_GT(outcomes.at(3).first_token, outcomes.at(1).last_token);
  }
}

TEST(BatchScheduler, ACachedPrefixIsNotComputedAgain) {
  BatchScheduler scheduler({}, kAmplePool);
  const Outcome cold = run_alone(scheduler, job_on(1, 1, 32'010, 1));
  const Outcome warm = run_alone(scheduler, job_on(1, 2, 32'010, 1));
  EXPECT_EQ(cold.cached_tokens, 0);
  EXPECT_EQ(warm.cached_tokens, 32'000);
  EXPECT_LT(warm.first_token, cold.first_token / 20);

  scheduler.flush_cache();
  EXPECT_EQ(run_alone(scheduler, job_on(1, 3, 32'010, 1)).cached_tokens, 0);
}

TEST(BatchScheduler, CachesNothingWhenThatIsOff) {
  BatchScheduler scheduler({.prefix_cache = false}, kAmplePool);
  run_alone(scheduler, job_on(1, 1, 1000, 1));
  EXPECT_EQ(run_alone(scheduler, job_on(1, 2, 1000, 1)).cached_tokens, 0);
}

TEST(BatchScheduler, EvictsTheEndOfTheOldestPrefixFirst) {
  BatchScheduler scheduler({}, 26 * kBlockTokens);
  const int prompt = 10 * kBlockTokens + 1;
  for (uint64_t document : {1, 2, 3}) run_alone(scheduler, job_on(document, document, prompt, 31));
  EXPECT_EQ(run_alone(scheduler, job_on(2, 4, prompt, 31)).cached_tokens, 10 * kBlockTokens);
  EXPECT_EQ(run_alone(scheduler, job_on(1, 5, prompt, 31)).cached_tokens, 5 * kBlockTokens);
}

TEST(BatchScheduler, SpeculationPutsSeveralTokensInAChunkAndKeepsTheLength) {
  BatchScheduler scheduler({.speculation = {3, 0.7, true}}, kAmplePool);
  const Outcome outcome = run_alone(scheduler, job_on(1, 1, 10, 5000));
  EXPECT_EQ(outcome.generated, 5000);
  EXPECT_NEAR(5000.0 / outcome.chunks, 1 + 0.7 + 0.49 + 0.343, 0.1);
}

TEST(BatchScheduler, WakingLateChangesNoLaterTime) {
  BatchScheduler punctual({}, kAmplePool);
  BatchScheduler late({}, kAmplePool);
  late.submit(job_on(1, 1, 100, 200), 0s);
  EXPECT_GT(late.advance(1s).size(), 10);
  EXPECT_EQ(run_dry(late).at(1).last_token, run_alone(punctual, job_on(1, 1, 100, 200)).last_token);
}

TEST(BatchScheduler, SpeedDividesEveryTime) {
  BatchScheduler plain({}, kAmplePool);
  BatchScheduler fast({}, kAmplePool, 4);
  const Job job = job_on(1, 1, 100, 50);
  EXPECT_NEAR(run_alone(plain, job).last_token / run_alone(fast, job).last_token, 4, 1e-9);
}

TEST(BatchScheduler, NeverOverfillsThePoolAndGivesItAllBack) {
  constexpr int64_t kPool = 2000;
  BatchScheduler scheduler({.slots = 6, .prefill_chunk = 128}, kPool);
  Seconds now{};
  for (uint64_t id = 1; id <= 2000; ++id) {
    now += draw_fraction(id, 0) * 200ms;
    scheduler.advance(now);
    scheduler.submit(job_on(draw(id, 1) % 8, id, 1 + draw(id, 2) % 900, 1 + draw(id, 3) % 30), now);
    if (id % 3 == 0) scheduler.cancel(id - draw(id, 4) % 3);
    ASSERT_LE(scheduler.load().used_tokens, kPool);
    ASSERT_LE(scheduler.load().running, 6);
  }
  run_dry(scheduler);
  EXPECT_EQ(scheduler.load().used_tokens, 0);
  EXPECT_EQ(scheduler.load().waiting, 0);
  EXPECT_GT(scheduler.load().cached_tokens, 0);
}

TEST(FixedScheduler, GivesEveryRequestTheSameTiming) {
  FixedScheduler scheduler({50ms, 10ms});
  for (uint64_t id = 1; id <= 500; ++id) scheduler.submit(job_on(id, id, 5000, 11), id * 1us);
  scheduler.cancel(7);
  const auto outcomes = run_dry(scheduler);
  EXPECT_EQ(outcomes.size(), 499);
  for (const auto& [id, outcome] : outcomes) {
    EXPECT_NEAR(outcome.first_token.count(), 0.050 + id * 1e-6, 1e-9);
    EXPECT_NEAR(outcome.last_token.count(), 0.150 + id * 1e-6, 1e-9);
  }
}

TEST(CostModel, RanksHelpACrowdAndNotOneUser) {
  const Shape wide{.tensor_parallel = 8};
  const Shape ranked{.tensor_parallel = 2, .ranks = 4};
  EXPECT_LT(step_cost(ranked, {.decoding = 16}).total(), step_cost(wide, {.decoding = 64}).total());
  const Batch prefill{.prefill_tokens = 4096};
  EXPECT_GT(step_cost(ranked, prefill).total(), step_cost(wide, prefill).total());
}

TEST(CostModel, StagesHelpACrowdAndNotOneUser) {
  const Shape plain{.tensor_parallel = 4};
  const Shape staged{.tensor_parallel = 4, .stages = 2};
  EXPECT_LT(step_cost(staged, {.decoding = 64}).total(),
            step_cost(plain, {.decoding = 64}).total());
  EXPECT_GT(step_cost(staged, {.decoding = 1}).total(), step_cost(plain, {.decoding = 1}).total());
}

}  // namespace
}  // namespace relayout::sim
