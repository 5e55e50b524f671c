#include "fleet/rollout.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

namespace relayout::fleet {
namespace {

using namespace std::chrono_literals;
using enum Move::Verb;
using Moves = std::vector<Move>;

constexpr Time kNow{100s};

Worker old_worker(std::string name, int gpus, std::string node = "a") {
  return {.slot = {std::move(name), gpus}, .node = std::move(node), .serving = true};
}

TEST(Rollout, DrainsAWorkerBeforeDeletingIt) {
  const struct {
    const char* why;
    Worker seen;
    Moves want;
  } cases[] = {
      {"even an idle one drains first", {.serving = true, .idle = true}, {{kDrain, ""}}},
      {"open requests hold it", {.drain_by = kNow + 1s}, {}},
      {"drained early", {.idle = true, .drain_by = kNow + 1s}, {{kDelete, ""}}},
      {"the deadline beats open requests", {.drain_by = kNow}, {{kDelete, ""}}},
      {"wanted again", {.wanted = true, .drain_by = kNow}, {{kUndrain, ""}}},
      {"evicted", {.wanted = true, .dead = true}, {{kDelete, ""}}},
      {"already going", {.dead = true, .terminating = true}, {}},
  };
  for (const auto& c : cases) EXPECT_EQ(next_moves({{c.seen}}, kNow), c.want) << c.why;
}

TEST(Rollout, FreesOnlyWhatTheNextWorkerNeedsAndOnOneNode) {
  const Rollout rollout{{old_worker("a0", 2, "a"), old_worker("b0", 2, "b"),
                         old_worker("a1", 2, "a"), old_worker("b1", 2, "b")},
                        {{"new0", 4}, {"new1", 4}},
                        8};
  EXPECT_EQ(next_moves(rollout, kNow), (Moves{{kDrain, "a0"}, {kDrain, "a1"}}));
}

TEST(Rollout, FreesAShareOnAnotherNodeForEachPodOfAGroup) {
  const Rollout rollout{{old_worker("a0", 4, "a"), old_worker("a1", 4, "a"),
                         old_worker("b0", 4, "b"), old_worker("b1", 4, "b")},
                        {{"new0", 8, {}, {"new0-1"}}, {"new1", 8, {}, {"new1-1"}}},
                        16};
  EXPECT_EQ(next_moves(rollout, kNow), (Moves{{kDrain, "a0"}, {kDrain, "b0"}}));
}

TEST(Rollout, UsesSpareBudgetBeforeItStopsAnything) {
  EXPECT_EQ(next_moves({{old_worker("old", 4)}, {{"new", 4}}, 8}, kNow), (Moves{{kCreate, "new"}}));
}

TEST(Rollout, ATerminatingWorkerStillHoldsItsGpus) {
  Worker leaving = old_worker("old", 8);
  leaving.terminating = true;
  EXPECT_EQ(next_moves({{leaving}, {{"new", 8}}, 8}, kNow), Moves{});
}

TEST(Rollout, ABrokenWorkerDoesNotBlockItsReplacement) {
  Worker broken = old_worker("broken", 4);
  broken.serving = false;
  EXPECT_EQ(next_moves({{broken, old_worker("fine", 4)}, {{"new", 4}}, 8}, kNow),
            (Moves{{kDrain, "broken"}}));
}

TEST(Rollout, NamedGpusGoLeastOverlapFirst) {
  const Rollout rollout{{{.slot = {"wide", 4, {"0", "1", "2", "3"}}, .serving = true},
                         {.slot = {"narrow", 2, {"4", "5"}}, .serving = true}},
                        {{"new0", 2, {"0", "1"}}, {"new1", 2, {"4", "5"}}},
                        6};
  EXPECT_EQ(next_moves(rollout, kNow), (Moves{{kDrain, "narrow"}}));
}

// A rollout between two random layouts on nodes of eight GPUs, where everything takes a random
// time and the operator may stop after any move.
class RandomRollout {
 public:
  explicit RandomRollout(unsigned seed) : random_(seed) {
    nodes_ = 1 + below(2);
    named_ = below(2) == 0;
    const std::vector<ReplicaSlot> old = random_slots("old");
    rollout_.slots = random_slots("new");
    const int needed = std::max(total(old), total(rollout_.slots));
    // A budget may promise more than the nodes have.
    rollout_.budget = needed + (below(3) == 0 ? below(9) : 0);
    for (const ReplicaSlot& slot : old) {
      Worker worker{.slot = slot, .serving = true};
      worker.node = node_for(slot).value();
      rollout_.workers.push_back(worker);
      log_ += fmt::format("{} has {} GPUs on node {}\n", slot.name, slot.gpus, worker.node);
    }
    log_ += fmt::format("to {}×TP{} within {}\n", rollout_.slots.size(),
                        rollout_.slots.front().gpus, rollout_.budget);
    avoidable_ = some_order_keeps_serving(old);
  }

  void check() {
    for (int tick = 0; tick < 5000; ++tick) {
      Moves moves = next_moves(rollout_, kNow);
      if (moves.empty() && has_converged()) return;
      if (below(4) == 0) moves.resize(below(static_cast<int>(moves.size()) + 1));
      for (const Move& move : moves) make(move);
      ASSERT_LE(held(), rollout_.budget);
      if (avoidable_) ASSERT_TRUE(std::ranges::any_of(rollout_.workers, &Worker::serving)) << log_;
      let_time_pass();
    }
    FAIL() << "it did not converge";
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }

  static int total(const std::vector<ReplicaSlot>& slots) {
    return slots.front().gpus * static_cast<int>(slots.size());
  }

  static bool overlap(const ReplicaSlot& a, const ReplicaSlot& b) {
    return std::ranges::find_first_of(a.uuids, b.uuids) != a.uuids.end();
  }

  // A GPU's name starts with its node's.
  std::vector<ReplicaSlot> random_slots(const std::string& prefix) {
    const int width = 1 << below(4);
    std::vector<ReplicaSlot> slots(1 + below(nodes_ * 8 / width));
    for (int i = 0; i < std::ssize(slots); ++i) {
      slots[i] = {prefix + std::to_string(i), width};
      for (int gpu = i * width; named_ && gpu < (i + 1) * width; ++gpu) {
        slots[i].uuids.push_back(fmt::format("{}-{}", gpu / 8, gpu));
      }
    }
    return slots;
  }

  int held(const std::optional<std::string>& node = {}) const {
    int gpus = 0;
    for (const Worker& w : rollout_.workers) gpus += !node || w.node == *node ? w.slot.gpus : 0;
    return gpus;
  }

  std::optional<std::string> node_for(const ReplicaSlot& slot) {
    if (named_) return slot.uuids.front().substr(0, 1);
    const int first = below(nodes_);
    for (int i = 0; i < nodes_; ++i) {
      const std::string node = std::to_string((first + i) % nodes_);
      if (held(node) + slot.gpus <= 8) return node;
    }
    return std::nullopt;
  }

  // It takes one old and one new worker that can run at the same time.
  bool some_order_keeps_serving(const std::vector<ReplicaSlot>& old) const {
    for (const ReplicaSlot& before : old) {
      for (const ReplicaSlot& after : rollout_.slots) {
        const int both = before.gpus + after.gpus;
        if (both <= rollout_.budget && (nodes_ > 1 || both <= 8) && !overlap(before, after)) {
          return true;
        }
      }
    }
    return false;
  }

  void make(const Move& move) {
    constexpr std::array kVerbs{"create", "drain", "undrain", "delete"};
    log_ += fmt::format("{} {}\n", kVerbs.at(static_cast<size_t>(move.verb)), move.worker);
    if (move.verb == kCreate) {
      const ReplicaSlot& slot = *std::ranges::find(rollout_.slots, move.worker, &ReplicaSlot::name);
      for (const Worker& w : rollout_.workers) ASSERT_FALSE(overlap(w.slot, slot)) << slot.name;
      rollout_.workers.push_back({.slot = slot, .wanted = true});
      return;
    }
    Worker& worker = *std::ranges::find_if(
        rollout_.workers, [&](const Worker& w) { return w.slot.name == move.worker; });
    if (move.verb == kDelete) ASSERT_TRUE(worker.idle || worker.node.empty()) << "cuts a stream";
    worker.serving = false;
    worker.terminating = move.verb == kDelete;
    if (move.verb == kDrain) worker.drain_by = kNow + 1h;
  }

  void let_time_pass() {
    std::erase_if(rollout_.workers,
                  [&](const Worker& w) { return w.terminating && below(2) == 0; });
    for (Worker& worker : rollout_.workers) {
      if (worker.terminating || below(2) == 0) continue;
      if (worker.drain_by) {
        worker.idle = true;
      } else if (worker.node.empty()) {
        worker.node = node_for(worker.slot).value_or("");
        worker.crowded_out = worker.node.empty();
      } else {
        worker.serving = true;
      }
    }
  }

  bool has_converged() const {
    return rollout_.workers.size() == rollout_.slots.size() &&
           std::ranges::all_of(rollout_.workers, [](auto& w) { return w.wanted && w.serving; });
  }

  std::mt19937 random_;
  int nodes_;
  bool named_;
  bool avoidable_;
  Rollout rollout_;
  std::string log_;
};

TEST(Rollout, KeepsItsBudgetConvergesAndServesWheneverItCould) {
  for (unsigned seed = 0; seed < 5000; ++seed) {
    ASSERT_NO_FATAL_FAILURE(RandomRollout{seed}.check()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace relayout::fleet
