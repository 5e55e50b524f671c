#include "importer/workload_pod.h"

#include <algorithm>

#include "api/names.h"
#include "base/quantity.h"
#include "base/text.h"
#include "importer/secrets.h"
#include "importer/words.h"

namespace relayout::importer {
namespace {

// No schema has checked a workload.
const Json& list_in(const Json& object, std::string_view key) {
  const Json& list = dig(object, {key});
  if (list.is_null() || (list.is_array() && list.size() <= kMaxShellWords)) return list;
  throw BadInput("{} must be a list, of at most {} entries", key, format_number(kMaxShellWords));
}

// kubectl would refuse `args: [--tp, 2]`, but what it means is plain.
std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : dump(value);
}

// As the kubelet fills in $(NAME), and makes $ of $$. `room` is the bytes that are left.
ShellWord expand_references(std::string_view text, const Environment& env, size_t& room) {
  ShellWord word;
  while (!text.empty()) {
    std::string_view written = text.substr(0, 1);
    std::string_view value = written;
    const size_t length = text.starts_with("$(") ? name_length(text.substr(2)) : 0;
    if (text.starts_with("$$")) {
      written = text.substr(0, 2);
    } else if (length > 0 && text.substr(2 + length).starts_with(')')) {
      written = text.substr(0, 3 + length);
      const auto known = env.find(text.substr(2, length));
      const bool is_known = known != env.end() && !known->second.unresolved;
      value = is_known ? known->second.text : written;
      word.unresolved |= !is_known;
    }
    if (value.size() > room) {
      throw BadInput("a container's command and variables are over {} MiB", kMaxShellBytes >> 20);
    }
    room -= value.size();
    word.text += value;
    text.remove_prefix(written.size());
  }
  return word;
}

// It would be empty or wrong in a worker.
bool describes_the_group(const Json& entry) {
  return mentions(dump(entry), {"$(LWS_", "leaderworkerset.", "/pod-index"});
}

std::vector<PastedCommand> commands_in(const Json& container, const Environment& given,
                                       const engines::Engine* assumed, Json& references) {
  PastedCommand outer{.image = dig_string(container, {"image"}), .env = given};
  size_t room = kMaxShellBytes;
  for (const Json& entry : list_in(container, "env")) {
    const std::string name = dig_string(entry, {"name"});
    const ShellWord value =
        entry.contains("valueFrom")
            ? ShellWord{"${" + name + "}", true}
            : expand_references(text_of(dig(entry, {"value"})), outer.env, room);
    outer.env[name] = value;
    if (value.unresolved && !describes_the_group(entry)) references.push_back(entry);
  }
  if (!list_in(container, "envFrom").empty()) {
    outer.key_source = "envFrom";
    outer.has_unread_variables = true;
  }
  ShellCommand words;
  for (const char* key : {"command", "args"}) {
    for (const Json& word : list_in(container, key)) {
      words.push_back(expand_references(text_of(word), outer.env, room));
    }
  }
  if (outer.env.size() > kMaxExports) throw BadInput("env has more than {} variables", kMaxExports);
  std::vector<PastedCommand> commands =
      find_in_container(words, !list_in(container, "command").empty(), outer, assumed);
  for (PastedCommand& command : commands) {
    for (const auto& variable : given) command.env.erase(variable.first);
    for (const Json& entry : references) {
      const auto now = command.env.find(dig_string(entry, {"name"}));
      if (now == command.env.end() || !now->second.unresolved ||
          now->second == outer.env.at(now->first)) {
        continue;
      }
      throw BadInput(
          "the script changes {}, which only Kubernetes can fill in; compose its value in `env`, "
          "with $(NAME)",
          ellipsize(now->first, 100));
    }
  }
  return commands;
}

const Json* volume_of(const EnginePod& pod, const Json& mount) {
  for (const Json& volume : list_in(pod.spec, "volumes")) {
    if (dig(volume, {"name"}) == dig(mount, {"name"})) return &volume;
  }
  return nullptr;
}

Json for_each_gpu(const Json& amount, int64_t gpus) {
  const Quantity whole = parse_quantity(text_of(amount));
  return Quantity{(whole.millis + gpus - 1) / gpus};
}

// Memory comes in whole mebibytes.
Json bytes_for_each_gpu(const Json& amount, int64_t gpus) {
  const int64_t step = gpus << 20;
  return Quantity::of((parse_quantity(text_of(amount)).units() + step - 1) / step << 20);
}

void take_gpus(const std::string& resource, const Json& amount, int64_t gpus, Draft& draft) {
  if (parse_quantity(text_of(amount)) != Quantity::of(gpus)) {
    throw BadInput(
        "the container asks for {} of {}, and its command uses {} in each Pod; make "
        "them agree",
        ellipsize(text_of(amount), 100), ellipsize(resource, 100), gpus);
  }
  draft.gpu_resource = resource;
}

// Gives those that have no field. A limit counts for memory, and a request for the CPU.
Json take_resources(const EnginePod& pod, int64_t gpus, Draft& draft) {
  if (!dig(pod.container, {"resources", "claims"}).empty()) {
    throw BadInput(
        "resources.claims does not say which GPUs it takes; remove it, and set "
        "gpus.claim in the result");
  }
  Json others;
  for (const std::string side : {"requests", "limits"}) {
    for (const auto& [name, amount] : dig(pod.container, {"resources", side}).items()) {
      if (is_gpu_resource(name)) {
        take_gpus(name, amount, gpus, draft);
      } else if (name == "memory") {
        draft.spec["gpus"]["resourcesPerGpu"][name] = bytes_for_each_gpu(amount, gpus);
      } else if (name != "cpu") {
        others[side][name] = amount;
      } else if (dig(draft.spec, {"gpus", "resourcesPerGpu", name}).is_null()) {
        draft.spec["gpus"]["resourcesPerGpu"][name] = for_each_gpu(amount, gpus);
      }
    }
  }
  if (draft.gpu_resource.empty()) {
    draft.notes.emplace_back("The container asks for no GPU; check gpus.resourceName.");
  }
  if (!dig(draft.spec, {"gpus", "resourcesPerGpu", "memory"}).is_null() &&
      dig(pod.container, {"resources", "requests", "memory"}) !=
          dig(pod.container, {"resources", "limits", "memory"})) {
    draft.notes.emplace_back("gpus.resourcesPerGpu.memory is both a request and a limit.");
  }
  return others;
}

// The Secret that has the hub's token can stay.
void keep_token_secret(const EnginePod& pod, Draft& draft) {
  for (const Json& entry : pod.references) {
    const Json& secret = dig(entry, {"valueFrom", "secretKeyRef"});
    if (!is_hub_token_variable(dig_string(entry, {"name"})) || !secret.is_object()) continue;
    if (std::erase_if(draft.notes,
                      [](const auto& note) { return note.starts_with("The hub token"); }) > 0) {
      draft.spec["model"].erase("tokenSecret");
    }
    if (dig(secret, {"optional"}) == true) {
      // Workers would wait for a model.tokenSecret that is missing.
      Json& env = draft.spec["engine"]["env"];
      if (env.is_null()) env = Json::array();
      env.insert(env.begin(), entry);
    } else {
      draft.spec["model"]["tokenSecret"] = {{"name", dig(secret, {"name"})},
                                            {"key", dig(secret, {"key"})}};
    }
  }
}

void refuse_secrets_of_init_containers(const EnginePod& pod, const Draft& draft) {
  for (const Json& container : list_in(pod.spec, "initContainers")) {
    for (const Json& entry : list_in(container, "env")) {
      const std::string name = dig_string(entry, {"name"});
      const std::string value = text_of(dig(entry, {"value"}));
      if (value.empty() || value.starts_with("$(") ||
          (!is_hub_token_variable(name) && !holds_secret(value, draft.secrets))) {
        continue;
      }
      throw BadInput(
          "the init container {} has a key or a token in {}, which a manifest must not hold; "
          "give it by secretKeyRef",
          dig_string(container, {"name"}), ellipsize(name, 100));
    }
  }
}

// Takes out what a worker gets from relayout, and names it in `dropped`.
void erase_keys(Json& object, std::initializer_list<const char*> keys,
                std::vector<std::string>& dropped) {
  if (!object.is_object()) return;
  for (const char* key : keys) {
    if (object.erase(key) > 0) dropped.emplace_back(key);
  }
}

Json kept_container(const EnginePod& pod, Json resources, std::vector<std::string>& dropped) {
  Json container = pod.container;
  for (const char* key : {"name", "image", "command", "args", "env", "resources", "volumeMounts",
                          "terminationMessagePath", "terminationMessagePolicy"}) {
    container.erase(key);
  }
  erase_keys(container, {"ports", "startupProbe", "readinessProbe", "livenessProbe", "lifecycle"},
             dropped);
  if (container.contains("securityContext")) {
    erase_keys(container["securityContext"], {"privileged"}, dropped);
  }
  container["resources"] = std::move(resources);
  container["volumeMounts"] = kept_mounts(pod);
  return container;
}

void erase_empty(Json& object) {
  std::erase_if(object.get_ref<Json::object_t&>(),
                [](const auto& entry) { return entry.second.empty(); });
}

// Those that the engine and the init containers mount.
Json kept_volumes(const EnginePod& pod) {
  Json mounts = kept_mounts(pod);
  for (const Json& container : list_in(pod.spec, "initContainers")) {
    for (const Json& mount : list_in(container, "volumeMounts")) {
      if (!volume_of(pod, mount)) {
        throw BadInput(
            "the init container {} mounts {}, and workers have no claims of their own; "
            "name one claim in `volumes`",
            dig_string(container, {"name"}), dig_string(mount, {"name"}));
      }
      mounts.push_back(mount);
    }
  }
  Json volumes = Json::array();
  for (const Json& mount : mounts) {
    const Json& volume = *volume_of(pod, mount);
    if (std::count(volumes.begin(), volumes.end(), volume) == 0) volumes.push_back(volume);
  }
  return volumes;
}

void note_lost_parts(const EnginePod& pod, Draft& draft) {
  for (const Json& mount : list_in(pod.container, "volumeMounts")) {
    if (volume_of(pod, mount)) continue;
    draft.notes.push_back(fmt::format(
        "Dropped the mount at {}: workers have no claims of their own; see model.cache.",
        dig_string(mount, {"mountPath"})));
  }
  for (const Json& container : list_in(pod.spec, "containers")) {
    if (container == pod.container) continue;
    draft.notes.push_back(
        fmt::format("Dropped the container {}; if workers need it, add it to podTemplate.",
                    dig_string(container, {"name"})));
  }
}

// Workers do not get the Pod's labels, so such a rule would count only the old Pods.
void note_rules_on_own_labels(const EnginePod& pod, Draft& draft) {
  const std::pair<const char*, Json> rules[] = {
      {"podAffinity", dig(pod.spec, {"affinity", "podAffinity"})},
      {"podAntiAffinity", dig(pod.spec, {"affinity", "podAntiAffinity"})},
      {"topologySpreadConstraints", dig(pod.spec, {"topologySpreadConstraints"})}};
  for (const auto& [name, rule] : rules) {
    const std::string text = dump(rule);
    for (const auto& label : dig(pod.metadata, {"labels"}).items()) {
      if (!mentions(text, {dump(Json(label.key()))})) continue;
      draft.notes.push_back(
          fmt::format("podTemplate's {} selects by the label {}, which workers lack; to mean them, "
                      "select by {}.",
                      name, ellipsize(label.key(), 100), api::kLayoutLabel));
      break;
    }
  }
}

Json gpus_asked_by(const Json& container) {
  Json gpus = Json::object();
  for (const char* side : {"requests", "limits"}) {
    for (const auto& [name, amount] : dig(container, {"resources", side}).items()) {
      if (is_gpu_resource(name)) gpus[name] = parse_quantity(text_of(amount));
    }
  }
  return gpus;
}

BadInput unlike_the_leader(std::string_view what) {
  return BadInput(
      "leaderTemplate and workerTemplate differ in {}, and a replica's Pods are alike; make "
      "them the same",
      ellipsize(what, 100));
}

}  // namespace

void check_follower_container(const EnginePod& leader, const Json& container) {
  if (dig(container, {"image"}) != dig(leader.container, {"image"}))
    throw unlike_the_leader("the image");
  if (gpus_asked_by(container) != gpus_asked_by(leader.container))
    throw unlike_the_leader("the GPU limit");
}

void check_ray_follower(const EnginePod& leader, const Json& pod_template) {
  const Json& containers = list_in(dig(pod_template, {"spec"}), "containers");
  if (containers.empty()) throw BadInput("workerTemplate has no container");
  const auto ray = std::find_if(containers.begin(), containers.end(),
                                [](const Json& container) { return starts_ray(dump(container)); });
  const Json& container = ray == containers.end() ? containers.front() : *ray;
  check_follower_container(leader, container);
  for (const char* key : {"env", "envFrom"}) {
    const Json& ours = list_in(leader.container, key);
    for (const Json& entry : list_in(container, key)) {
      if (describes_the_group(entry) || std::count(ours.begin(), ours.end(), entry) > 0) continue;
      throw unlike_the_leader(entry.contains("name") ? dig_string(entry, {"name"})
                                                     : std::string(key));
    }
  }
}

std::optional<EnginePod> find_engine_in_pod(const Json& pod_template, const Environment& given,
                                            const engines::Engine* assumed) {
  std::optional<EnginePod> found;
  for (const Json& container : list_in(dig(pod_template, {"spec"}), "containers")) {
    Json references = Json::array();
    std::vector<PastedCommand> commands = commands_in(container, given, assumed, references);
    if (commands.empty()) continue;
    if (found) throw BadInput("several containers may start an engine; keep only one");
    found = EnginePod{dig(pod_template, {"metadata"}), dig(pod_template, {"spec"}), container,
                      std::move(commands), std::move(references)};
  }
  return found;
}

Json kept_mounts(const EnginePod& pod) {
  Json mounts = Json::array();
  for (const Json& mount : list_in(pod.container, "volumeMounts")) {
    if (dig(mount, {"mountPath"}) != "/dev/shm" && volume_of(pod, mount)) mounts.push_back(mount);
  }
  return mounts;
}

void keep_pod(const EnginePod& pod, int64_t gpus, Draft& draft) {
  keep_token_secret(pod, draft);
  refuse_secrets_of_init_containers(pod, draft);
  note_lost_parts(pod, draft);
  note_rules_on_own_labels(pod, draft);
  for (const Json& mount : list_in(pod.container, "volumeMounts")) {
    const Json* volume = volume_of(pod, mount);
    if (!volume || dig(mount, {"mountPath"}) != "/dev/shm") continue;
    if (const Json& size = dig(*volume, {"emptyDir", "sizeLimit"}); !size.is_null()) {
      draft.spec["gpus"]["resourcesPerGpu"]["sharedMemory"] = bytes_for_each_gpu(size, gpus);
    }
  }

  std::vector<std::string> dropped;
  Json container = kept_container(pod, take_resources(pod, gpus, draft), dropped);
  erase_empty(container);
  Json spec = pod.spec;
  // A Pod's own hostname and port are what let workers share a node, and followers find a leader.
  erase_keys(spec,
             {"hostNetwork", "hostIPC", "hostname", "subdomain", "terminationGracePeriodSeconds"},
             dropped);
  for (const char* key : {"containers", "restartPolicy"}) spec.erase(key);
  spec["volumes"] = kept_volumes(pod);
  if (!container.empty()) {
    container["name"] = api::kEngineContainer;
    spec["containers"].push_back(std::move(container));
  }
  erase_empty(spec);
  if (!spec.empty()) draft.spec["podTemplate"]["spec"] = std::move(spec);

  for (const auto& [key, value] : dig(pod.metadata, {"annotations"}).items()) {
    if (mentions(key, {"kubectl.kubernetes.io/", "leaderworkerset."})) continue;
    draft.spec["podTemplate"]["metadata"]["annotations"][key] = value;
  }
  // The old Service would select the new workers, past the gateway.
  if (!dig(pod.metadata, {"labels"}).empty()) dropped.emplace_back("labels");
  if (dropped.empty()) return;
  draft.notes.push_back(
      fmt::format("Dropped the Pod's {}: relayout sets these for a worker.", join_words(dropped)));
}

}  // namespace relayout::importer
