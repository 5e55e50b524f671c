// Reads from a Pod's status that it will not get anywhere by itself, as soon as that is certain.
// Each message is a sentence.
#pragma once

#include "cluster/context.h"
#include "fleet/record.h"

namespace relayout::fleet {

using cluster::Context;
using cluster::Job;
using cluster::Pod;

// It cannot be scheduled, pulled or created, or a container beside its main one keeps exiting.
std::optional<Failure> blocked(const Context& context, const FleetRecord& record, const Pod& pod);

// Keeps the times that blocked() counts from.
void note_blocked_pods(const Context& context, FleetRecord& record);

// Why it last exited, from its log. Needs `pod.exit`.
Failure crash_of(const Pod& pod);

// Needs `pod.other_exit`.
Failure other_crash_of(const Pod& pod);

// For a Pod that has no node.
std::string describe_unscheduled(const Pod& pod);

// Its container did not exit: it was found gone, as after a reboot.
bool went_down_with_its_node(const Pod& pod);

bool has_served(const FleetRecord& record, const api::WorkerSpec& workers);

// Blocked, crashing or too slow to start. Workers that have served before may crash once.
std::optional<Failure> worker_failure(const Context& context, const FleetRecord& record,
                                      const Pod& pod, const api::WorkerSpec& workers);

// It has outlived its grace period, so it keeps its name and its share of the budget.
std::optional<std::string> stuck_terminating(const Context& context, const Pod& pod);

// A Job that failed, or whose Pod is blocked.
std::optional<Failure> job_failure(const Context& context, const FleetRecord& record,
                                   const Job& job);

}  // namespace relayout::fleet
