#pragma once

#include <string>

#include "base/url.h"
#include "kube/client.h"

namespace relayout::sim {

struct ExporterOptions {
  HostPort address;
  std::string namespace_name;
  std::string node = "simulated";
  int gpus = 8;
};

// Stands in for dcgm-exporter until SIGTERM, with what the namespace's simulated workers last said.
void run_exporter(kube::Client& client, const ExporterOptions& options);

}  // namespace relayout::sim
