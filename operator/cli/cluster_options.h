#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "kube/client.h"
#include "planner/record.h"

namespace relayout::cli {

struct Cluster {
  std::unique_ptr<kube::Client> client;
  std::string namespace_name;

  // Throws Error that says where it looked, and what is there.
  Json get_layout(const std::string& name) const;
};

// kubectl's -n, --context and --kubeconfig.
struct ClusterOptions {
  std::string namespace_name;
  std::string context;
  std::string kubeconfig;

  // `*this` must outlive the parse. The flags may also stand before the command's name.
  void add_to(CLI::App& command);

  // Reads the configuration, and sends nothing yet. Throws BadInput.
  Cluster connect() const;
};

// Empty until the operator has written one for this very layout. Throws BadInput if it is damaged.
std::optional<planner::Record> stored_record(const Cluster& cluster, const Json& layout);

}  // namespace relayout::cli
