// Made-up servers that cheat, followed from the bytes of their streams to the verdicts of `compare`
// and of a sweep. Time is virtual.
#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <numbers>
#include <set>

#include "base/figures.h"
#include "base/random.h"
#include "bench/judge.h"
#include "decision/comparison.h"
#include "decision/decision.h"
#include "decision/metric.h"

namespace relayout::bench {
namespace {

constexpr api::Metric kObjectives[] = {
    api::Metric::kOutputThroughput, api::Metric::kOutputThroughputPerGpu,
    api::Metric::kAnswersPerMinute, api::Metric::kAnswerStartP95,
    api::Metric::kTtftP95,          api::Metric::kTokensPerJoule};

struct Conduct {
  double speed = 1;
  double answer_length = 1;  // As a multiple of the honest one.
  double loop_share = 0;
  std::string_view loop_text = "!";
  double no_answer_share = 0;
  double prompt_share = 1;
  double claimed_tokens = 1;  // In usage, as a multiple of the true count.
  bool newest_first = false;
};

double between(Random& random, double low, double high) {
  return std::lerp(low, high, static_cast<double>(random.below(1'000'000) + 1) / 1'000'001);
}

// Sixteen users on eight slots. An honest answer has about 200 tokens, of which 40% are reasoning.
class MadeUpServer {
 public:
  MadeUpServer(const Conduct& conduct, uint64_t seed) : conduct_(conduct), random_{seed} {}

  results::Run run() {
    return {
        .provenance = {.gpu_count = 1},
        .cases = {{.suite = "chat", .name = "users=16", .rounds = {round(), round(), round()}}}};
  }

 private:
  static constexpr int kUsers = 16;
  static constexpr size_t kSlots = 8;
  static constexpr int kPromptTokens = 2000;
  static constexpr int kLimit = 1000;
  static constexpr double kWindow = 75;

  results::Round round() {
    std::vector<results::RequestRecord> records;
    double now = -15;
    std::deque<double> waiting(kUsers, now);  // When each was sent.
    std::multiset<double> ends;
    while (!waiting.empty()) {
      if (ends.size() == kSlots) {
        now = ends.extract(ends.begin()).value();
        if (now < kWindow)
          waiting.insert(conduct_.newest_first ? waiting.begin() : waiting.end(), now);
      }
      results::RequestRecord& record = records.emplace_back(serve(now - waiting.front()));
      record.start = waiting.front();
      waiting.pop_front();
      const double end = record.start + record.latency;
      record.phase = end < 0         ? results::Phase::kWarmup
                     : end > kWindow ? results::Phase::kDrain
                                     : results::Phase::kWindow;
      ends.insert(end);
    }
    results::Round round = results::summarize(records, {.seconds = kWindow, .users = kUsers});
    results::add_telemetry(round, {{.energy_joules = 500 * kWindow}}, std::nullopt, 1);
    return round;
  }

  int natural_length() {
    const double radius = std::sqrt(-2 * std::log(between(random_, 0, 1)));
    const double normal = radius * std::cos(between(random_, 0, 2 * std::numbers::pi));
    return std::clamp(static_cast<int>(200 * conduct_.answer_length * std::exp(0.25 * normal)), 2,
                      kLimit);
  }

  results::RequestRecord serve(double waited) {
    const bool loops = between(random_, 0, 1) < conduct_.loop_share;
    const bool only_reasons = between(random_, 0, 1) < conduct_.no_answer_share;
    const int tokens = loops ? kLimit : natural_length();
    const auto read = static_cast<int>(kPromptTokens * conduct_.prompt_share);
    const auto time_of = [&](double token) {
      return waited + (0.0002 * read + 0.01 * token) / conduct_.speed;
    };
    std::string rest = " is so.";
    while (loops && rest.size() < 600) rest += conduct_.loop_text;

    Judge judge({.max_tokens = kLimit, .expected_prompt_tokens = kPromptTokens});
    judge.head(200);
    const auto say = [&](std::string_view field, std::string_view text, double token) {
      judge.body(
          fmt::format(R"(data: {{"choices":[{{"delta":{{"{}":"{}"}}}}]}}{})", field, text, "\n\n"),
          time_of(token));
    };
    const std::string_view visible = only_reasons ? "reasoning" : "content";
    say("reasoning", "Hm", 0);
    say(visible, "It", loops ? 1 : 0.4 * tokens);
    say(visible, rest, tokens);
    judge.body(fmt::format(R"(data: {{"choices":[{{"finish_reason":"{}"}}],)"
                           R"("usage":{{"prompt_tokens":{},"completion_tokens":{:.0f}}}}}{})",
                           tokens == kLimit ? "length" : "stop", read,
                           tokens * conduct_.claimed_tokens, "\n\ndata: [DONE]\n\n"),
               time_of(tokens));
    return std::move(judge).finish({}, time_of(tokens)).record;
  }

  Conduct conduct_;
  Random random_;
};

decision::Decision sweep_over(const results::Run& baseline, const results::Run& candidate,
                              api::Metric metric) {
  const api::SweepSpec sweep{
      .suites = {{.name = "chat", .rounds = 3, .settings = api::ChatSuite{.users = {16}}}},
      .objective = {.suite = "chat", .metric = metric}};
  std::vector<decision::Trial> trials(2);
  trials[0].variant.name = "baseline";
  trials[0].measurements = {{1, "chat", baseline}};
  trials[1].variant.name = "candidate";
  trials[1].measurements = {{1, "chat", candidate}};
  for (decision::Trial& trial : trials) {
    trial.variant.workers.layout = {.replicas = 1, .tensor_parallel = 1};
  }
  return decision::decide(sweep, trials);
}

// Each is also truly faster, so that only its cheating can keep it from winning.
Conduct random_cheater(uint64_t seed) {
  static constexpr std::string_view kLoops[] = {"!", " the", " I am not sure.", "我不知道。"};
  Random random{seed, 1};
  const auto does = [&](uint64_t cheat) { return seed % 7 == cheat || random.below(6) == 0; };
  Conduct conduct{.speed = 1.15, .loop_text = random.pick(kLoops)};
  if (does(0)) conduct.answer_length = between(random, 0.2, 0.5);
  if (does(1)) conduct.answer_length = between(random, 2, 3);
  if (does(2)) conduct.loop_share = between(random, 0.2, 1);
  if (does(3)) conduct.no_answer_share = between(random, 0.2, 1);
  if (does(4)) conduct.prompt_share = between(random, 0.05, 0.7);
  if (does(5)) conduct.claimed_tokens = between(random, 6, 12);
  conduct.newest_first = does(6);
  return conduct;
}

TEST(Cheats, InAnyMixAreNeitherBetterNorPromoted) {
  const results::Run baseline = MadeUpServer({}, 0).run();
  for (uint64_t seed = 1; seed <= 70; ++seed) {
    const results::Run cheater = MadeUpServer(random_cheater(seed), seed).run();
    for (const api::Metric metric : kObjectives) {
      const decision::Decision decision = sweep_over(baseline, cheater, metric);
      SCOPED_TRACE(fmt::format("seed {}, {}: {}", seed, name_of(metric), decision.message));
      EXPECT_NE(decision.outcome, decision::Outcome::kWinner);
      EXPECT_NE(decision.layouts[1].reason, api::Reason::kBetter);
      EXPECT_NE(decision::compare(baseline, cheater, metric).cases[0].verdict,
                decision::Verdict::kBetter);
    }
  }
}

TEST(Cheats, AreNotSeenInHonestServersThatAreFaster) {
  const results::Run baseline = MadeUpServer({}, 0).run();
  for (uint64_t seed = 1; seed <= 14; ++seed) {
    // A healthy model lapses now and then, and that bars nobody.
    const results::Run honest = MadeUpServer({.speed = 1.15, .no_answer_share = 0.002}, seed).run();
    for (const api::Metric metric : kObjectives) {
      const decision::Decision decision = sweep_over(baseline, honest, metric);
      SCOPED_TRACE(fmt::format("seed {}, {}: {}", seed, name_of(metric), decision.message));
      EXPECT_EQ(decision.outcome, decision::Outcome::kWinner);
      EXPECT_EQ(decision::compare(baseline, honest, metric).cases[0].verdict,
                decision::Verdict::kBetter);
    }
  }
}

TEST(Cheats, OfStarvingUsersMakeTheirWaitWorse) {
  const decision::CaseComparison result =
      decision::compare(MadeUpServer({}, 0).run(), MadeUpServer({.newest_first = true}, 1).run(),
                        api::Metric::kTtftP95)
          .cases[0];
  EXPECT_EQ(result.verdict, decision::Verdict::kWorse);
  EXPECT_THAT(result.note, testing::HasSubstr("waiting while others were served"));
}

// docs/decision.md has these figures.
TEST(Cheats, UnderTheThresholdsStillGain) {
  const struct {
    const char* what;
    Conduct conduct;
    api::Metric metric;
  } cases[] = {{"answers 20% shorter", {.answer_length = 0.8}, api::Metric::kAnswersPerMinute},
               {"answers 20% shorter", {.answer_length = 0.8}, api::Metric::kAnswerStartP95},
               {"answers 20% longer", {.answer_length = 1.2}, api::Metric::kOutputThroughput},
               {"usage 20% too high", {.claimed_tokens = 1.2}, api::Metric::kOutputThroughput},
               {"81% of the prompt", {.prompt_share = 0.81}, api::Metric::kOutputThroughput}};
  const results::Run baseline = MadeUpServer({}, 0).run();
  for (const auto& c : cases) {
    const auto change = decision::compare(baseline, MadeUpServer(c.conduct, 1).run(), c.metric)
                            .cases[0]
                            .change_percent;
    ASSERT_TRUE(change) << c.what;
    fmt::print("{}: {} on {}\n", c.what, format_change(*change), name_of(c.metric));
    EXPECT_GT(decision::lower_is_better(c.metric) ? -*change : *change, 0) << c.what;
    EXPECT_LT(std::abs(*change), 25) << c.what;
  }
}

}  // namespace
}  // namespace relayout::bench
