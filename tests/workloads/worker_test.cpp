#include "workloads/worker.h"

#include "tests/workloads/support.h"

namespace relayout::workloads {
namespace {

Json pod_spec_with(std::string_view patch, const PodOptions& options = {}) {
  return worker_pod(test_site(), workers_on("vLLM", patch), options).at("spec");
}

TEST(WorkerPod, MatchesTheGoldenFilesForTheExamples) {
  for (const auto& [example, variant] :
       {std::pair{"layout-sweep", 2}, {"engine-upgrade", 0}, {"pinned-grid", 1}}) {
    const api::Resolved layout =
        api::resolve(yaml(read_file(fmt::format("manifests/{}.yaml", example))));
    check(layout);
    const api::WorkerSpec& workers = layout.variants.at(variant).workers;
    const int last = workers.layout.replicas - 1;
    std::string text = to_yaml(worker_pod(test_site(), workers, {.index = last}));
    if (const auto claim = worker_claim(test_site(), workers, {.index = last}))
      text += "---\n" + to_yaml(*claim);
    expect_golden(fmt::format("tests/workloads/golden/{}.yaml", example), text);
  }
}

TEST(WorkerPod, KeepsItsNameWhateverTheLaunch) {
  const api::WorkerSpec workers = workers_on("SGLang");
  const Json pod =
      worker_pod(test_site(), workers,
                 {.index = 1, .nodes = {"a"}, .model_revision = "abc", .serving = false});
  EXPECT_EQ(pod["metadata"]["name"], "chat-" + api::revision(workers) + "-1");
  EXPECT_FALSE(pod["metadata"]["labels"].contains("relayout.dev/serving"));
  EXPECT_THAT(dump(pod["spec"]["containers"][0]["args"]), HasSubstr(R"("--revision","abc")"));
}

TEST(WorkerPod, HasAStartupProbeThatOutlastsTheTimeout) {
  const Json probe = pod_spec_with(
      "{}", {.startup_timeout = std::chrono::hours(3)})["containers"][0]["startupProbe"];
  EXPECT_GT(probe["periodSeconds"].get<int>() * probe["failureThreshold"].get<int>(), 3 * 3600);
}

TEST(WorkerPod, AsksForNoDeviceOnTheCpu) {
  for (const auto& [engine, width] : {std::pair{"LlamaCpp", 1}, {"vLLM", 2}, {"SGLang", 2}}) {
    Json patch = yaml("gpus: {resourceName: none, resourcesPerGpu: {cpu: 2}}");
    patch["layout"]["tensorParallel"] = width;
    const Json pod = worker_pod(test_site(), workers_on(engine, dump(patch)), {});
    EXPECT_EQ(pod["spec"]["containers"][0]["resources"],
              yaml(fmt::format("requests: {{cpu: '{}'}}", 2 * width)));
  }
}

TEST(WorkerPod, SharesItsProcessesUnlessItHasTheHosts) {
  EXPECT_EQ(pod_spec_with("{}")["shareProcessNamespace"], true);
  EXPECT_FALSE(
      pod_spec_with("podTemplate: {spec: {hostPID: true}}").contains("shareProcessNamespace"));
}

TEST(WorkerPod, TakesTheUsersHookInPlaceOfItsWaitForConnections) {
  const PodOptions old_engine{.omitted_flags = {"--shutdown-timeout"}};
  const auto hook = [&](std::string_view patch) {
    return pod_spec_with(patch, old_engine)["containers"][0]["lifecycle"]["preStop"];
  };
  EXPECT_TRUE(hook("{}").contains("exec"));
  EXPECT_EQ(hook(R"(podTemplate: {spec: {containers: [
                      {name: engine, lifecycle: {preStop: {sleep: {seconds: 60}}}}]}})"),
            yaml("sleep: {seconds: 60}"));
}

TEST(WorkerPod, NamesAClaimInOnlyOneVolume) {
  const Json spec = pod_spec_with(R"(
    model: {source: pvc://disk/big, cache: {claimName: disk}, tokenSecret: {name: hub}}
    layout: {speculative: {method: EAGLE3, draftModel: pvc://disk/small}})");
  const Json& engine = spec["containers"][0];
  EXPECT_EQ(spec["volumes"].size(), 2);
  EXPECT_EQ(engine["volumeMounts"], yaml(R"(
    - {name: shm, mountPath: /dev/shm}
    - {name: model-cache, mountPath: /mnt/model-cache}
    - {name: model-cache, mountPath: /mnt/models/disk, readOnly: true})"));
  EXPECT_EQ(engine["args"][0], "/mnt/models/disk/big");
  EXPECT_EQ(entry_named(engine["env"], "HF_TOKEN")["valueFrom"],
            yaml("secretKeyRef: {name: hub, key: token}"));
}

TEST(WorkerPod, MustMatchBothTheUsersAffinityAndOneOfItsNodes) {
  const Json spec = pod_spec_with(R"(
    podTemplate: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
      {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}}})",
                                  {.nodes = {"a", "b"}});
  EXPECT_EQ(spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"],
            yaml(R"(
    nodeSelectorTerms:
      - matchExpressions: [{key: gpu, operator: Exists}]
        matchFields: [{key: metadata.name, operator: In, values: [a]}]
      - matchExpressions: [{key: gpu, operator: Exists}]
        matchFields: [{key: metadata.name, operator: In, values: [b]}])"));
}

TEST(WorkerPod, TakesATemplateWithoutBecomingInvalid) {
  const Json spec = pod_spec_with(R"(
    podTemplate:
      spec:
        tolerations: [{key: spot, operator: Exists}]
        volumes: [{name: shm, hostPath: {path: /dev/shm}}]
        containers:
          - {name: logs, image: "logs:1"}
          - name: engine
            env: []
            resources: {limits: {cpu: "8"}}
            livenessProbe: {tcpSocket: {port: 8000}}
            readinessProbe: {httpGet: {path: /ready}})");
  const Json& engine = spec["containers"][0];
  EXPECT_EQ(spec["containers"][1]["name"], "logs");
  EXPECT_EQ(spec["tolerations"].size(), 2);
  EXPECT_EQ(spec["volumes"], yaml("[{name: shm, hostPath: {path: /dev/shm}}]"));
  EXPECT_EQ(engine["resources"]["limits"], yaml("{cpu: '8', nvidia.com/gpu: '4'}"));
  EXPECT_FALSE(engine["env"].empty());
  EXPECT_FALSE(engine["livenessProbe"].contains("httpGet"));
  EXPECT_EQ(engine["readinessProbe"]["httpGet"], yaml("{path: /ready, port: 8000}"));
}

TEST(WorkerClaim, GivesEachReplicaItsOwnRunOfTheNamedGpus) {
  const api::WorkerSpec workers = workers_on("vLLM", R"(
    layout: {replicas: 2, tensorParallel: 2}
    gpus: {claim: {uuids: [a, b, c, d], sameAttribute: resource.kubernetes.io/pcieRoot}})");
  EXPECT_THAT(gpu_uuids(workers, 0), testing::ElementsAre("a", "b"));
  EXPECT_THAT(gpu_uuids(workers, 1), testing::ElementsAre("c", "d"));
  EXPECT_THAT(gpu_uuids(workers, 2), testing::IsEmpty());
  EXPECT_EQ(
      worker_claim(test_site(), workers, {.index = 1}).value()["spec"]["devices"]["constraints"],
      yaml("[{matchAttribute: resource.kubernetes.io/pcieRoot}]"));
  EXPECT_FALSE(worker_claim(test_site(), workers_on("vLLM"), {}));
}

TEST(CheckTemplates, RefusesWhatWouldTakeOverAPod) {
  const std::pair<const char*, const char*> cases[] = {
      {"podTemplate: {metadata: {labels: {relayout.dev/serving: 'no'}}}",
       "spec.podTemplate.metadata.labels: relayout sets relayout.dev/serving"},
      {"podTemplate: {spec: {restartPolicy: Never}}", "spec.podTemplate.spec.restartPolicy"},
      {"podTemplate: {spec: {containers: [{name: engine, image: other}]}}", "set engine.image"},
      {"podTemplate: {spec: {containers: [{name: vllm, env: []}]}}", "name it \"engine\""},
      {"podTemplate: {spec: {containers: [{name: engine, resources: {limits: {nvidia.com/gpu: "
       "8}}}]}}",
       "counted by layout.tensorParallel"},
      {"podTemplate: {spec: {initContainers: [{name: a, resources: {limits: {nvidia.com/gpu: "
       "8}}}]}}",
       "initContainers[0].resources.limits"},
      {"{gpus: {resourcesPerGpu: {cpu: 1}}, "
       "podTemplate: {spec: {containers: [{name: engine, resources: {requests: {cpu: 9}}}]}}}",
       "cpu is set by gpus.resourcesPerGpu"},
      {"podTemplate: {spec: {containers: [{name: engine, securityContext: {privileged: true}}]}}",
       "privileged"},
      {"podTemplate: {spec: {containers: [{name: engine, env: [{name: NVIDIA_VISIBLE_DEVICES}]}]}}",
       "spec.podTemplate.spec.containers[0].env[0]: NVIDIA_VISIBLE_DEVICES"},
      {"{gpus: {claim: {}}, podTemplate: {spec: {nodeName: a}}}", "skips the scheduler"},
      {"podTemplate: {spec: {containers: {name: engine}}}", "must be an array"},
      {"podTemplate: {spec: {tolerations: all}}", "not a Pod's spec"},
      {"gateway: {podTemplate: {spec: {containers: [{name: gateway, args: [x]}]}}}",
       "spec.gateway.podTemplate.spec.containers[0].args"},
      {"gateway: {podTemplate: {spec: {serviceAccountName: mine}}}", "serviceAccountName"},
      {"layout: {maxTotalTokens: 9}", "vLLM cannot express"}};
  for (const auto& [patch, complaint] : cases) {
    const api::Resolved layout = layout_on("vLLM", patch);
    EXPECT_THAT(complaint_of([&] { check(layout); }), HasSubstr(complaint)) << patch;
  }
}

}  // namespace
}  // namespace relayout::workloads
