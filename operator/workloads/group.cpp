#include "workloads/group.h"

#include "api/names.h"
#include "workloads/parts.h"

namespace relayout::workloads {
namespace {

constexpr char kGroupsSuffix[] = "groups";

// The operator needs a moment to pass a follower's eviction on to its leader.
constexpr int kFollowerExtraSeconds = 30;

// A leader cannot finish its requests alone, so a follower stays while it is connected to another
// host. A line of /proc/net/tcp has the local address, the remote one, and 01 for "established".
constexpr char kFollowerPreStopScript[] =
    R"(while grep -h ':[0-9A-F]\{4\} 01 ' /proc/net/tcp* | grep -qv ' \([0-9A-F]*\):.... \1:'; do
  sleep 1
done
)";

// First, so that the user's variables can refer to them.
void add_group_variables(Json& container, const Site& site, const Membership& member) {
  std::string address = fmt::format("{}.{}", member.leader, name_with(site, kGroupsSuffix));
  if (!site.namespace_name.empty()) address += "." + site.namespace_name;
  Json env = {{{"name", api::kLeaderAddressVariable}, {"value", address}},
              {{"name", api::kGroupSizeVariable}, {"value", std::to_string(member.size)}},
              {{"name", api::kWorkerIndexVariable}, {"value", std::to_string(member.pod_index)}}};
  for (const Json& entry : dig(container, {"env"})) env.push_back(entry);
  container["env"] = std::move(env);
}

void keep_apart(Json& spec, const std::string& leader) {
  Json term = {{"topologyKey", "kubernetes.io/hostname"}};
  term["labelSelector"]["matchLabels"][kGroupLabel] = leader;
  spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
      std::move(term));
}

// Each start is a new group to Kueue, since the last one's Workload may still be on its way out.
void ask_for_gang_admission(Json& metadata, const Membership& member) {
  if (!metadata["labels"].contains("kueue.x-k8s.io/queue-name")) return;
  metadata["labels"]["kueue.x-k8s.io/pod-group-name"] =
      api::child_name(member.leader, fmt::format("start{}", member.start));
  metadata["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = std::to_string(member.size);
  metadata["annotations"]["kueue.x-k8s.io/pod-group-serving"] = "true";
}

// It answers no requests, and what it may answer to probes says nothing of its health.
void make_follower(Json& pod) {
  pod["metadata"]["labels"].erase(api::kServingLabel);
  Json& engine = pod["spec"]["containers"][0];
  for (const char* key : {"ports", "startupProbe", "readinessProbe", "livenessProbe"}) {
    engine.erase(key);
  }
  engine["lifecycle"]["preStop"] = {
      {"exec", {{"command", Json::array({"sh", "-c", kFollowerPreStopScript})}}}};
  Json& grace = pod["spec"]["terminationGracePeriodSeconds"];
  grace = grace.get<int>() + int64_t{kFollowerExtraSeconds};
}

}  // namespace

void join_group(Json& pod, const Site& site, const Membership& member) {
  Json& metadata = pod["metadata"];
  metadata["labels"][kGroupLabel] = member.leader;
  metadata["labels"][kGroupSizeLabel] = std::to_string(member.size);
  metadata["labels"][kPodIndexLabel] = std::to_string(member.pod_index);
  ask_for_gang_admission(metadata, member);

  Json& spec = pod["spec"];
  // An engine cannot rejoin ranks that have gone on without it, and its first exit is the evidence.
  spec["restartPolicy"] = "Never";
  spec["hostname"] = metadata["name"];
  spec["subdomain"] = name_with(site, kGroupsSuffix);
  // On the host's network, the default is the host's DNS, which does not know the leader.
  if (dig(spec, {"hostNetwork"}) == true) spec.emplace("dnsPolicy", "ClusterFirstWithHostNet");
  keep_apart(spec, member.leader);
  for (const char* list : {"containers", "initContainers"}) {
    if (!spec.contains(list)) continue;
    for (Json& container : spec[list]) add_group_variables(container, site, member);
  }
  if (member.pod_index > 0) make_follower(pod);
}

Json groups_service(const Site& site) {
  Json service =
      new_object(site, "v1", "Service", name_with(site, kGroupsSuffix), api::kWorkerComponent);
  service["spec"] = {{"clusterIP", "None"},
                     {"publishNotReadyAddresses", true},
                     {"selector", selector_for(site, api::kWorkerComponent)}};
  return service;
}

std::vector<api::Problem> group_template_problems(const Json& pod_template) {
  std::vector<api::Problem> problems;
  const Json& spec = dig(pod_template, {"spec"});
  const auto refuse = [&](const std::string& key, const char* why) {
    if (spec.contains(key)) problems.push_back({"podTemplate.spec." + key, why});
  };
  refuse("nodeName", "under gpus.perNode a replica needs several nodes; use nodeSelector");
  for (const char* key : {"hostname", "subdomain"}) {
    refuse(key, "relayout sets this, so that a group finds its leader; remove it");
  }
  return problems;
}

}  // namespace relayout::workloads
