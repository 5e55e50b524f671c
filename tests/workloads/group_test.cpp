#include "workloads/group.h"

#include "tests/workloads/support.h"
#include "workloads/worker.h"

namespace relayout::workloads {
namespace {

api::Resolved wide_layout(std::string_view patch) {
  Json spec = yaml("{layout: {replicas: 2}, gpus: {perNode: 2}}");
  spec.merge_patch(yaml(patch));
  return layout_on("vLLM", dump(spec));
}

Json member(int pod_index, std::string_view patch = "{}", int start = 0) {
  return worker_pod(test_site(), wide_layout(patch).baseline().workers,
                    {.index = 1, .pod_index = pod_index, .start = start});
}

TEST(Group, MatchesTheGoldenFileForTheExample) {
  const api::Resolved layout = api::resolve(yaml(read_file("manifests/wide-replicas.yaml")));
  std::string text = to_yaml(groups_service(test_site()));
  for (const int pod_index : {0, 1}) {
    text += "---\n" + to_yaml(worker_pod(test_site(), layout.find_variant("tp16")->workers,
                                         {.pod_index = pod_index}));
  }
  expect_golden("tests/workloads/golden/wide-replicas.yaml", text);
}

TEST(Group, TellsEveryContainerWhereItsLeaderIs) {
  constexpr char kInit[] = "podTemplate: {spec: {initContainers: [{name: a, image: b}]}}";
  const Json leader = member(0, kInit);
  const Json follower = member(1, kInit);
  const std::string name = leader["metadata"]["name"];
  EXPECT_EQ(leader["spec"]["hostname"], name);
  EXPECT_EQ(leader["spec"]["subdomain"], groups_service(test_site())["metadata"]["name"]);
  const Json& env = follower["spec"]["initContainers"][0]["env"];
  EXPECT_EQ(entry_named(env, "LWS_LEADER_ADDRESS")["value"], name + ".chat-groups.prod");
  EXPECT_EQ(entry_named(env, "LWS_GROUP_SIZE")["value"], "2");
  EXPECT_EQ(entry_named(env, "LWS_WORKER_INDEX")["value"], "1");
  EXPECT_TRUE(has_worker_name(test_site(), leader));
  EXPECT_TRUE(has_worker_name(test_site(), follower));
}

TEST(Group, RoutesToAndProbesOnlyItsLeader) {
  constexpr char kProbe[] =
      "podTemplate: {spec: {containers: [{name: engine, livenessProbe: {periodSeconds: 5}}]}}";
  for (const char* mark : {"relayout.dev/serving", "Probe", "containerPort"}) {
    EXPECT_THAT(dump(member(0, kProbe)), HasSubstr(mark));
    EXPECT_THAT(dump(member(1, kProbe)), testing::Not(HasSubstr(mark)));
  }
}

TEST(Group, FindsItsLeaderFromTheHostsNetwork) {
  EXPECT_EQ(member(1, "podTemplate: {spec: {hostNetwork: true}}")["spec"]["dnsPolicy"],
            "ClusterFirstWithHostNet");
}

TEST(Group, IsANewGangToKueueAtEachStart) {
  constexpr char kQueued[] = "podTemplate: {metadata: {labels: {kueue.x-k8s.io/queue-name: q}}}";
  const auto gang = [&](int pod_index, int start) {
    return member(pod_index, kQueued, start)["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"];
  };
  EXPECT_EQ(gang(0, 0), gang(1, 0));
  EXPECT_NE(gang(0, 0), gang(0, 1));
  EXPECT_EQ(member(1, kQueued)["metadata"]["annotations"],
            yaml(R"({kueue.x-k8s.io/pod-group-total-count: "2",
                     kueue.x-k8s.io/pod-group-serving: "true"})"));
  EXPECT_THAT(dump(member(1)), testing::Not(HasSubstr("kueue")));
}

TEST(Group, RefusesATemplateThatWouldBreakIt) {
  const std::pair<const char*, const char*> cases[] = {
      {"podTemplate: {spec: {nodeName: a}}", "needs several nodes"},
      {"podTemplate: {spec: {subdomain: a}}", "spec.podTemplate.spec.subdomain"},
      {"podTemplate: {metadata: {labels: {relayout.dev/group: a}}}", "relayout sets"},
      {"engine: {env: [{name: LWS_WORKER_INDEX, value: '0'}]}", "spec.engine.env[0]"}};
  for (const auto& [patch, complaint] : cases) {
    const api::Resolved layout = wide_layout(patch);
    EXPECT_THAT(complaint_of([&] { check(layout); }), HasSubstr(complaint)) << patch;
  }
}

}  // namespace
}  // namespace relayout::workloads
