// Reads a Kubernetes Deployment, StatefulSet or LeaderWorkerSet that runs an engine.
#pragma once

#include <string_view>

#include "importer/draft.h"

namespace relayout::importer {

bool is_kubernetes_manifest(std::string_view text);

// Throws BadInput unless exactly one of the text's objects is such a workload.
Draft draft_from_workload(std::string_view text, const engines::Engine* assumed);

}  // namespace relayout::importer
