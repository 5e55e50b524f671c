// What the informers hold of one layout, and how they select and group it.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "kube/resource.h"

namespace relayout::controller {

// The workers that the gateway keeps requests from, with its reason for each.
using Ejected = std::map<std::string, std::string>;

// A layout and the objects with its label, as the informers last saw them: possibly out of date.
struct Cached {
  std::shared_ptr<const Json> layout;
  std::vector<std::shared_ptr<const Json>> children;
  Ejected ejected;
};

// In the order to read them: a Job before the result that it writes, so that a finished one's is
// always seen, and owners before their Pods. Never Secrets: to list some takes the right to read
// all.
inline constexpr std::array kChildResources{
    kube::kJobs,          kube::kConfigMaps,   kube::kDeployments,
    kube::kPods,          kube::kServices,     kube::kServiceAccounts,
    kube::kRoles,         kube::kRoleBindings, kube::kPodDisruptionBudgets,
    kube::kResourceClaims};

// Clusters before 1.34 have no ResourceClaims.
inline bool may_be_unserved(const kube::Resource& resource) {
  return resource == kube::kResourceClaims;
}

// Label selectors: for the children of all layouts, and of one.
std::string children_selector();
std::string children_selector(const Json& layout);
// Whether the latter selects it.
bool has_labels_of(const Json& child, const Json& layout);

// "NAMESPACE/LABEL". Children know a layout only by their label, which shortens a long name.
std::string layout_key(const Json& layout);
std::string layout_key_of_child(const Json& child);

}  // namespace relayout::controller
