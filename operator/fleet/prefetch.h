// Pulls images and fills the weight cache while the present workers still serve.
#pragma once

#include "cluster/action.h"
#include "fleet/health.h"

namespace relayout::fleet {

// One node after another, so that a shared cache is filled once.
struct Prefetch {
  NamedWorkers layout;
  std::vector<std::string> done;        // Jobs that have finished on other nodes
  std::string job;                      // the one to run now
  std::string node;                     // empty for any
  std::vector<std::string> fetched_on;  // the nodes of those Jobs, as far as they are known
  std::optional<Failure> failure;
  // The other two fetch nothing: see workloads::probe_job().
  enum class Purpose { kFetch, kDigest, kConfig } purpose = Purpose::kFetch;
};

// Notes what has been fetched for any layout of the spec, and why `resting` cannot be.
void note_fetches(const Context& context, const NamedWorkers& resting, FleetRecord& record);

// None once the layout can start without a download.
std::optional<Prefetch> next_prefetch(const Context& context, const FleetRecord& record,
                                      const NamedWorkers& layout);

// Starts its Job, again if that fails, and deletes those of other fetches.
void add_prefetch_actions(cluster::Actions& actions, const Context& context,
                          const FleetRecord& record, const std::optional<Prefetch>& prefetch);

// What the record files a model under.
std::string model_key(const api::Model& model);

// Whether a revision is one that cannot move.
bool is_commit(std::string_view revision);

// The commit that every worker of this model loads; empty until it has been resolved.
std::string model_commit(const FleetRecord& record, const api::Model& model);

std::string prefetch_name(std::string_view layout_name, std::string_view purpose);
bool is_prefetch_name(std::string_view layout_name, std::string_view job);

}  // namespace relayout::fleet
