// Replicas of several Pods.
#include "workloads/group.h"
#include "kube/object.h"
#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

constexpr char kOneGroup[] = "{layout: {tensorParallel: 16}, gpus: {perNode: 8}}";

// One TP16 group on two nodes, with a third to spare.
struct GroupWorld : World {
  explicit GroupWorld(const std::string& spec = "{}") : World{kOneGroup} {
    edit(spec);
    nodes = {{"node1", 8}, {"node2", 8}, {"node3", 8}};
    budget = 16;
  }

  std::vector<Json*> pods() { return api->all("Pod", "worker"); }
  Json& leader() { return *pods().at(0); }
  Json& follower() { return *pods().at(1); }

  void evict(Json& pod, const std::string& reason = "EvictionByEvictionAPI") {
    pod.merge_patch(deletion_mark(api->now, pod["spec"]["terminationGracePeriodSeconds"]));
    pod["status"]["conditions"].push_back(
        {{"type", "DisruptionTarget"}, {"status", "True"}, {"reason", reason}});
  }

  // Returns what status says of it.
  std::string run_until_remade() {
    const std::set<std::string> before = worker_uids();
    run_until([&] {
      const bool all_new =
          std::ranges::none_of(worker_uids(), [&](auto& uid) { return before.contains(uid); });
      return all_new && condition("Ready") == "True/Serving";
    });
    run_until_rest();
    EXPECT_EQ(workers(), "1×TP16");
    EXPECT_THAT(pods(), SizeIs(2));
    return message("Available");
  }

  // Sweeps from 2×TP8 to the group, which wins.
  void sweep_to_group() {
    edit(kSweepSpec);
    edit(
        "{layout: {replicas: 2, tensorParallel: 8}, sweep: {candidates: [{name: tp16, layout: "
        "{tensorParallel: 16}}]}}");
    conduct["tp16"] = {2000};
  }
};

class Groups : public ::testing::Test, protected GroupWorld {};

TEST_F(Groups, ServeByTheirLeaderFromTwoNodes) {
  nodes["node1"] = 16;
  run_until_rest();
  EXPECT_EQ(condition("Ready"), "True/Serving");
  EXPECT_THAT(routed(), ElementsAre(kube::name(leader())));
  EXPECT_NE(leader()["spec"]["nodeName"], follower()["spec"]["nodeName"]);
  EXPECT_EQ(status()["serving"]["readyReplicas"], 1);
  EXPECT_EQ(api->find("PodDisruptionBudget", "chat-workers")->at("spec")["minAvailable"], 1);
  EXPECT_NE(api->find("Service", "chat-groups"), nullptr);

  edit("layout: {replicas: 2, tensorParallel: 8}");
  run_until_rest();
  EXPECT_EQ(workers(), "2×TP8");
  EXPECT_EQ(api->find("Service", "chat-groups"), nullptr);
}

TEST_F(Groups, ComeBackWholeAfterAnyPodsEndThoughTheOperatorIsKilledAtAnyWrite) {
  const std::pair<std::function<std::string(GroupWorld&)>, const char*> faults[] = {
      {[](GroupWorld& w) { return w.exit(w.follower(), 137), kube::name(w.follower()); },
       "{} exited with status 137."},
      {[](GroupWorld& w) { return w.exit(w.leader(), 137), kube::name(w.leader()); },
       "{} exited with status 137."},
      {[](GroupWorld& w) { return w.evict(w.follower()), kube::name(w.follower()); },
       "{} was evicted"},
      {[](GroupWorld& w) { return w.cut_power("node1"), kube::name(w.leader()); },
       "Node node1 was lost, and {} with it."},
      {[](GroupWorld& w) { return w.cut_power("node2"), kube::name(w.follower()); },
       "Node node2 was lost, and {} with it."}};
  for (const auto& [fault, cause] : faults) {
    int struck = 0;
    for (int write = 1; struck == write - 1 && !HasFailure(); ++write) {
      SCOPED_TRACE(fmt::format("{} after write {}", cause, write));
      GroupWorld world;
      world.run_until_rest();
      world.api->after_write = [&, fatal = world.api->writes + write](int number) {
        if (number != fatal) return;
        struck = write;
        throw Killed{};
      };
      const std::string pod = fault(world);
      EXPECT_THAT(world.run_until_remade(), HasSubstr(fmt::format(fmt::runtime(cause), pod)));
    }
    EXPECT_GT(struck, 5);
  }
}

TEST_F(Groups, NameTheRankThatDiedFirstThoughItsKubeletReportsItLast) {
  run_until_rest();
  exit(leader(), 1, "RuntimeError: Connection closed by peer [10.0.0.2]:4");
  tick();
  exit(follower(), 1, "RuntimeError: CUDA error: uncorrectable ECC error encountered");
  EXPECT_THAT(run_until_remade(), HasSubstr("uncorrectable ECC error"));
}

TEST_F(Groups, BlameALostNodeThoughARankGivesUpBeforeKubernetesNotices) {
  run_until_rest();
  cut_power("node2");
  exit(leader(), 1, "RuntimeError: Connection reset by peer");
  EXPECT_THAT(run_until_remade(), HasSubstr("Node node2 was lost"));
}

TEST_F(Groups, GetNoRequestsWhileAFollowersNodeIsSilentAndOutliveAShortSilence) {
  run_until_rest();
  const auto before = worker_uids();
  cut_power("node2");
  run_until([&] { return routed().empty(); });
  follower()["status"]["conditions"][0]["status"] = "True";
  run_until_rest();
  EXPECT_THAT(routed(), SizeIs(1));
  EXPECT_EQ(worker_uids(), before);
}

TEST_F(Groups, LeaveALostNodeOnWhichTheirLeaderWasStillLoading) {
  run_until([&] { return !pods().empty(); });
  tick();
  cut_power("node1");
  run_until([&] { return !unusable_nodes.empty(); });
  evict(leader(), "DeletionByTaintManager");
  const Time evicted = api->now;
  const std::string holder = kube::uid(follower());
  run_until([&] { return !worker_uids().contains(holder); });
  EXPECT_LT(api->now - evicted, std::chrono::seconds{30});
  run_until_rest();
  EXPECT_THAT(message("Available"), HasSubstr("Node node1 was lost"));
}

TEST_F(Groups, GetNoRequestsWhileItIsInDoubtWhyAFollowerEnded) {
  run_until_rest();
  exit(follower(), 0);
  tick();
  EXPECT_FALSE(kube::is_deleting(leader()));
  EXPECT_EQ(kube::label(leader(), api::kServingLabel), "");
}

TEST_F(Groups, ThatLoadGiveEvictionsNoMoreRoom) {
  nodes["node4"] = 8;
  budget = 32;
  edit("gpus: {budget: 32}");
  run_until_rest();
  edit("engine: {image: hang}");
  run_until([&] { return pods().size() == 4; });
  tick();
  // The old group's two Pods and the new follower are ready, and one of them may go.
  EXPECT_EQ(api->find("PodDisruptionBudget", "chat-workers")->at("spec")["minAvailable"], 2);
}

TEST_F(Groups, ThatGaveUpBesideAnOldWorkerTryAgainOnItsNode) {
  nodes["node4"] = 8;
  budget = 40;
  edit("{layout: {tensorParallel: 8}, gpus: {budget: 40}}");
  run_until_rest();
  models_load = false;
  edit("layout: {replicas: 2, tensorParallel: 16}");
  run_until([&] { return message("Available").find("gave up") != std::string::npos; });
  models_load = true;
  run_until_rest();
  EXPECT_EQ(workers(), "2×TP16");
}

TEST_F(Groups, FinishTheirStreamsBeforeAFollowerIsStopped) {
  run_until_rest();
  streams_open = true;
  edit("layout: {contextLength: 4096}");
  run_until([&] { return kube::is_deleting(leader()); });
  for (int second = 0; second < 60; ++second) tick();
  EXPECT_FALSE(kube::is_deleting(follower()));
  streams_open = false;
  EXPECT_THAT(run_until_remade(), Not(HasSubstr("Group")));
}

TEST_F(Groups, PauseLongerAfterEachCrashAndStall) {
  run_until_rest();
  std::vector<Time> starts;
  for (int crashes = 0; crashes < 6; ++crashes) {
    const std::string uid = kube::uid(follower());
    exit(follower(), 139);
    run_until([&] { return pods().size() == 2 && kube::uid(follower()) != uid; });
    starts.push_back(api->now);
  }
  EXPECT_GT(starts[5] - starts[4], 4 * (starts[1] - starts[0]));
  EXPECT_EQ(condition("Stalled"), "True/WorkerFailed");
  run_until_rest();
  EXPECT_EQ(condition("Stalled"), "False/NotStalled");
}

TEST_F(Groups, ThatCannotBePlacedWholeFreeTheirGpusAndSayWhy) {
  nodes = {{"node1", 8}};
  run_until([&] { return condition("Stalled") == "True/Unschedulable" && pods().empty(); });
  EXPECT_THAT(message("Stalled"), HasSubstr("Insufficient nvidia.com/gpu"));
  EXPECT_THAT(message("Stalled"), HasSubstr("Only 1 of its group's 2 Pods had a node"));
  nodes["node2"] = 8;
  run_until_rest();
  EXPECT_EQ(condition("Ready"), "True/Serving");
}

TEST_F(Groups, ThatEachHoldOneOfTwoNodesDoNotDeadlock) {
  World rival{kOneGroup, api, "rival"};
  rival.budget = budget = 32;
  rival.nodes = nodes = {};
  const auto run_both_until = [&](const std::function<bool()>& done) {
    run_until([&] { return rival.tick(), done(); });
  };
  run_both_until([&] { return pods().size() == 4; });
  bind(*pods()[0], "node1");
  bind(*pods()[2], "node2");
  rival.nodes = nodes = {{"node1", 8}, {"node2", 8}};
  run_both_until([&] {
    const std::set<std::string> states{condition("Ready"), rival.condition("Ready")};
    return states == std::set<std::string>{"True/Serving", "False/Unschedulable"};
  });
}

TEST_F(Groups, ReplaceOneNodeWorkersWhileOthersServe) {
  nodes = {{"node1", 8}, {"node2", 8}};
  edit("{layout: {replicas: 4, tensorParallel: 4}, gpus: {perNode: 4}}");
  run_until_rest();
  ticks_without_service = 0;
  for (const auto& [replicas, width] : {std::pair{2, 8}, {4, 4}}) {
    edit(fmt::format("layout: {{replicas: {}, tensorParallel: {}}}", replicas, width));
    run_until_rest();
    EXPECT_EQ(workers(), fmt::format("{}×TP{}", replicas, width));
  }
  EXPECT_EQ(ticks_without_service, 0);
}

TEST_F(Groups, StartAgainWithoutAFlagThatTheirEngineLacks) {
  edit("engine: {type: vLLM, image: old}");
  run_until([&] {
    EXPECT_THAT(condition("Stalled"), Not(HasSubstr("True")));
    return condition("Ready") == "True/Serving";
  });
  EXPECT_EQ(kube::annotation(follower(), cluster::kOmittedFlagsAnnotation), "--shutdown-timeout");
}

TEST_F(Groups, ClaimEachPodsOwnNamedGpusAndStayWhenMoreAreNamed) {
  edit("{layout: {tensorParallel: 4}, gpus: {perNode: 2, claim: {uuids: [a, b, c, d]}}}");
  run_until_rest();
  const auto first = worker_uids();
  edit("{layout: {replicas: 2}, gpus: {claim: {uuids: [a, b, c, d, e, f, g, h]}}}");
  run_until_rest();
  EXPECT_THAT(worker_uids(), ::testing::IsSupersetOf(first));
  std::set<std::string> claimed;
  for (const Json* pod : pods()) {
    const Json& claim = *api->find("ResourceClaim", kube::name(*pod));
    const std::string rule =
        claim["spec"]["devices"]["requests"][0]["exactly"]["selectors"][0]["cel"]["expression"];
    claimed.insert(rule.substr(rule.rfind('[')));
  }
  EXPECT_THAT(claimed, ElementsAre(R"(["a","b"])", R"(["c","d"])", R"(["e","f"])", R"(["g","h"])"));
}

TEST_F(Groups, HaveACacheFilledOnEachNodeThatTheyCanUse) {
  nodes = {{"node1", 16}, {"node2", 8}, {"node3", 8}};
  budget = 32;
  edit("{layout: {replicas: 2}, model: {source: hf://org/m, cache: {hostPath: /cache}}}");
  std::set<std::string> jobs;
  run_until([&] {
    for (const Json* job : api->all("Job", "prefetch")) jobs.insert(kube::name(*job));
    return !pods().empty();
  });
  EXPECT_THAT(jobs, SizeIs(3));
}

TEST_F(Groups, LeaveAloneAStrangerWithAFollowersName) {
  run_until_rest();
  Json stranger = follower();
  stranger["metadata"] = {{"name", kube::name(stranger)}, {"namespace", api->namespace_name}};
  api->erase(follower());
  const Json before = api->add(stranger);
  run_until([&] { return condition("Stalled").starts_with("True/"); });
  EXPECT_THAT(message("Stalled"), HasSubstr("is not this layout's"));
  run_until([&] { return pods().empty(); });
  tick();
  EXPECT_THAT(message("Stalled"), HasSubstr("is not this layout's"));
  EXPECT_EQ(*api->find("Pod", kube::name(before)), before);
}

TEST_F(Groups, AreLetGoByKueueOnceTheyHaveStopped) {
  run_until_rest();
  follower()["metadata"]["finalizers"] = Json::array({"other", workloads::kKueueFinalizer});
  follower().merge_patch(deletion_mark(api->now, 0));
  cut_power("node2");  // so that the World does not remove it
  tick();
  EXPECT_EQ(pods().back()->at("metadata")["finalizers"], Json::array({"other"}));
}

TEST_F(Groups, AreMeasuredWithEveryPodsGpus) {
  sweep_to_group();
  run_until([&] { return is_measuring("tp16"); });
  const Json& stored = *api->find("ConfigMap", kube::name(*api->all("Job", "bench").at(0)));
  const auto request = results::parse_bench_request(
      Json::parse(dig_string(stored, {"data", results::kBenchRequestKey})));
  ASSERT_THAT(request.workers, SizeIs(2));
  EXPECT_NE(request.workers[0].url, "");
  EXPECT_EQ(request.workers[1].url, "");
  EXPECT_EQ(request.workers[1].gpus, 8);
  EXPECT_THAT(request.provenance.nodes, ElementsAre("node1", "node2"));
}

TEST_F(Groups, ThatLoseASweepGiveWayToTheBaseline) {
  sweep_to_group();
  conduct["tp16"] = {500};
  run_until_rest();
  EXPECT_EQ(condition("Promoted"), "False/BaselineRetained");
  EXPECT_EQ(workers(), "2×TP8");
}

TEST_F(Groups, AreTriedThoughTheBaselineHasOnlyOneNode) {
  sweep_to_group();
  nodes["node1"] = 16;
  run_until_rest();
  EXPECT_THAT(measured, ElementsAre("baseline/chat", "tp16/chat"));
  EXPECT_EQ(condition("Benchmarked"), "True/Completed");
}

TEST_F(Groups, FailAsACandidateForWhatAFollowerDiedOf) {
  sweep_to_group();
  edit("sweep: {candidates: [{name: tp16, layout: {tensorParallel: 16}, engine: {image: oom}}]}");
  run_until_rest();
  EXPECT_EQ(candidate("tp16")["reason"], "OutOfMemory");
  EXPECT_THAT(dig_string(candidate("tp16"), {"message"}), HasSubstr("-0-1 ran out of"));
  EXPECT_EQ(workers(), "2×TP8");
}

TEST_F(Groups, FailAsACandidateByACrashWhileTheyAreMeasured) {
  sweep_to_group();
  run_until([&] { return is_measuring("tp16"); });
  exit(follower(), 1, "RuntimeError: CUDA error: an illegal memory access was encountered");
  run_until_rest();
  EXPECT_EQ(candidate("tp16")["reason"], "GpuError");
  EXPECT_EQ(workers(), "2×TP8");
}

TEST_F(Groups, AreMeasuredAgainAfterAnEviction) {
  sweep_to_group();
  run_until([&] { return is_measuring("tp16"); });
  evict(follower());
  run_until([&] { return candidate("tp16")["reason"] == "MeasurementRepeated"; });
  run_until_rest();
  EXPECT_EQ(condition("Promoted"), "True/CandidatePromoted");
}

TEST_F(Groups, ThatLoseANodeWhileTheyAreMeasuredAreNotBlamed) {
  sweep_to_group();
  run_until([&] { return is_measuring("tp16"); });
  jobs_finish = false;
  cut_power("node2");
  run_until([&] { return condition("Benchmarked") == "False/Pending"; });
  jobs_finish = true;
  run_until_rest();
  EXPECT_EQ(condition("Promoted"), "True/CandidatePromoted");
  EXPECT_EQ(status()["sweep"]["nodes"], Json::array({"node1", "node3"}));
}

}  // namespace
}  // namespace relayout::controller
