#include "importer/workload.h"

#include <algorithm>

#include "base/text.h"
#include "base/yaml.h"
#include "importer/words.h"
#include "importer/workload_pod.h"

namespace relayout::importer {
namespace {

struct Workload {
  std::string title;  // "Deployment chat"
  Json object;
  EnginePod leader;
  int64_t size = 1;  // the Pods of a LeaderWorkerSet's group
  Json followers;    // their template, if they have their own
};

std::vector<Json> objects_in(std::string_view text) {
  std::vector<Json> objects;
  try {
    for (YamlDocument& document : parse_yaml_documents(text, "the YAML")) {
      if (const Json& items = dig(document.value, {"items"}); items.is_array()) {
        objects.insert(objects.end(), items.begin(), items.end());
      } else {
        objects.push_back(std::move(document.value));
      }
    }
  } catch (const BadInput& error) {
    if (!mentions(text, {"{{"})) throw;
    throw BadInput("{}; if this is a chart's template, import what `helm template` prints",
                   error.what());
  }
  return objects;
}

std::string title_of(const Json& object) {
  return ellipsize(dig_string(object, {"kind"}) + " " + dig_string(object, {"metadata", "name"}),
                   100);
}

int64_t count_in(const Json& object, std::string_view key) {
  const Json& count = dig(object, {key});
  if (count.is_null()) return 1;
  if (count.is_number_integer() && count >= 0 && count <= 1 << 15) return count.get<int64_t>();
  throw BadInput("{}: {} is not a count", key, ellipsize(dump(count), 100));
}

// What a LeaderWorkerSet's controller gives to each container.
Environment group_variables(int64_t size, bool is_leader) {
  return {{"LWS_GROUP_SIZE", {std::to_string(size)}},
          {"LWS_LEADER_ADDRESS", {"$LWS_LEADER_ADDRESS", true}},
          {"LWS_WORKER_INDEX", {is_leader ? "0" : "1"}}};
}

std::optional<Workload> as_workload(const Json& object, const engines::Engine* assumed) {
  const std::string kind = dig_string(object, {"kind"});
  Workload workload{.title = title_of(object), .object = object};
  Json pod_template = dig(object, {"spec", "template"});
  Environment given;
  if (kind == "LeaderWorkerSet") {
    const Json& group = dig(object, {"spec", "leaderWorkerTemplate"});
    workload.size = count_in(group, "size");
    given = group_variables(workload.size, /*is_leader=*/true);
    pod_template = dig(group, {"workerTemplate"});
    if (group.contains("leaderTemplate")) {
      workload.followers = std::exchange(pod_template, group["leaderTemplate"]);
    }
  } else if (kind != "Deployment" && kind != "StatefulSet") {
    return std::nullopt;
  }
  // Beside a container that names its engine, --engine must not make one of a sidecar.
  std::optional<EnginePod> pod = find_engine_in_pod(pod_template, given, nullptr);
  if (!pod && assumed) pod = find_engine_in_pod(pod_template, given, assumed);
  if (!pod) return std::nullopt;
  workload.leader = *std::move(pod);
  return workload;
}

Workload the_workload(const std::vector<Json>& objects, const engines::Engine* assumed) {
  std::vector<Workload> found;
  std::vector<std::string> titles;
  for (const Json& object : objects) {
    try {
      if (auto workload = as_workload(object, assumed)) {
        titles.push_back(workload->title);
        found.push_back(*std::move(workload));
      }
    } catch (const BadInput& error) {
      throw BadInput("{}: {}", title_of(object), error.what());
    }
    if (found.size() < 2) continue;
    throw BadInput(
        "{} each start an engine; import one at a time, unless they are the halves of a "
        "prefill/decode split, which relayout does not serve",
        join_words(titles));
  }
  if (found.empty()) {
    throw BadInput(
        "found no Deployment, StatefulSet or LeaderWorkerSet that starts an engine; for "
        "an image of your own that takes an engine's flags, add --engine");
  }
  return std::move(found[0]);
}

// With `ray start`, followers run no command of the engine's.
void add_followers(const Workload& workload, std::vector<PastedCommand>& commands,
                   Surroundings& around) {
  if (workload.size < 2) return;
  if (starts_ray(dump(workload.followers) + dump(workload.leader.container))) {
    around.ray_nodes = static_cast<int>(workload.size);
    if (!workload.followers.is_null()) check_ray_follower(workload.leader, workload.followers);
  } else if (!workload.followers.is_null()) {
    const auto pod =
        find_engine_in_pod(workload.followers, group_variables(workload.size, /*is_leader=*/false),
                           commands[0].engine);
    if (!pod) throw BadInput("workerTemplate starts neither an engine nor Ray");
    check_follower_container(workload.leader, pod->container);
    commands.insert(commands.end(), pod->commands.begin(), pod->commands.end());
    around.is_one_replica = true;
  }
}

// A Deployment's Pods are replicas; a StatefulSet's may be the nodes of one.
int64_t count_groups(const Workload& workload, int64_t nodes, Draft& draft) {
  const std::string kind = dig_string(workload.object, {"kind"});
  const int64_t count = count_in(dig(workload.object, {"spec"}), "replicas");
  if (kind == "LeaderWorkerSet" ? workload.size != nodes : kind == "Deployment" && nodes > 1) {
    throw BadInput(
        "its command is for {}, and its groups have {}; make them agree, or import the "
        "command alone",
        count_of(nodes, "node"), count_of(workload.size, "Pod"));
  }
  if (count == 0) {
    draft.notes.emplace_back("It is scaled to zero, and the layout has one replica.");
    return 1;
  }
  if (kind != "StatefulSet") return count;
  if (count % nodes != 0) {
    throw BadInput("its command is for {} nodes, and it has {}; make them agree", nodes,
                   count_of(count, "Pod"));
  }
  return count / nodes;
}

Draft read_workload(const Workload& workload) {
  const EnginePod& pod = workload.leader;
  std::vector<PastedCommand> commands = pod.commands;
  Surroundings around{.has_pod_network = dig(pod.spec, {"hostNetwork"}) != true,
                      .references = pod.references};
  for (const Json& mount : kept_mounts(pod)) {
    around.mounts.push_back(dig_string(mount, {"mountPath"}));
  }
  add_followers(workload, commands, around);
  Draft draft = draft_from_commands(commands, around);
  if (workload.size > 1 && !workload.followers.is_null()) {
    draft.notes.emplace_back(
        "Dropped the rest of workerTemplate, such as its nodeSelector and volumes: every Pod gets "
        "the leader's.");
  }
  draft.kube_namespace = dig_string(workload.object, {"metadata", "namespace"});

  // SGLang's --dp-size makes several replicas in one Pod.
  const int64_t copies = dig_int(draft.spec, {"layout", "replicas"}, 1);
  const int64_t width = gpus_per_replica(draft.spec["layout"]);
  const int64_t each = std::min(dig_int(draft.spec, {"gpus", "perNode"}, width), width);
  draft.spec["layout"]["replicas"] = copies * count_groups(workload, width / each, draft);
  keep_pod(pod, each * std::min<int64_t>(copies, 1 << 10), draft);
  return draft;
}

}  // namespace

bool is_kubernetes_manifest(std::string_view text) {
  if (trim(text).starts_with('{')) return mentions(text, {"\"apiVersion\""});
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    return trim(line).starts_with("apiVersion:") || trim(line).starts_with("\"apiVersion\":");
  });
}

Draft draft_from_workload(std::string_view text, const engines::Engine* assumed) {
  const std::vector<Json> objects = objects_in(text);
  const Workload workload = the_workload(objects, assumed);
  try {
    Draft draft = read_workload(workload);
    if (objects.size() > 1) {
      draft.notes.push_back(
          fmt::format("Read only {}. Keep the claims, Secrets and ConfigMaps "
                      "that it uses; the layout has a Service of its own.",
                      workload.title));
    }
    return draft;
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", workload.title, error.what());
  }
}

}  // namespace relayout::importer
