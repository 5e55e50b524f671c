// The kinds of object that relayout touches, and where the API serves them.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace relayout::kube {

struct Resource {
  std::string_view api_version;
  std::string_view kind;
  std::string_view plural;
  bool namespaced = true;

  bool operator==(const Resource&) const = default;

  // "/api/v1" or "/apis/batch/v1".
  std::string group_path() const;
  // An empty namespace means all of them; an empty name, the collection.
  std::string path(std::string_view namespace_name, std::string_view name = {}) const;
};

inline constexpr Resource kConfigMaps{"v1", "ConfigMap", "configmaps"};
inline constexpr Resource kNodes{"v1", "Node", "nodes", false};
inline constexpr Resource kPods{"v1", "Pod", "pods"};
inline constexpr Resource kSecrets{"v1", "Secret", "secrets"};
inline constexpr Resource kServiceAccounts{"v1", "ServiceAccount", "serviceaccounts"};
inline constexpr Resource kServices{"v1", "Service", "services"};
inline constexpr Resource kCustomResourceDefinitions{
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false};
inline constexpr Resource kDeployments{"apps/v1", "Deployment", "deployments"};
inline constexpr Resource kJobs{"batch/v1", "Job", "jobs"};
inline constexpr Resource kLeases{"coordination.k8s.io/v1", "Lease", "leases"};
inline constexpr Resource kEndpointSlices{"discovery.k8s.io/v1", "EndpointSlice", "endpointslices"};
inline constexpr Resource kEvents{"events.k8s.io/v1", "Event", "events"};
inline constexpr Resource kPodDisruptionBudgets{"policy/v1", "PodDisruptionBudget",
                                                "poddisruptionbudgets"};
inline constexpr Resource kRoleBindings{"rbac.authorization.k8s.io/v1", "RoleBinding",
                                        "rolebindings"};
inline constexpr Resource kRoles{"rbac.authorization.k8s.io/v1", "Role", "roles"};
inline constexpr Resource kServingLayouts{"relayout.dev/v1alpha1", "ServingLayout",
                                          "servinglayouts"};
inline constexpr Resource kResourceClaims{"resource.k8s.io/v1", "ResourceClaim", "resourceclaims"};
inline constexpr Resource kResourceSlices{"resource.k8s.io/v1", "ResourceSlice", "resourceslices",
                                          false};

// By the object's apiVersion and kind. Throws Error for one that is not listed above.
const Resource& resource_of(const Json& object);

}  // namespace relayout::kube
