#include "fleet/first_cause.h"

#include <gmock/gmock.h>

#include "tests/api/layouts.h"

namespace relayout::fleet {
namespace {

using ::testing::StartsWith;

class FirstCause : public ::testing::Test {
 protected:
  static constexpr char kLostPeer[] = "RuntimeError: Connection closed by peer [10.0.0.2]:4";

  FirstCause() {
    for (int index = 0; index < 3; ++index) {
      Pod& pod = pods.emplace_back(Pod{{.name = fmt::format("pod{}", index)}});
      pod.node = fmt::format("node{}", index);
      pod.pod_index = index;
      pod.group_size = 3;
    }
  }

  void exit(int index, int second, int code, const std::string& log, const char* why = "Error") {
    pods[index].exit = cluster::PodProblem{why, log, Time{std::chrono::seconds{second}}};
    pods[index].exit_code = code;
  }

  // One that is not certain starts with "?".
  std::string cause(int second = 0) {
    const Time now{std::chrono::seconds{second}};
    cluster::Lookups lookups{answers};
    cluster::Alarm alarm{now};
    Replica replica;
    for (const Pod& pod : pods) replica.pods.push_back(&pod);
    const auto found =
        first_cause({layout, seen, lookups, alarm, {}, now}, replica, {"pod0", "pod1", "pod2"});
    return !found ? "" : (found->certain ? "" : "?") + found->failure.message;
  }

  const api::Resolved layout = api::testing::resolve_with("{}");
  const cluster::Observed seen{};
  const cluster::Answers answers{};
  std::vector<Pod> pods;
};

TEST_F(FirstCause, IsTheRankWithACauseOfItsOwnWhateverTheClocksSay) {
  EXPECT_EQ(cause(), "");
  exit(0, 1, 1, kLostPeer);
  exit(1, 2, 0, "");
  EXPECT_THAT(cause(), StartsWith("?pod0 lost touch with another rank"));
  exit(2, 9, 1, "torch.OutOfMemoryError: CUDA out of memory.");
  EXPECT_THAT(cause(), StartsWith("pod2 ran out of"));
}

TEST_F(FirstCause, IsTheEarlierOfTwoSuchRanks) {
  exit(0, 5, 1, "RuntimeError: the engine core died");
  exit(2, 4, 137, "");
  EXPECT_EQ(cause(), "pod2 exited with status 137.");
}

TEST_F(FirstCause, IsAFollowerWhoseRankDiedThoughItExitsWithZero) {
  exit(0, 5, 1, "RuntimeError: the engine core died");
  exit(1, 4, 0, "Worker proc VllmWorker-1 died unexpectedly (exit code: -9)\nShutting down.");
  EXPECT_THAT(cause(), StartsWith("pod1 exited with status 0: Worker proc VllmWorker-1 died"));
}

TEST_F(FirstCause, IsARankThatTheKernelKilledWhateverItsLogSays) {
  exit(0, 1, 1, kLostPeer);
  exit(1, 2, 137, kLostPeer, "OOMKilled");
  EXPECT_THAT(cause(), StartsWith("pod1 ran out of host memory"));
}

TEST_F(FirstCause, IsAnEvictionOrADeletionBeforeAnyExit) {
  exit(0, 1, 1, "RuntimeError: the engine core died");
  pods[1].terminating = true;
  pods[1].eviction = "PreemptionByScheduler";
  EXPECT_EQ(cause(), "pod1 was evicted (PreemptionByScheduler).");
  pods.erase(pods.begin() + 1);
  EXPECT_EQ(cause(), "pod1 was deleted.");
}

TEST_F(FirstCause, IsASilentNodeAfterAWhileOrOnceARankHasGivenUp) {
  pods[2].node_lost = true;
  EXPECT_EQ(cause(29), "");
  EXPECT_EQ(cause(30), "Node node2 was lost, and pod2 with it.");
  exit(0, 1, 1, kLostPeer);
  EXPECT_EQ(cause(1), "Node node2 was lost, and pod2 with it.");
}

TEST_F(FirstCause, MayBeAnotherContainer) {
  pods[1].other_exit = cluster::PodProblem{"rdma", "no such device"};
  EXPECT_EQ(cause(), "Container rdma of pod1 exited: no such device.");
}

}  // namespace
}  // namespace relayout::fleet
