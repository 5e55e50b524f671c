#include "cli/cluster_options.h"

#include "base/suggest.h"
#include "kube/config.h"
#include "kube/object.h"

namespace relayout::cli {

Json Cluster::get_layout(const std::string& name) const {
  if (name.empty()) throw BadInput("the ServingLayout's name is empty");
  if (auto layout = client->get(kube::kServingLayouts, namespace_name, name)) return *layout;
  if (!client->serves(kube::kServingLayouts)) {
    throw Error("relayout is not installed in this cluster: it has no ServingLayout API");
  }
  std::vector<std::string> names;
  try {
    for (const Json& other : client->list({kube::kServingLayouts, namespace_name})) {
      names.push_back(kube::name(other));
    }
  } catch (const kube::ApiError&) {
    // The hint is not worth a permission of its own.
    names.clear();
  }
  const std::string hint = did_you_mean(name, names);
  throw Error("there is no ServingLayout \"{}\" in the namespace {}{}", name, namespace_name,
              hint.empty() ? "; `kubectl get slay -A` lists them" : hint);
}

void ClusterOptions::add_to(CLI::App& command) {
  command.add_option("-n,--namespace", namespace_name, "Namespace (default: the context's)")
      ->type_name("NAME")
      ->group("Cluster");
  command.add_option("--context", context, "Context of the kubeconfig (default: the current one)")
      ->type_name("NAME")
      ->group("Cluster");
  command.add_option("--kubeconfig", kubeconfig, "Default: $KUBECONFIG, or else ~/.kube/config")
      ->type_name("FILE")
      ->group("Cluster");
}

Cluster ClusterOptions::connect() const {
  const kube::Config config = kube::load_config({kubeconfig, context});
  return {std::make_unique<kube::Client>(kube::connect(config)),
          namespace_name.empty() ? config.namespace_name : namespace_name};
}

std::optional<planner::Record> stored_record(const Cluster& cluster, const Json& layout) {
  const std::optional<Json> config_map = cluster.client->get(
      kube::kConfigMaps, kube::namespace_name(layout), planner::record_name(kube::name(layout)));
  if (!config_map || !kube::is_controlled_by(*config_map, layout)) return std::nullopt;
  return planner::read_record(*config_map);
}

}  // namespace relayout::cli
