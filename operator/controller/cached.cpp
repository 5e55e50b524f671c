#include "controller/cached.h"

#include "api/names.h"
#include "kube/object.h"

namespace relayout::controller {

std::string children_selector() {
  return fmt::format("{}={},{}", api::kManagedByLabel, api::kManagedBy, api::kLayoutLabel);
}

std::string children_selector(const Json& layout) {
  return children_selector() + "=" + api::label_value(kube::name(layout));
}

bool has_labels_of(const Json& child, const Json& layout) {
  return kube::label(child, api::kManagedByLabel) == api::kManagedBy &&
         kube::label(child, api::kLayoutLabel) == api::label_value(kube::name(layout));
}

std::string layout_key(const Json& layout) {
  return kube::namespace_name(layout) + "/" + api::label_value(kube::name(layout));
}

std::string layout_key_of_child(const Json& child) {
  return kube::namespace_name(child) + "/" + kube::label(child, api::kLayoutLabel);
}

}  // namespace relayout::controller
