#include "decision/work.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "decision/comparison.h"
#include "results/records.h"
#include "tests/results/rounds.h"

namespace relayout::decision {
namespace {

using ::testing::HasSubstr;

// Rounds of 150 answers with log-normal lengths (σ = 1). The long ones are the likelier to drain.
std::vector<Round> log_normal_rounds(int count, double median, int limit, uint64_t seed) {
  constexpr double kWindow = 300;
  std::mt19937_64 random(seed);
  std::lognormal_distribution length(std::log(median), 1.0);
  std::vector<Round> rounds;
  std::vector<results::RequestRecord> records(150);
  while (std::ssize(rounds) < count) {
    double start = 0;
    for (results::RequestRecord& record : records) {
      const double tokens = std::min<double>(std::ceil(length(random)), limit);
      record = {
          .phase = start + tokens / 20 > kWindow ? results::Phase::kDrain : results::Phase::kWindow,
          .start = start,
          .latency = tokens / 20,
          .prompt_tokens = 4096,
          .output_tokens = static_cast<int64_t>(tokens),
          .cut = tokens == limit};
      start += kWindow / 150;
    }
    rounds.push_back(results::summarize(records, {.seconds = kWindow}));
  }
  return rounds;
}

// docs/decision.md has these figures.
TEST(SameWork, HoldsBackHalvedOrDoubledAnswersAndHardlyAnyEqualOnes) {
  constexpr int kSides = 1000;
  constexpr int kPartners = 20;
  const auto held_back = [](const std::vector<Round>& baselines, double factor, int limit) {
    const auto others = log_normal_rounds(kSides, 500 * factor, limit, 2);
    double count = 0;
    for (int i = 0; i < kSides * kPartners; ++i) {
      count +=
          different_work(baselines[i % kSides], others[(i + i / kSides) % kSides]).empty() ? 0 : 1;
    }
    const double percent = 100 * count / (kSides * kPartners);
    fmt::print("limit {}, lengths ×{}: {:.2f}% held back\n", limit, factor, percent);
    return percent;
  };
  for (const int limit : {16'384, 2048}) {
    const auto baselines = log_normal_rounds(kSides, 500, limit, 1);
    EXPECT_LE(held_back(baselines, 1, limit), 1);
    EXPECT_GE(held_back(baselines, 0.5, limit), 99);
    EXPECT_GE(held_back(baselines, 2, limit), 99);
  }
}

TEST(SameWork, NamesWhatDiffers) {
  const struct {
    results::Work work;
    const char* clause;
  } cases[] = {
      {fixtures::work_of(124, 1240, 50), ""},
      {fixtures::work_of(76, 760), ""},
      {fixtures::work_of(1), "answers average 1.00 tokens against 100.0"},
      {fixtures::work_of(126), "answers average 126.0 tokens against 100.0"},
      {fixtures::work_of(100, 740), "prompts average 740.0 tokens against 1,000"},
      {fixtures::work_of(100, 1000, 60), "6% of the answers were cut at the limit against 0%"}};
  Round reference = fixtures::round_at(1);
  reference.work = fixtures::work_of(100);
  for (const auto& c : cases) {
    Round other = reference;
    other.work = c.work;
    EXPECT_EQ(different_work(reference, other), c.clause);
  }
}

TEST(SameWork, IsNotDoubtedOnAFewAnswers) {
  Round before = fixtures::round_at(1);
  Round after = before;
  before.work = fixtures::work_of(100);
  after.work = fixtures::work_of(150, 1000, 1);
  before.work->responses = after.work->responses = 4;
  EXPECT_EQ(different_work(before, after), "");
}

TEST(SameWork, OfSeveralRoundsIsThatOfAllTheirAnswers) {
  const std::vector<results::RequestRecord> records{
      {.output_tokens = 10}, {.output_tokens = 40}, {.output_tokens = 1000, .cut = true}};
  const std::span all(records);
  const results::Work whole = *results::summarize(all, {}).work;
  const results::Work joined = *results::summary_of({results::summarize(all.first(1), {}),
                                                     results::summarize(all.last(2), {})})
                                    .work;
  EXPECT_EQ(joined.responses, 3);
  EXPECT_EQ(joined.cut, 1);
  EXPECT_NEAR(joined.answers.mean, 350, 1e-9);
  EXPECT_NEAR(joined.answers.log_mean, std::log(400'000) / 3, 1e-9);
  EXPECT_NEAR(joined.answers.log_variance, whole.answers.log_variance, 1e-9);
}

TEST(SameWork, IsJudgedByTheTotalsOfAFileThatHasNoLengths) {
  const auto run_with = [](int64_t tokens) {
    results::Run run = fixtures::run_at({100, 100, 100});
    for (Round& round : run.cases[0].rounds) {
      round.answers = 1000;
      round.output_tokens = 1000 * tokens;
    }
    return run;
  };
  const auto note = [&](int64_t tokens) {
    return compare(run_with(64), run_with(tokens), api::Metric::kOutputThroughput).cases[0].note;
  };
  EXPECT_THAT(note(1), HasSubstr("not the same work"));
  EXPECT_EQ(note(60), "under 3%");
}

TEST(Lapses, WithholdAVerdictOnlyPastTheBaselinesShareOrPastHalf) {
  const auto verdict = [](int before, int after) {
    results::Run old_run = fixtures::run_at({100, 100, 100});
    results::Run new_run = fixtures::run_at({150, 150, 150});
    for (Round& round : old_run.cases[0].rounds) fixtures::spoil(round, before, "repetition");
    for (Round& round : new_run.cases[0].rounds) fixtures::spoil(round, after, "noAnswer");
    return compare(old_run, new_run, api::Metric::kOutputThroughput).cases[0].verdict;
  };
  EXPECT_EQ(verdict(0, 1), Verdict::kBetter);
  EXPECT_EQ(verdict(30, 35), Verdict::kBetter);
  EXPECT_EQ(verdict(30, 0), Verdict::kBetter);
  EXPECT_EQ(verdict(30, 60), Verdict::kWithheld);
  EXPECT_EQ(verdict(0, 500), Verdict::kWithheld);
  EXPECT_EQ(verdict(501, 501), Verdict::kWithheld);
  EXPECT_EQ(verdict(501, 0), Verdict::kWithheld);
}

}  // namespace
}  // namespace relayout::decision
