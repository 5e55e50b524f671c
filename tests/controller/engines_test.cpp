// Engines of other ages, and the containers and Jobs around them.
#include "base/yaml.h"
#include "kube/object.h"
#include "planner/record.h"
#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

Json& first_worker(World& world) { return *world.api->all("Pod", "worker").at(0); }

TEST(OldEngine, StartsAgainWithoutTheDefaultThatItRejects) {
  World world{kSweepSpec};
  world.edit("engine: {type: vLLM, image: old}");
  world.run_until([&] {
    EXPECT_THAT(world.condition("Stalled"), Not(HasSubstr("True")));
    return world.condition("Benchmarked") == "True/Completed";
  });
  EXPECT_EQ(world.workers(), "4×TP2");
  EXPECT_EQ(kube::annotation(first_worker(world), cluster::kOmittedFlagsAnnotation),
            "--shutdown-timeout");

  world.edit("engine: {image: new}");
  world.run_until_rest();
  EXPECT_THAT(first_worker(world)["spec"]["containers"][0]["args"], Contains("--shutdown-timeout"));
}

TEST(OldEngine, FailsOnAFlagThatTheUserWrote) {
  World world{"engine: {type: vLLM, image: old, args: [--shutdown-timeout=9]}"};
  world.run_until([&] { return world.condition("Stalled") == "True/WorkerFailed"; });
  EXPECT_THAT(world.message("Stalled"), HasSubstr("unrecognized arguments: --shutdown-timeout"));
}

TEST(Provenance, IsThatOfThePodThatRuns) {
  World world;
  world.run_until_rest();
  Json& container = first_worker(world)["spec"]["containers"][0];
  container["image"] = "mirror/engine";
  container["args"] = Json::array({"--revision", "older"});
  world.edit(kSweepSpec);
  world.run_until([&] { return world.is_measuring("baseline"); });
  const Json& config_map = *world.api->all("ConfigMap", "bench").at(0);
  const results::Provenance provenance =
      results::parse_bench_request(
          Json::parse(dig_string(config_map, {"data", results::kBenchRequestKey})))
          .provenance;
  EXPECT_EQ(provenance.image, "mirror/engine");
  EXPECT_EQ(provenance.model_revision, "older");
  EXPECT_THAT(provenance.command_line, Not(Contains("--enable-metrics")));
}

TEST(BenchRequest, CountsTheSlotsOfEveryRank) {
  World world{R"(
layout: {tensorParallel: 2, dataParallel: 4, maxRunningRequests: 16}
sweep: {suites: [{name: chat, chat: {users: [8], window: 1m, documents: [{tokens: 1024}]}}]})"};
  world.run_until([&] { return world.is_measuring("baseline"); });
  const Json& config_map = *world.api->all("ConfigMap", "bench").at(0);
  const results::BenchRequest request = results::parse_bench_request(
      Json::parse(dig_string(config_map, {"data", results::kBenchRequestKey})));
  EXPECT_EQ(request.workers.at(0).slots, 64);
}

TEST(StoredSpec, StaysInForceThoughAnEditLikeItWouldBeRefused) {
  World world{kSweepSpec};
  world.edit("engine: {type: vLLM}");
  world.run_until_rest();
  world.edit("layout: {speculative: {method: MTP}}");
  world.run_until_rest();
  EXPECT_EQ(world.condition("Stalled"), "True/InvalidSpec");

  Json& stored = *world.api->find("ConfigMap", "chat-record");
  planner::Record record = planner::read_record(stored);
  record.spec = api::resolve(world.layout()).raw_spec;
  stored["data"] = planner::record_data(planner::write_record(record));
  world.run_until_rest();
  EXPECT_THAT(world.condition("Ready"), HasSubstr("True/"));
}

Json sidecar(int restarts, const char* state) {
  return parse_yaml(fmt::format("{{name: logs, restartCount: {}, state: {},"
                                " lastState: {{terminated: {{exitCode: 1, message: no disk}}}}}}",
                                restarts, state),
                    "the status");
}

TEST(Sidecar, MayRestartWhileItsWorkerIsMeasured) {
  World world{kSweepSpec};
  world.run_until([&] { return world.is_measuring("tp2"); });
  first_worker(world)["status"]["containerStatuses"].push_back(sidecar(1, "{running: {}}"));
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "4×TP2");
}

TEST(Sidecar, IsNamedIfItKeepsItsWorkerFromStarting) {
  World world{"engine: {image: hang}"};
  for (int ticks = 0; ticks < 3; ++ticks) world.tick();
  first_worker(world)["status"]["containerStatuses"].push_back(
      sidecar(2, "{waiting: {reason: CrashLoopBackOff}}"));
  world.tick();
  EXPECT_THAT(world.message("Stalled"), ::testing::ContainsRegex("Container logs of .*: no disk"));
}

Json first_prefetch(const std::map<std::string, int>& nodes) {
  World world{"model: {source: hf://a/b, cache: {claimName: cache}}"};
  world.nodes = nodes;
  world.tick();
  return dig(*world.api->all("Job", "prefetch").at(0), {"spec", "template", "spec"});
}

TEST(FirstPrefetch, RunsOnANodeWithGpusAndTakesNone) {
  const Json spec = first_prefetch({{"gpu-node", 8}});
  EXPECT_THAT(dump(spec.at("affinity")), HasSubstr("gpu-node"));
  EXPECT_FALSE(spec["containers"][0]["resources"].contains("limits"));
}

TEST(FirstPrefetch, AsksForGpusWhereNoNodeHasAnyYet) {
  EXPECT_EQ(first_prefetch({})["containers"][0]["resources"]["limits"]["nvidia.com/gpu"], "8");
}

}  // namespace
}  // namespace relayout::controller
