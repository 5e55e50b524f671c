// Routing and ejection over many requests, in made-up time.
#include "gateway/fleet.h"

#include <gmock/gmock.h>
#include <spdlog/spdlog.h>

#include <deque>
#include <numeric>
#include <random>
#include <set>

namespace relayout::gateway {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::Ge;
using testing::Le;

class FleetRig : public testing::Test {
 protected:
  FleetRig() { spdlog::set_level(spdlog::level::off); }

  // Each letter is a worker that is ready.
  void set_ready(std::string_view names) {
    std::vector<Endpoint> endpoints;
    for (const char name : names)
      endpoints.push_back({{name}, {"127.0.0.1", static_cast<uint16_t>(name)}});
    fleet.set_workers(endpoints);
  }
  Assignment open(const Conversation& conversation, std::span<const WorkerId> tried = {}) {
    if (tried.empty()) fleet.earn_retries();
    return fleet.assign({conversation, tried}, now).value();
  }
  void close(const Assignment& assignment, bool failed = false) {
    fleet.release(assignment, {.worker_failed = failed}, now);
  }
  static char name_of(const Assignment& assignment) { return assignment.target->name[0]; }

  Fleet fleet;
  Clock::time_point now = Clock::time_point() + 24h;
  std::mt19937 random{1};
};

class Balance : public FleetRig {
 protected:
  struct Loop {
    Key last = 0;
    Key session = 0;
    std::optional<Assignment> open;
    std::string workers;  // one letter for each turn
  };

  // In a random order, each ends its request and sends the next.
  void take_turns(int turns) {
    std::vector<size_t> order(loops.size());
    std::iota(order.begin(), order.end(), 0);
    for (int turn = 0; turn < turns; ++turn) {
      std::ranges::shuffle(order, random);
      if (in_lockstep) close_all();
      for (const size_t at : order) {
        Loop& loop = loops[at];
        if (loop.open) close(*loop.open);
        const Key earlier = std::exchange(loop.last, ++keys);
        loop.open = open({.session = loop.session, .whole = loop.last, .earlier = {earlier}});
        loop.workers += name_of(*loop.open);
        now += 10ms;
      }
    }
  }
  void close_all() {
    for (Loop& loop : loops) {
      if (loop.open) close(*std::exchange(loop.open, {}));
    }
  }
  std::vector<int> homes(std::string_view names) const {
    std::vector<int> counts;
    for (const char name : names) {
      counts.push_back(static_cast<int>(
          std::ranges::count_if(loops, [&](auto& loop) { return loop.workers.back() == name; })));
    }
    return counts;
  }
  std::vector<int> moves() const {
    std::vector<int> counts;
    for (Loop loop : loops)
      counts.push_back(
          static_cast<int>(std::ranges::unique(loop.workers).begin() - loop.workers.begin()) - 1);
    return counts;
  }
  int all_moves() const {
    const std::vector<int> each = moves();
    return std::reduce(each.begin(), each.end());
  }

  // How many of 400 unrelated requests with one key each worker gets, at this concurrency.
  std::map<char, int> share_a_key(size_t concurrency) {
    std::map<char, int> counts;
    std::deque<Assignment> running;
    for (int i = 0; i < 400; ++i) {
      running.push_back(open({.session = 1, .whole = ++keys}));
      ++counts[name_of(running.back())];
      if (running.size() < concurrency) continue;
      close(running.front());
      running.pop_front();
    }
    for (const Assignment& assignment : running) close(assignment);
    return counts;
  }

  std::vector<Loop> loops{32};
  Key keys = 1000;
  bool in_lockstep = false;
};

class Newcomers : public Balance, public testing::WithParamInterface<int> {
 protected:
  Newcomers() {
    random.seed(GetParam());
    in_lockstep = GetParam() % 2 == 1;
    // No session, one each, or one for all.
    for (size_t at = 0; at < loops.size(); ++at) {
      loops[at].session = std::array<Key, 3>{0, at + 1, 1}[GetParam() % 3];
    }
  }
};

TEST_P(Newcomers, TakeTheirShareAndNoConversationMovesTwice) {
  set_ready("a");
  take_turns(3);
  set_ready("abcd");
  take_turns(3);
  EXPECT_THAT(homes("abcd"), Each(AllOf(Ge(7), Le(9))));
  take_turns(20);
  EXPECT_THAT(moves(), Each(Le(1)));
  EXPECT_LE(all_moves(), 24);
}

TEST_P(Newcomers, ARollingRestartEndsEven) {
  set_ready("abcd");
  take_turns(2);
  for (const char* left : {"bcd", "acd", "abd", "abc"}) {
    set_ready(left);
    take_turns(2);
    const int before = all_moves();
    set_ready("abcd");
    take_turns(2);
    EXPECT_THAT(homes("abcd"), Each(AllOf(Ge(5), Le(10))));
    EXPECT_LE(all_moves() - before, 11);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Newcomers, testing::Range(0, 12));

TEST_F(Balance, AHotKeyTakesTheFewestWorkersThatBearIt) {
  set_ready("abcdefgh");
  EXPECT_THAT(share_a_key(1), testing::SizeIs(1));
  EXPECT_THAT(share_a_key(4), testing::SizeIs(1));
  EXPECT_THAT(share_a_key(8), testing::SizeIs(2));
  EXPECT_THAT(share_a_key(1), testing::SizeIs(1));
}

TEST_F(Balance, AKeyThatEverybodySharesIsEvenlySpread) {
  set_ready("abcd");
  for (const size_t concurrency : {160, 32, 16}) {
    EXPECT_THAT(share_a_key(concurrency), Each(testing::Pair(testing::_, Le(125)))) << concurrency;
  }
}

TEST_F(Balance, ConversationsThatBeganOnACoolKeySpreadWhenItIsHot) {
  set_ready("abcd");
  // One at a time, they follow their session to one worker.
  for (Loop& loop : loops) close(open({.session = loop.session = 1, .whole = loop.last = ++keys}));
  take_turns(5);
  EXPECT_THAT(homes("abcd"), Each(Le(10)));
  EXPECT_THAT(moves(), Each(Le(1)));
}

TEST_F(Balance, PeopleWhoPauseKeepTheirWorkersUnderASharedKey) {
  set_ready("abcd");
  loops.resize(96);
  // Each has a request open half of the time.
  int turns = 0;
  for (int step = 0; step < 6000; ++step) {
    Loop& loop = loops[random() % loops.size()];
    if (loop.open) {
      close(*std::exchange(loop.open, {}));
      continue;
    }
    const Key earlier = std::exchange(loop.last, ++keys);
    loop.open = open({.session = 1, .whole = loop.last, .earlier = {earlier}});
    loop.workers += name_of(*loop.open);
    ++turns;
  }
  EXPECT_LE(all_moves(), turns / 50);
}

TEST_F(Balance, AnIdleReplicaForgetsItsCountsWhenAWorkerComes) {
  set_ready("a");
  take_turns(1);
  set_ready("ab");
  EXPECT_THAT(fleet.take_update(now).loads, Each(testing::Field(&Load::recent_conversations, 0)));
}

class Ejecting : public FleetRig {
 protected:
  Ejecting() { set_ready("abcd"); }

  // As a Relay would. Returns the workers that it reached; the last served it, unless it is sick.
  std::string send(const Conversation& conversation = {}) {
    now += 10ms;
    const Assignment first = open(conversation);
    std::string reached{name_of(first)};
    const std::array tried{first.target->id};
    if (!is_sick(first)) fleet.note_success(first.target->id, {}, now);
    const bool retries = is_sick(first) && fleet.grant_retry({conversation, tried}, now);
    close(first, is_sick(first));
    if (!retries) return reached;
    const PendingFailure failure{first.target->id, Fault::kServerError, now};
    fleet.add_pending_failure(failure);
    const Assignment second = open(conversation, tried);
    is_sick(second) ? fleet.dismiss_failure(failure)
                    : fleet.note_success(second.target->id, failure, now);
    close(second, is_sick(second));
    return reached + name_of(second);
  }
  bool is_sick(const Assignment& assignment) const { return sick.contains(name_of(assignment)); }
  std::string ejected() const {
    std::string names;
    for (const WorkerReport& worker : fleet.report(now).workers) {
      if (worker.ejected_for) names += worker.name;
    }
    return names;
  }

  std::set<char> sick{'a'};
};

TEST_F(Ejecting, TheTimeDoublesUpToAMinute) {
  while (ejected().empty()) send();
  std::vector<int64_t> gaps;
  for (auto since = now; gaps.size() < 7;) {
    if (send()[0] == 'a') gaps.push_back((now - std::exchange(since, now)) / 1s);
  }
  EXPECT_THAT(gaps, testing::ElementsAre(2, 4, 8, 16, 32, 64, 64));
}

TEST_F(Ejecting, AWorkerComesBackByDegrees) {
  while (ejected().empty()) send();
  for (int i = 0; i < 10; ++i) send();
  now += 2s;
  std::vector<int64_t> shares;
  for (int wave = 0; wave < 6; ++wave) {
    std::vector<Assignment> running;
    while (running.size() < 120) running.push_back(open({}));
    shares.push_back(std::ranges::count(running, 'a', name_of));
    for (const Assignment& assignment : running) {
      fleet.note_success(assignment.target->id, {}, now);
      close(assignment);
    }
  }
  EXPECT_THAT(shares, testing::ElementsAre(1, 2, 4, 8, 16, 30));
  EXPECT_EQ(ejected(), "");
}

TEST_F(Ejecting, LightTrafficNeverRunsOutOfRetries) {
  for (int i = 0; i < 500; ++i) {
    now += 1h;
    ASSERT_NE(send().back(), 'a') << i;
  }
}

TEST_F(Ejecting, TwoSickWorkersDoNotCoverForEachOther) {
  sick = {'a', 'b'};
  int failed = 0;
  for (int i = 0; i < 200; ++i) failed += sick.contains(send().back());
  EXPECT_LE(failed, 1);
  EXPECT_EQ(ejected(), "ab");
}

TEST_F(Ejecting, TheLastWorkerStays) {
  sick = {'a', 'b', 'c'};
  for (int i = 0; i < 100; ++i) send();
  ASSERT_EQ(ejected(), "abc");
  fleet.merge({{worker_id("d"), {Fault::kReset, 1, 1min}}}, now);
  EXPECT_EQ(ejected(), "abc");

  sick = {'d'};
  EXPECT_THAT(send(), testing::MatchesRegex("d[abc]"));
}

TEST_F(Ejecting, AWorkerThatRestartsIsForgiven) {
  while (ejected().empty()) send();
  set_ready("bcd");
  set_ready("abcd");
  EXPECT_EQ(ejected(), "");
}

TEST_F(Ejecting, SlowRetriesDoNotSpendTheBudgetOnOneWorker) {
  for (Key session = 1; session <= 400; ++session) close(open({.session = session}));
  // No retry ends, so no failure is settled.
  for (Key session = 1; session <= 400; ++session) {
    now += 10ms;
    const Conversation conversation{.session = session};
    const Assignment first = open(conversation);
    if (!is_sick(first)) continue;
    const std::array tried{first.target->id};
    ASSERT_TRUE(fleet.grant_retry({conversation, tried}, now));
    fleet.add_pending_failure({first.target->id, Fault::kServerError, now});
    close(first);
    open(conversation, tried);
  }
  EXPECT_LE(fleet.report(now).retries.granted, 20);
}

TEST_F(Ejecting, RequestsThatFailSlowlyMoveNobody) {
  const char home = name_of(open({.session = 1}));
  for (int i = 0; i < 20; ++i)
    fleet.add_pending_failure({worker_id({&home, 1}), Fault::kServerError, now, false});
  now += 2s;
  // They count as load, so the others are given as much.
  for (int i = 0; i < 60; ++i) open({});
  EXPECT_EQ(name_of(open({.session = 1})), home);
}

TEST(RetryBudget, ABurstOfRequestsKeepsWhatItEarns) {
  const auto retries_after = [](int requests, bool all_open) {
    RetryBudget budget;
    for (int i = 1; i <= requests; ++i) budget.earn(all_open ? i : 1);
    int retries = 0;
    while (budget.spend()) ++retries;
    return retries;
  };
  EXPECT_EQ(retries_after(1000, false), 32);
  EXPECT_EQ(retries_after(200, true), 32 + 40);
}

}  // namespace
}  // namespace relayout::gateway
