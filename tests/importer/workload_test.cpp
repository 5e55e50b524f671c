#include "tests/importer/support.h"

namespace relayout::importer {
namespace {

// A Pod template. `more` is merged into its container.
Json pod_running(const std::string& script, int gpus, std::string_view more = "{}") {
  Json container = {{"name", "main"},
                    {"image", "mine:1"},
                    {"command", Json::array({"sh", "-c", script})},
                    {"resources", {{"limits", {{"nvidia.com/gpu", gpus}}}}}};
  container.merge_patch(yaml(more));
  return {{"spec", {{"containers", Json::array({container})}}}};
}

std::string object_of(std::string_view kind, const Json& spec) {
  return to_yaml({{"apiVersion", "apps/v1"},
                  {"kind", kind},
                  {"metadata", {{"name", "old"}, {"namespace", "prod"}}},
                  {"spec", spec}});
}

std::string workload_of(std::string_view kind, int replicas, const Json& pod) {
  return object_of(kind, {{"replicas", replicas}, {"template", pod}});
}

std::string groups_of(int size, const Json& leader, const Json& worker) {
  Json group = {{"size", size}, {"workerTemplate", worker}};
  if (!leader.is_null()) group["leaderTemplate"] = leader;
  return object_of("LeaderWorkerSet", {{"replicas", 3}, {"leaderWorkerTemplate", group}});
}

TEST(ImportWorkload, KeepsWhatADeploymentNeedsToRun) {
  const std::string text = read_file("tests/importer/inputs/deployment.yaml");
  EXPECT_EQ(spec_from(text), yaml(R"(
    model: {source: /weights/helper, tokenSecret: {name: hub, key: read}}
    engine:
      type: vLLM
      image: vllm/vllm-openai:v0.33.0
      args: [--seed, "7"]
      env:
        - {name: WIDTH, value: "2"}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: LOG_PREFIX, value: "[$(POD)]"}
    layout: {replicas: 3, tensorParallel: 2}
    gpus: {resourcesPerGpu: {cpu: 4500m, memory: 32Gi, sharedMemory: 2Gi}}
    podTemplate:
      spec:
        nodeSelector: {pool: large}
        volumes: [{name: weights, persistentVolumeClaim: {claimName: weights}}]
        containers:
          - name: engine
            resources: {limits: {example.com/rdma: 1}}
            securityContext: {runAsUser: 1000}
            volumeMounts: [{name: weights, mountPath: /weights}])"));
  EXPECT_THAT(notes_on(text),
              AllOf(HasSubstr("the container logs"), HasSubstr("readinessProbe, privileged"),
                    Not(HasSubstr("needs a volume")), Not(HasSubstr("hub token"))));
  EXPECT_EQ(spec_from(text, {.engine = "vllm"}), spec_from(text));
}

TEST(ImportWorkload, ReadsWhatKubectlPrints) {
  const std::string text = workload_of("Deployment", 2, pod_running("vllm serve a/b", 1));
  const Json list = {{"apiVersion", "v1"}, {"kind", "List"}, {"items", Json::array({yaml(text)})}};
  const Json manifest = import_layout(text, {}).manifest;
  EXPECT_EQ(manifest["metadata"], yaml("{name: b, namespace: prod}"));
  for (const std::string& same : {dump(list, 4), to_yaml(list), "```yaml\n" + text + "```"}) {
    EXPECT_EQ(import_layout(same, {}).manifest, manifest) << same;
  }
}

TEST(ImportWorkload, CountsReplicasAndTheirNodes) {
  const std::string vllm =
      "vllm serve a/b -tp 16 -n $(LWS_GROUP_SIZE) -r $LWS_WORKER_INDEX "
      "--master-addr $(LWS_LEADER_ADDRESS)";
  const std::string sglang = "sglang serve a/b --tp 16 --nnodes 2 --node-rank ${HOSTNAME##*-}";
  const std::pair<std::string, std::tuple<int, int, int>> cases[] = {
      {workload_of("Deployment", 0, pod_running("vllm serve a/b -dp 4", 4)), {1, 1, 4}},
      {workload_of("Deployment", 3, pod_running("sglang serve a/b --tp 2 --dp 2", 4)), {6, 1, 2}},
      {workload_of("StatefulSet", 2, pod_running("vllm serve a/b -tp 2", 2)), {2, 1, 2}},
      {workload_of("StatefulSet", 2, pod_running(sglang, 8)), {1, 2, 8}},
      {groups_of(2, nullptr, pod_running(sglang, 8)), {3, 2, 8}},
      {groups_of(2, pod_running(sglang, 8), pod_running(sglang, 8)), {3, 2, 8}},
      {groups_of(4, pod_running(vllm, 4), pod_running(vllm + " --headless", 4)), {3, 4, 4}},
      {groups_of(2, pod_running("ray start --head; vllm serve a/b -tp 8 -pp 2", 8),
                 pod_running("ray start --address=$(LWS_LEADER_ADDRESS):6379 --block", 8)),
       {3, 2, 8}}};
  for (const auto& [text, expected] : cases) {
    const api::WorkerSpec workers =
        api::resolve(import_layout(text, {}).manifest).baseline().workers;
    const api::Topology topology = workers.topology();
    EXPECT_EQ(std::tuple(topology.replicas, topology.pods_per_replica, topology.gpus_per_pod),
              expected)
        << text;
    EXPECT_THAT(workers.engine.args, IsEmpty()) << text;
    EXPECT_TRUE(workers.engine.env.empty()) << text;
  }
}

TEST(ImportWorkload, AProtectedServerStaysProtected) {
  for (const char* more :
       {"env: [{name: VLLM_API_KEY, value: sesame}]", "envFrom: [{secretRef: {name: s}}]",
        "env: [{name: VLLM_API_KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}]"}) {
    const Json spec =
        spec_from(workload_of("Deployment", 1, pod_running("vllm serve a/b", 1, more)));
    EXPECT_EQ(dig(spec, {"gateway", "apiKeySecret"}), "b-api-keys") << more;
    EXPECT_THAT(dump(spec), Not(HasSubstr("sesame")));
  }
}

TEST(ImportWorkload, KeepsTheContainersOwnKindOfGpu) {
  const Json pod = pod_running("vllm serve a/b", 1,
                               "resources: {limits: {nvidia.com/gpu: null, amd.com/gpu: '1'}}");
  EXPECT_EQ(spec_from(workload_of("Deployment", 1, pod))["gpus"],
            yaml("resourceName: amd.com/gpu"));
}

std::string deployment_of(const Json& pod) { return workload_of("Deployment", 1, pod); }

TEST(ImportWorkload, KeepsNoCopyOfAKeyUnsaid) {
  Json pod = pod_running("vllm serve a/b --api-key $(KEY)", 1, "env: [{name: KEY, value: sesame}]");
  EXPECT_THAT(dump(spec_from(deployment_of(pod))), Not(HasSubstr("sesame")));
  for (const std::string entry : {"{name: HF_TOKEN, value: other}", "{name: K, value: sesame}"}) {
    pod["spec"]["initContainers"] = yaml("[{name: get, image: i, env: [" + entry + "]}]");
    EXPECT_THAT(refusal_of(deployment_of(pod)), HasSubstr("init container get has a key"));
  }
  pod["spec"]["initContainers"] = yaml("[{name: get, image: i, args: [login, sesame]}]");
  EXPECT_THAT(notes_on(deployment_of(pod)), HasSubstr("podTemplate still seems to hold a key"));
  pod["spec"]["initContainers"] = yaml(
      "[{name: get, image: i, env: [{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: s, key: "
      "k}}}]}]");
  EXPECT_THAT(notes_on(deployment_of(pod)), Not(HasSubstr("still seems")));
}

TEST(ImportWorkload, AnOptionalTokenStaysOptional) {
  const std::string env =
      "env: [{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}]";
  const Json spec = spec_from(deployment_of(pod_running("vllm serve a/b", 1, env)));
  EXPECT_EQ(spec["engine"]["env"], yaml(env)["env"]);
  EXPECT_EQ(spec["model"], yaml("source: hf://a/b"));
}

TEST(ImportWorkload, SaysWhatItLeavesOfAContainersStart) {
  const std::pair<const char*, const char*> cases[] = {
      {"/opt/venv/bin/python -m vllm.entrypoints.openai.api_server --model a/b",
       "not as /opt/venv/bin/python"},
      {"source /opt/venv/bin/activate && vllm serve a/b", "the container's `source`"},
      {"cd /app && vllm serve a/b --chat-template t.json", "the container's `cd`"},
      {"echo x > /tmp/t; ulimit -l unlimited; vllm serve a/b", "`echo` and `ulimit`"}};
  for (const auto& [script, note] : cases) {
    EXPECT_THAT(notes_on(deployment_of(pod_running(script, 1))), HasSubstr(note)) << script;
  }
  EXPECT_EQ(notes_on(deployment_of(pod_running("set -e; exec env -u B A=1 vllm serve a/b", 1))),
            "");
}

TEST(ImportWorkload, HoldsFollowersAgainstTheirLeader) {
  const std::string nodes = "vllm serve a/b -tp 16 -n 2 -r $LWS_WORKER_INDEX";
  const std::pair<std::string, std::string> scripts[] = {
      {nodes, nodes}, {"ray start --head; vllm serve a/b -tp 16", "ray start --block"}};
  for (const auto& [first, other] : scripts) {
    const Json leader = pod_running(first, 8);
    EXPECT_THAT(notes_on(groups_of(2, leader, pod_running(other, 8))),
                HasSubstr("Dropped the rest of workerTemplate"));
    EXPECT_THAT(refusal_of(groups_of(2, leader, pod_running(other, 4))),
                HasSubstr("differ in the GPU limit"));
    EXPECT_THAT(refusal_of(groups_of(2, leader, pod_running(other, 8, "image: mine:2"))),
                HasSubstr("differ in the image"));
    EXPECT_THAT(
        refusal_of(groups_of(2, leader, pod_running(other, 8, "env: [{name: A, value: x}]"))),
        HasSubstr("differ in A"));
  }
}

TEST(ImportWorkload, NotesARuleOnLabelsThatWorkersLack) {
  Json pod = pod_running("vllm serve a/b", 1);
  pod["spec"]["affinity"] = yaml(R"(
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, labelSelector: {matchLabels: {app: old}}})");
  EXPECT_THAT(notes_on(deployment_of(pod)), Not(HasSubstr("podAntiAffinity")));
  pod["metadata"]["labels"]["app"] = "old";
  EXPECT_THAT(notes_on(deployment_of(pod)), HasSubstr("podAntiAffinity selects by the label app"));
}

TEST(ImportWorkload, RefusesByName) {
  const Json one = pod_running("vllm serve a/b", 1);
  const Json wide = pod_running("sglang serve a/b --tp 16 --nnodes 2", 8);
  const auto with = [&](const char* more) {
    return deployment_of(pod_running("vllm serve a/b -tp $(TP)", 1, more));
  };
  std::string doubling = "env: [{name: A, value: x}";
  for (int round = 0; round < 64; ++round) doubling += ", {name: A, value: $(A)$(A)}";
  const std::pair<std::string, const char*> cases[] = {
      {workload_of("DaemonSet", 1, one), "found no Deployment, StatefulSet or LeaderWorkerSet"},
      {deployment_of(one) + "---\n" + deployment_of(one), "each start an engine"},
      {deployment_of(pod_running("vllm serve a/b -tp 2", 4)),
       "Deployment old: the container asks for 4"},
      {deployment_of(pod_running("pip install x; vllm serve a/b", 1)), "runs `pip install`"},
      {deployment_of(pod_running("sglang serve a/b --disaggregation-mode decode", 1)),
       "prefill/decode"},
      {deployment_of(pod_running("vllm serve a/b", 1, "resources: {claims: [{name: g}]}")),
       "gpus.claim"},
      {with("env: [{name: TP, valueFrom: {configMapKeyRef: {name: c, key: k}}}]"), "$(TP) has no"},
      {with("{command: [/init.sh], args: [vllm, serve, a/b]}"), "runs `/init.sh` before"},
      {deployment_of(
           pod_running("export A=${A}/sub; vllm serve a/b", 1,
                       "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")),
       "the script changes A"},
      {with("args: text"), "args must be a list"},
      {with((doubling + "]").c_str()), "over 1 MiB"},
      {deployment_of(wide), "its command is for 2 nodes"},
      {workload_of("StatefulSet", 3, wide), "it has 3 Pods"},
      {groups_of(4, nullptr, wide), "its groups have 4 Pods"},
      {groups_of(2, wide, pod_running("sleep 1", 8)), "neither an engine nor Ray"},
      {groups_of(2, wide, pod_running("sglang serve c/d --tp 16 --nnodes 2", 8)), "the model"},
      {"apiVersion: apps/v1\n{{- if .Values.on }}\nkind: [", "helm template"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(refusal_of(text), HasSubstr(cause)) << text;
}

}  // namespace
}  // namespace relayout::importer
