// The workers that exist, held against the layout that should be running at this moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sweep/action.h"
#include "sweep/context.h"
#include "sweep/rollout.h"

namespace relayout::sweep {

struct Target : NamedWorkers {
  enum class Role {
    kResting,  // the spec, with the promotion if there is one
    kStandIn,  // the last ready layout, while the right one cannot run
    kTrial,    // the sweep's choice
  };
  Role role = Role::kResting;
  std::vector<std::string> nodes;
  std::string launch;
  int pass = 0;         // 0 unless it is being measured
  bool vetted = false;  // a worker must answer test requests before it gets real ones
};

struct Fleet {
  Target target;
  std::vector<Seat> seats;
  std::vector<const Pod*> wanted;
  int ready = 0;         // of the wanted
  int serving = 0;       // of all
  bool settled = false;  // every seat serves, and no other worker is left
  std::optional<Failure> failure;
};

// `fetching` keeps the last ready layout in place. Nothing should run yet if there is none.
std::optional<Fleet> survey(const Context& context, const Record& record, bool fetching);

// Keeps the last ready layout, the rejection of one that cannot start, and the last outage.
void note_serving(const Context& context, const Fleet& fleet, Record& record);

void add_worker_actions(Actions& actions, const Context& context, const Record& record,
                        const Fleet& fleet);

// Sends a worker a few test requests.
Vetting vet(const Context& context, const Fleet& fleet, const Pod& pod);

// The nodes that hold the wanted workers, sorted.
std::vector<std::string> nodes_of(const Fleet& fleet);

bool refuses_outside(const Context& context, const Record& record, const Fleet& fleet);

// Whether the Pod is unschedulable for want of GPUs that stopping other workers would free.
bool is_crowded_out(const Pod& pod, const api::Gpus& gpus);

// A quota gets a deleted Pod's share back a moment late, so its refusal is not believed at once.
bool awaits_quota(const Context& context, const Record& record);

}  // namespace relayout::sweep
