#include <fmt/format.h>

#include "api/spec.h"

namespace relayout::api {

std::string Layout::parallelism() const {
  std::string text = fmt::format("TP{}", tensor_parallel);
  if (ranks() > 1) text += fmt::format("×DP{}", ranks());
  if (stages() > 1) text += fmt::format("×PP{}", stages());
  return text;
}

Topology WorkerSpec::topology() const {
  const int width = layout.gpus_per_replica();
  int in_pod = std::min(width, gpus.per_node.value_or(width));
  while (width % in_pod != 0) --in_pod;
  return {.replicas = layout.replicas, .pods_per_replica = width / in_pod, .gpus_per_pod = in_pod};
}

std::string WorkerSpec::shape() const {
  return fmt::format("{}×{}", layout.replicas, layout.parallelism());
}

}  // namespace relayout::api
