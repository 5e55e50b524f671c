#include "kube/resource.h"

#include <array>

#include "base/url.h"

namespace relayout::kube {

std::string Resource::group_path() const {
  return fmt::format("/{}/{}", api_version == "v1" ? "api" : "apis", api_version);
}

std::string Resource::path(std::string_view namespace_name, std::string_view name) const {
  std::string path = group_path();
  if (namespaced && !namespace_name.empty()) path += "/namespaces/" + url_escape(namespace_name);
  path += fmt::format("/{}", plural);
  if (!name.empty()) path += "/" + url_escape(name);
  return path;
}

const Resource& resource_of(const Json& object) {
  static constexpr std::array kKnown{&kConfigMaps,
                                     &kNodes,
                                     &kPods,
                                     &kSecrets,
                                     &kServices,
                                     &kServiceAccounts,
                                     &kDeployments,
                                     &kJobs,
                                     &kLeases,
                                     &kEndpointSlices,
                                     &kEvents,
                                     &kRoleBindings,
                                     &kRoles,
                                     &kServingLayouts,
                                     &kResourceClaims,
                                     &kResourceSlices,
                                     &kPodDisruptionBudgets,
                                     &kCustomResourceDefinitions};
  const std::string api_version = dig_string(object, {"apiVersion"});
  const std::string kind = dig_string(object, {"kind"});
  for (const Resource* resource : kKnown) {
    if (resource->api_version == api_version && resource->kind == kind) return *resource;
  }
  throw Error("kind \"{}\" of \"{}\" is not one that relayout handles", kind, api_version);
}

}  // namespace relayout::kube
