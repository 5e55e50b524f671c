// A manifest in the making, and how an engine's commands become one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/redact.h"
#include "importer/hardware.h"
#include "importer/pasted_command.h"

namespace relayout::importer {

struct Draft {
  const engines::Engine* engine = nullptr;
  std::string model;  // as the input has it
  std::string image;
  HardwareSign hardware_sign;
  std::string gpu_resource;  // if the input names it
  std::string kube_namespace;
  std::vector<std::string> mounts;
  bool has_api_key = false;
  Secrets secrets;  // the values that were left out
  Json spec = Json::object();
  std::vector<std::string> notes;

  bool is_mounted(std::string_view path) const;
};

// What a Kubernetes workload says beyond its commands.
struct Surroundings {
  bool is_one_replica = false;  // the commands are those of a leader and of its followers
  bool has_pod_network = false;
  int ray_nodes = 1;
  std::vector<std::string> mounts;
  Json references = Json::array();  // the entries of `env` that only Kubernetes can fill in
};

// Of a `layout` that no schema has checked yet.
int64_t gpus_per_replica(const Json& layout);

// From one command, or from one for each node of a replica. Throws BadInput.
Draft draft_from_commands(const std::vector<PastedCommand>& commands,
                          const Surroundings& around = {});

}  // namespace relayout::importer
