// What makes the Pods of a wide replica a group. The conventions are LeaderWorkerSet's and Kueue's.
#pragma once

#include <string>
#include <vector>

#include "api/problem.h"
#include "base/json.h"
#include "workloads/site.h"

namespace relayout::workloads {

// Only a group's Pods have these. The first is its leader's name.
inline constexpr char kGroupLabel[] = "relayout.dev/group";
inline constexpr char kGroupSizeLabel[] = "relayout.dev/group-size";
inline constexpr char kPodIndexLabel[] = "relayout.dev/pod-index";

// Kueue keeps a deleted Pod until it sees the successor, which here needs that Pod's name.
inline constexpr char kKueueFinalizer[] = "kueue.x-k8s.io/managed";

struct Membership {
  std::string leader;  // its Pod's name
  int size = 1;
  int pod_index = 0;
  int start = 0;  // tells this start of the group from those before it
};

// Changes a finished worker Pod into that member.
void join_group(Json& pod, const Site& site, const Membership& member);

// Gives each leader a name in DNS, from before it is ready until it has stopped.
Json groups_service(const Site& site);

// What a group's podTemplate may not set, with fields that start at "podTemplate".
std::vector<api::Problem> group_template_problems(const Json& pod_template);

}  // namespace relayout::workloads
