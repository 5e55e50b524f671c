#include "importer/draft.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "base/text.h"
#include "engines/reader.h"
#include "engines/writer.h"
#include "importer/refusals.h"
#include "importer/secrets.h"

namespace relayout::importer {
namespace {

// One node's part of a replica.
struct NodeDraft {
  Draft draft;
  int index = 0;
  bool is_headless = false;
  std::vector<std::vector<std::string>> arguments;
};

// A manifest gets committed and shared, so keys become references to Secrets.
void take_secrets(engines::Reader& in, Draft& draft) {
  const auto take = [&](std::string_view flag, std::initializer_list<std::string_view> variables) {
    bool found = in.peek(flag) != nullptr;
    in.drop(flag);
    for (const std::string_view name : variables) found |= in.take_variable(name).has_value();
    return found;
  };
  draft.has_api_key = take("--api-key", {"VLLM_API_KEY"});
  draft.has_api_key |= take("--api-key-file", {});
  if (take("--hf-token", {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})) {
    draft.spec["model"]["tokenSecret"]["name"] = "hf-token";
    draft.notes.push_back(
        "The hub token was left out. Store it: kubectl create secret generic hf-token "
        "--from-literal=token=TOKEN");
  }
  if (take("--admin-api-key", {})) {
    draft.notes.push_back(
        "The admin key was left out: the gateway keeps clients from the routes that it guards.");
  }
}

// Drops flags and variables, and says why.
void drop_all(engines::Reader& in, const std::vector<std::string_view>& names, std::string_view why,
              Draft& draft) {
  std::vector<std::string> dropped;
  for (const std::string_view name : names) {
    if (in.peek(name) || in.take_variable(name)) dropped.emplace_back(name);
    in.drop(name);
  }
  if (dropped.empty()) return;
  draft.notes.push_back(fmt::format("Dropped {}: {}.", join_words(dropped), why));
}

void drop_copies_of_secrets(const PastedCommand& pasted, engines::Reader& in, Draft& draft) {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : pasted.env) {
    if (holds_secret(value.text, draft.secrets)) names.push_back(name);
  }
  drop_all(in, names, "a manifest must not hold a key or a token", draft);
}

void take_placement(engines::Reader& in, const Surroundings& around, Draft& draft) {
  std::vector<std::string_view> address = {"--host", "--port"};
  std::ranges::copy(engines::kListenerFlags, std::back_inserter(address));
  address.emplace_back("--ssl-keyfile-password");
  drop_all(in, address,
           fmt::format("clients reach the layout's Service, by plain HTTP on port {}",
                       api::kGatewayPort),
           draft);
  drop_all(in,
           {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
            "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "ASCEND_RT_VISIBLE_DEVICES",
            "HABANA_VISIBLE_DEVICES", "--base-gpu-id", "--gpu-id-step", "--device-ids"},
           "Kubernetes picks the GPUs, unless gpus.claim.uuids does", draft);
  if (around.has_pod_network) return;
  drop_all(in,
           {"VLLM_HOST_IP", "SGLANG_HOST_IP", "NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME",
            "TP_SOCKET_IFNAME"},
           "a Pod has its own address and interface", draft);
}

// Ray's nodes are in no flag, but a LeaderWorkerSet counts them.
void take_nodes(engines::Reader& in, const Surroundings& around, api::WorkerSpec& workers,
                Draft& draft) {
  const int64_t gpus = gpus_per_replica(Json(workers).at("layout"));
  const int nodes = in.peek_count("--nnodes").value_or(around.ray_nodes);
  if (!workers.gpus.per_node && nodes > 1) {
    if (gpus % nodes != 0) {
      throw BadInput("{} nodes cannot share a replica of {} evenly; check the parallel sizes",
                     nodes, count_of(gpus, "GPU"));
    }
    workers.gpus.per_node = static_cast<int>(std::min<int64_t>(gpus / nodes, 1 << 20));
  }
  if (const auto local = in.peek_text("--data-parallel-size-local")) {
    throw BadInput(
        "--data-parallel-size-local {} does not divide {} into equal nodes; give each "
        "node the same number of ranks",
        ellipsize(*local, 100), count_of(workers.layout.ranks(), "rank"));
  }
  for (const char* flag : {"--nnodes", "--node-rank", "--headless", "--dist-init-addr",
                           "--master-addr", "--master-port", "--data-parallel-address",
                           "--data-parallel-rpc-port", "--data-parallel-start-rank"}) {
    in.drop(flag);
  }
  drop_all(in, {"--data-parallel-hybrid-lb", "--data-parallel-multi-port-external-lb"},
           "the gateway balances over the ranks, through one server", draft);
  if (!workers.gpus.per_node) return;

  draft.spec["gpus"]["perNode"] = *workers.gpus.per_node;
  draft.notes.push_back(fmt::format(
      "A replica is {} Pods of {}, and relayout gives them their ranks and their leader's address. "
      "Ask for your cluster's RDMA devices in podTemplate.",
      gpus / *workers.gpus.per_node, count_of(*workers.gpus.per_node, "GPU")));
  bool had_ray = around.ray_nodes > 1;
  for (const char* flag : {"--distributed-executor-backend", "--data-parallel-backend"}) {
    if (in.peek_text(flag) == "ray") had_ray = in.take_text(flag).has_value();
  }
  if (had_ray) {
    draft.notes.emplace_back("Dropped Ray: the Pods join by --nnodes, which the image must know.");
  }
}

bool is_unresolved(const PastedCommand& pasted, std::string_view text) {
  return std::ranges::any_of(pasted.args, [&](const ShellWord& word) {
    return word.unresolved && (word.text == text || word.text.ends_with("=" + std::string(text)));
  });
}

void keep_arguments(const engines::Reader& in, NodeDraft& node) {
  for (const engines::Argument& argument : in.arguments()) {
    if (!argument.variable.empty()) continue;
    if (argument.flag.empty()) {
      throw BadInput("\"{}\" follows no flag that takes it; remove it, or check the quotes",
                     ellipsize(argument.words[0], 100));
    }
    node.arguments.push_back(argument.words);
    for (const std::string& word : argument.words) {
      node.draft.spec["engine"]["args"].push_back(engines::escape_dollars(word));
    }
  }
}

// Such as a chat template or a LoRA adapter, which only the user's own machine has.
void note_local_paths(const engines::Reader& in, Draft& draft) {
  for (const engines::Argument& argument : in.arguments()) {
    if (!argument.variable.empty()) continue;
    for (const std::string_view value : argument.values) {
      const std::string_view path = value.substr(value.find('=') + 1);
      const bool is_path = path.starts_with("./") || path.starts_with("../") ||
                           path.starts_with("~/") || path.starts_with('/') ||
                           path.ends_with(".jinja") || path.ends_with(".py");
      if (is_path && !draft.is_mounted(path)) {
        draft.notes.push_back(
            fmt::format("{} names {}: unless the image has that path, mount it with podTemplate.",
                        argument.flag, ellipsize(path, 200)));
      }
    }
  }
}

void keep_variables(const PastedCommand& pasted, const engines::Reader& in,
                    const Surroundings& around, Draft& draft) {
  std::set<std::string> unresolved;
  for (const auto& [name, value] : in.variables()) {
    const ShellWord& word = pasted.env.at(name);
    if (word.conditional) throw set_under_a_condition(name);
    if (word.unresolved) {
      unresolved.insert(name);
    } else {
      draft.spec["engine"]["env"].push_back(
          {{"name", name}, {"value", engines::escape_dollars(value)}});
    }
  }
  // Last and in their own order, since a variable can refer only to those before it.
  for (const Json& entry : around.references) {
    if (unresolved.erase(dig_string(entry, {"name"}))) draft.spec["engine"]["env"].push_back(entry);
  }
  for (const std::string& name : unresolved) {
    draft.notes.push_back(
        fmt::format("{} has no value here, and was left out of engine.env.", name));
  }
}

engines::Reader reader_of(const PastedCommand& pasted) {
  std::vector<std::string> args;
  for (const ShellWord& word : pasted.args) args.push_back(word.text);
  engines::Variables env;
  for (const auto& [name, value] : pasted.env) env.emplace_back(name, value.text);
  return {*pasted.engine, args, env};
}

NodeDraft read_node(const PastedCommand& pasted, const Surroundings& around,
                    const Secrets& secrets) {
  engines::Reader in = reader_of(pasted);
  refuse_hidden_flags(pasted, in);
  NodeDraft node{.draft = {.engine = pasted.engine,
                           .image = pasted.image,
                           .hardware_sign = hardware_sign_in(pasted, in),
                           .mounts = around.mounts,
                           .secrets = secrets,
                           .notes = pasted.notes},
                 .is_headless = in.peek("--headless") != nullptr};
  Draft& draft = node.draft;
  take_secrets(in, draft);
  drop_copies_of_secrets(pasted, in, draft);
  if (!draft.has_api_key && !pasted.key_source.empty()) {
    draft.has_api_key = true;
    draft.notes.push_back(
        fmt::format("{} may give the server an API key. If the server has none, remove "
                    "gateway.apiKeySecret.",
                    pasted.key_source));
  }
  take_placement(in, around, draft);
  refuse_what_is_unsure(pasted, in);

  api::WorkerSpec workers;
  pasted.engine->read(in, workers);
  node.index = in.place().pod_index;
  take_nodes(in, around, workers, draft);
  keep_arguments(in, node);
  note_local_paths(in, draft);
  keep_variables(pasted, in, around, draft);

  if (!is_unresolved(pasted, workers.model.source)) draft.model = workers.model.source;
  if (workers.model.revision) draft.spec["model"]["revision"] = *workers.model.revision;
  if (!workers.model.served_name.empty()) {
    draft.spec["model"]["servedName"] = workers.model.served_name;
  }
  draft.spec["layout"] = Json(workers).at("layout");
  if (workers.layout.speculative) draft.spec["layout"]["speculative"].erase("positionMargin");
  if (workers.layout.replicas > 1) {
    draft.notes.push_back("Each data-parallel rank became a replica behind the gateway.");
  }
  return node;
}

// Every Pod gets the leader's flags and variables. A follower may lack some, such as the API's.
void check_follower(const NodeDraft& follower, const NodeDraft& leader) {
  const auto refuse = [&](std::string_view what) {
    throw BadInput(
        "the commands of nodes {} and {} differ in {}, and a replica's Pods are alike; "
        "make them the same",
        leader.index, follower.index, ellipsize(what, 100));
  };
  const Draft& ours = leader.draft;
  const Draft& theirs = follower.draft;
  if (theirs.engine != ours.engine || theirs.image != ours.image) refuse("the engine or image");
  if (theirs.model != ours.model) refuse("the model");
  if (theirs.spec.at("gpus") != ours.spec.at("gpus")) refuse("their GPUs");
  for (const auto& [field, value] : theirs.spec.at("layout").items()) {
    if (dig(ours.spec, {"layout", field}) != value) refuse(field);
  }
  for (const std::vector<std::string>& words : follower.arguments) {
    if (std::ranges::count(leader.arguments, words) > 0) continue;
    refuse(words[0].substr(0, words[0].find('=')));
  }
  const Json& env = dig(ours.spec, {"engine", "env"});
  for (const Json& entry : dig(theirs.spec, {"engine", "env"})) {
    if (std::count(env.begin(), env.end(), entry) == 0) refuse(dig_string(entry, {"name"}));
  }
}

}  // namespace

bool Draft::is_mounted(std::string_view path) const {
  return std::ranges::any_of(mounts, [&](const std::string& mount) {
    return (std::string(path) + "/").starts_with(mount.ends_with('/') ? mount : mount + "/");
  });
}

int64_t gpus_per_replica(const Json& layout) {
  int64_t gpus = 1;
  for (const char* field : {"tensorParallel", "dataParallel", "pipelineParallel"}) {
    // The schema refuses far less, later.
    gpus *= std::clamp<int64_t>(dig_int(layout, {field}, 1), 1, 1 << 10);
  }
  return gpus;
}

Draft draft_from_commands(const std::vector<PastedCommand>& commands, const Surroundings& around) {
  // A follower may have the variable that only its leader uses as a key.
  Secrets secrets;
  for (const PastedCommand& pasted : commands) collect_secrets(pasted, reader_of(pasted), secrets);
  std::vector<NodeDraft> nodes;
  for (const PastedCommand& pasted : commands) nodes.push_back(read_node(pasted, around, secrets));
  // The leader comes first, and stays first where no rank is known.
  std::ranges::iter_swap(nodes.begin(), std::ranges::min_element(nodes, {}, &NodeDraft::index));
  std::set<int> indexes;
  for (const NodeDraft& node : nodes) indexes.insert(node.index);

  // In a workload, Kubernetes fills in the followers' ranks.
  const bool repeats = indexes.size() < nodes.size();
  const auto is_whole = [](const NodeDraft& node) { return !node.draft.spec.contains("gpus"); };
  if (nodes.size() > 1 &&
      (std::ranges::any_of(nodes, is_whole) || (repeats && !around.is_one_replica))) {
    throw BadInput("this starts several engines; import one command at a time");
  }
  if (nodes[0].is_headless) {
    throw BadInput(
        "--headless starts a follower, which lacks the API's settings; import the "
        "command of node 0");
  }
  for (const NodeDraft& follower : std::span(nodes).subspan(1)) check_follower(follower, nodes[0]);
  return std::move(nodes[0].draft);
}

}  // namespace relayout::importer
