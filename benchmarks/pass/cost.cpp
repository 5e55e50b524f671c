// What a pass costs at the start and at the end of one sweep of 204 measurements. It runs the real
// observe() and plan() on the tests' pretend cluster, and fails past 1.25 times.
#include <chrono>

#include "controller/observe.h"
#include "planner/plan.h"
#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

std::string large_sweep() {
  std::string spec = "sweep:\n  passes: 3\n  vary: {maxRunningRequests: [1";
  for (int requests = 2; requests <= 16; ++requests) spec += fmt::format(", {}", requests);
  spec += "]}\n  suites:\n";
  for (int suite = 0; suite < 4; ++suite) {
    spec += fmt::format(
        "  - {{name: s{}, chat: {{users: [8], window: 1m, documents: [{{tokens: 1024}}]}}}}\n",
        suite);
  }
  return spec;
}

// The cache while a Job runs, with this many results stored.
Cached cache_with(World& world, size_t results) {
  world.jobs_finish = true;
  while (world.measured.size() < results) world.tick();
  world.jobs_finish = false;
  for (int tick = 0; tick < 20; ++tick) world.tick();
  return world.api->cache_of(world.layout());
}

double pass_ms(const Cached& cache, Time now) {
  const auto start = std::chrono::steady_clock::now();
  const planner::Plan plan = planner::plan(observe(cache), {}, {.image = "relayout"}, now);
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  EXPECT_TRUE(!plan.question && !plan.record && plan.actions.empty());
  return took.count();
}

TEST(PassCost, IsTheSameWith2StoredResultsAndWith200) {
  World world{large_sweep()};
  const Cached early = cache_with(world, 2);
  const Time early_time = world.api->now;
  const Cached late = cache_with(world, 200);
  double few = 1e9;
  double many = 1e9;
  for (int turn = 0; turn < 50; ++turn) {
    few = std::min(few, pass_ms(early, early_time));
    many = std::min(many, pass_ms(late, world.api->now));
  }
  fmt::print("2 results: {:.2f} ms; 200 results: {:.2f} ms; ratio {:.2f}\n", few, many, many / few);
  EXPECT_LE(many / few, 1.25);
}

}  // namespace
}  // namespace relayout::controller
