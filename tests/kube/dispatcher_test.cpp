#include "kube/dispatcher.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

#include "base/error.h"

namespace relayout::kube {
namespace {

TEST(Dispatcher, KeepsToItsLimitAlsoAfterAWaitHasThrown) {
  constexpr int kKeys = 200;
  WorkQueue queue;
  Dispatcher dispatcher(queue, 1);
  std::atomic<int> at_work = 0;
  std::latch thrown{1};
  std::latch handled{kKeys};
  const auto handle = [&](const std::string& key) {
    if (key == "throws") {
      EXPECT_THROW(dispatcher.step_aside([] { throw Error("no answer"); }), Error);
      thrown.count_down();
    } else {
      EXPECT_EQ(++at_work, 1);
      for (int i = 0; i < 3; ++i) std::this_thread::yield();
      --at_work;
      handled.count_down();
    }
    queue.finish(key, std::nullopt);
  };
  const std::jthread passes([&](const std::stop_token& stop) { dispatcher.run(handle, stop); });
  queue.add("throws");
  thrown.wait();
  for (int key = 0; key < kKeys; ++key) queue.add(std::to_string(key));
  handled.wait();
}

TEST(Dispatcher, StopsOnlyOnceItsHandlersHaveReturned) {
  WorkQueue queue;
  queue.add("last");
  std::stop_source stop;
  std::atomic<bool> returned = false;
  Dispatcher(queue, 2).run(
      [&](const std::string& key) {
        stop.request_stop();
        for (int i = 0; i < 50; ++i) std::this_thread::yield();
        queue.finish(key, std::nullopt);
        returned = true;
      },
      stop.get_token());
  EXPECT_TRUE(returned);
}

}  // namespace
}  // namespace relayout::kube
