// One broken layout never delays another. Here a delay would be a deadlock, so nothing is timed.
#include <latch>
#include <mutex>
#include <thread>

#include "kube/dispatcher.h"
#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

constexpr int kBrokenLayouts = 20;

// A World's API server. Its Pods, exporters and kubelets answer nothing until the test ends.
struct SilentCluster : TransportWithoutWatches, Investigator {
  explicit SilentCluster(std::shared_ptr<TestApi> server) : api(std::move(server)) {}

  void answer(const cluster::Question&, const cluster::Observed&, cluster::Answers&) override {
    hang();
  }

  kube::Response send(const kube::Request& request) override {
    if (request.path.find("/log?") != std::string::npos) hang();
    const std::scoped_lock lock(mutex);
    return api->send(request);
  }

  void hang() {
    all_hang.count_down();
    test_ends.wait();
    throw Killed{};
  }

  std::shared_ptr<TestApi> api;
  std::mutex mutex;
  std::latch all_hang{kBrokenLayouts};
  std::latch test_ends{1};
};

void expect_a_healthy_layout_to_start_beside_copies_of(World& broken) {
  const Cached stuck = broken.api->cache_of(broken.layout());
  const auto silent = std::make_shared<SilentCluster>(broken.api);
  kube::Client client{silent};
  World healthy;
  std::latch healthy_has_passed{1};

  kube::WorkQueue queue;
  kube::Dispatcher dispatcher{queue, 2};
  const auto step_aside = [&](const auto& call) { dispatcher.step_aside(call); };
  const auto handle = [&](const std::string& key) {
    if (key == "healthy") {
      healthy.tick();
      healthy_has_passed.count_down();
    } else {
      Reconciler reconciler(client, {.image = "relayout"}, silent);
      EXPECT_THROW(reconciler.reconcile(stuck, broken.api->now, step_aside), Killed);
    }
    queue.finish(key, std::nullopt);
  };
  const std::jthread passes([&](const std::stop_token& stop) { dispatcher.run(handle, stop); });

  for (int i = 0; i < kBrokenLayouts; ++i) queue.add(fmt::format("broken-{}", i));
  silent->all_hang.wait();
  queue.add("healthy");
  healthy_has_passed.wait();
  EXPECT_EQ(healthy.api->all("Pod", "worker").size(), 1);
  silent->test_ends.count_down();
}

TEST(Isolation, QuestionsThatHangHoldUpNoOtherLayout) {
  World broken{kSweepSpec};
  broken.gateway_problem = "it hangs";
  broken.run_until([&] { return broken.message("Benchmarked").ends_with("it hangs."); });
  expect_a_healthy_layout_to_start_beside_copies_of(broken);
}

TEST(Isolation, LogsThatHangHoldUpNoOtherLayout) {
  World broken{"engine: {image: oom}"};
  broken.run_until([&] { return !broken.api->logs.empty(); });
  expect_a_healthy_layout_to_start_beside_copies_of(broken);
}

}  // namespace
}  // namespace relayout::controller
