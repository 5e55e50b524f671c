// The cost model's constants were chosen to make these hold; they are no evidence about hardware.
#include <gmock/gmock.h>

#include <map>

#include "base/random.h"
#include "sim/batch_scheduler.h"
#include "sim/gpu.h"

namespace relayout::sim {
namespace {

// Users who converse without pause, six turns on one document.
struct ChatLoad {
  int users = 32;
  double scale = 1;  // of the published documents and answers
  Seconds warmup{60};
  Seconds window{600};
};

class Conversations {
 public:
  Conversations(const ChatLoad& load, Scheduler& scheduler) : load_(load), scheduler_(scheduler) {}

  void ask(uint64_t user, Seconds now) {
    constexpr int kDocuments[] = {4, 16, 32, 64, 4, 16, 128, 32, 64, 4, 16, 32, 4, 64, 16, 128};
    User& state = users_[user];
    const uint64_t conversation = state.requests / 6;
    if (state.requests++ % 6 == 0) {
      state.context = static_cast<int>(kDocuments[(user + conversation) % 16] * 1024 * load_.scale);
    }
    const uint64_t seed = draw(user, state.requests);
    state.answer = static_cast<int>(1594 * load_.scale * (0.5 + draw_fraction(seed, 0)));
    Job job{
        .id = user, .seed = seed, .prompt_tokens = state.context, .output_tokens = state.answer};
    for (int block = 0; block < state.context / kBlockTokens; ++block) {
      job.blocks.push_back(draw(draw(~user, conversation), block));
    }
    scheduler_.submit(std::move(job), now);
    // The next question, and the visible part of this answer.
    state.context += 20 + state.answer * 2 / 5;
  }

  // Of the answers that end inside the window.
  double tokens_per_second() {
    double tokens = 0;
    for (Seconds now{}; (now = *scheduler_.next_event()) < load_.warmup + load_.window;) {
      for (const Progress& progress : scheduler_.advance(now)) {
        if (progress.generated < users_[progress.id].answer) continue;
        if (now >= load_.warmup) tokens += progress.generated;
        ask(progress.id, now);
      }
    }
    return tokens / load_.window.count();
  }

 private:
  struct User {
    int requests = 0;
    int context = 0;
    int answer = 0;
  };

  const ChatLoad load_;
  Scheduler& scheduler_;
  std::map<uint64_t, User> users_;
};

double throughput_of(api::Layout layout, const ChatLoad& load) {
  layout.chunked_prefill_size = 4096;
  layout.kv_cache_dtype = "fp8_e4m3";
  const Shape shape = shape_of(layout);
  double total = 0;
  for (int replica = 0; replica < layout.replicas; ++replica) {
    BatchScheduler scheduler(shape, plan_memory(shape, 0).pool_tokens);
    Conversations conversations(load, scheduler);
    for (int user = replica; user < load.users; user += layout.replicas)
      conversations.ask(user, {});
    total += conversations.tokens_per_second();
  }
  return total;
}

void expect_published_ratios(const ChatLoad& load) {
  const double tp8 = throughput_of({.replicas = 1, .tensor_parallel = 8}, load);
  const double tp4 = throughput_of({.replicas = 2, .tensor_parallel = 4}, load);
  const double tp2_dspark =
      throughput_of({.replicas = 4,
                     .tensor_parallel = 2,
                     .max_total_tokens = 8'388'608,
                     .max_running_requests = 16,
                     .cuda_graph_max_batch_size = 16,
                     .speculative = api::Speculative{api::SpeculativeMethod::kDSpark, 3}},
                    load);
  fmt::print("simulated tok/s: {:.0f} (1×TP8), {:.0f} (2×TP4), {:.0f} (4×TP2 with DSpark)\n", tp8,
             tp4, tp2_dspark);
  EXPECT_NEAR(tp2_dspark / tp4, 1.422, 0.15 * 1.422);
  EXPECT_NEAR(tp2_dspark / tp8, 2.112, 0.15 * 2.112);
}

TEST(Calibration, ThePublishedLoadGivesThePublishedRatios) { expect_published_ratios({}); }

TEST(Calibration, SoDoesTheDemosSmallerLoad) {
  expect_published_ratios({.scale = 1.0 / 25, .warmup = Seconds(3), .window = Seconds(16)});
}

// A table of layouts could not do this.
TEST(Calibration, ALoneUserIsBetterOffOnAWideReplica) {
  const ChatLoad alone{.users = 1, .warmup = {}, .window = Seconds(120)};
  EXPECT_GT(throughput_of({.tensor_parallel = 8}, alone),
            1.2 * throughput_of({.tensor_parallel = 2}, alone));
}

}  // namespace
}  // namespace relayout::sim
