// What a pass costs at the start and at the end of one sweep of 204 measurements. It runs the real
// observe() and plan() on the tests' pretend cluster, and fails past 1.25 times.
#include <chrono>

#include "controller/observe.h"
#include "planner/plan.h"
#include "planner/record.h"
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

// The least milliseconds of several turns: of a whole pass, and of three of its parts.
struct Cost {
  double pass = 1e9;
  double observing = 1e9;
  double reading = 1e9;
  double writing = 1e9;
};

auto timed(double& least, const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  auto result = work();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  least = std::min(least, took.count());
  return result;
}

void time_once(const Cached& cache, Time now, Cost& cost) {
  const planner::Plan plan = timed(
      cost.pass, [&] { return planner::plan(observe(cache), {}, {.image = "relayout"}, now); });
  EXPECT_TRUE(!plan.question && !plan.record && plan.actions.empty());
  const cluster::Observed seen = timed(cost.observing, [&] { return observe(cache); });
  const Json& stored = *seen.find("ConfigMap", planner::record_name(seen.layout_name()))->body;
  const planner::Record record = timed(cost.reading, [&] { return planner::read_record(stored); });
  timed(cost.writing, [&] { return planner::write_record(record); });
}

TEST(PassCost, IsTheSameWith2StoredResultsAndWith200) {
  World world{large_sweep()};
  const Cached early = cache_with(world, 2);
  const Time early_time = world.api->now;
  const Cached late = cache_with(world, 200);
  Cost few;
  Cost many;
  for (int turn = 0; turn < 100; ++turn) {
    time_once(early, early_time, few);
    time_once(late, world.api->now, many);
  }
  for (const auto& [results, cost] : {std::pair(2, few), {200, many}}) {
    fmt::print(
        "{} results: {:.2f} ms; observing {:.2f}, reading the record {:.2f}, writing it {:.2f}\n",
        results, cost.pass, cost.observing, cost.reading, cost.writing);
  }
  EXPECT_LE(many.pass / few.pass, 1.25);
}

}  // namespace
}  // namespace relayout::controller
