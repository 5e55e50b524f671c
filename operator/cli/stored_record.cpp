#include "cli/stored_record.h"

#include "kube/object.h"

namespace relayout::cli {

std::optional<planner::Record> stored_record(const Cluster& cluster, const Json& layout) {
  const std::optional<Json> config_map = cluster.client->get(
      kube::kConfigMaps, kube::namespace_name(layout), planner::record_name(kube::name(layout)));
  if (!config_map || !kube::is_controlled_by(*config_map, layout)) return std::nullopt;
  return planner::read_record(*config_map);
}

}  // namespace relayout::cli
