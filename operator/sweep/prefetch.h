// Pulls images and fills the weight cache while the present workers still serve.
#pragma once

#include <optional>
#include <string>

#include "sweep/context.h"

namespace relayout::sweep {

struct Prefetch {
  NamedWorkers layout;
  bool for_sweep = false;
  Json job;                       // the one to run now
  std::vector<std::string> done;  // Jobs that have finished on other nodes
  std::optional<Failure> failure;

  std::string job_name() const { return dig_string(job, {"metadata", "name"}); }
};

// Notes what has been fetched, and returns what must be before any worker stops. A candidate whose
// fetch fails is recorded as failed; the resting layout's is tried until it succeeds.
std::optional<Prefetch> advance_prefetch(const Context& context, Record& record);

// The commit that every worker of this model loads; empty until it has been resolved.
std::string model_commit(const Record& record, const api::Model& model);

bool is_prefetch_name(std::string_view layout_name, std::string_view job);

}  // namespace relayout::sweep
