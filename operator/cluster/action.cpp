#include "cluster/action.h"

#include "base/encoding.h"
#include "cluster/drift.h"
#include "workloads/parts.h"

namespace relayout::cluster {

Action metadata_patch(const Object& object, Json metadata) {
  metadata["name"] = object.name;
  metadata["uid"] = object.uid;
  return {Action::Verb::kPatch,
          {{"apiVersion", object.api_version}, {"kind", object.kind}, {"metadata", metadata}}};
}

Action deletion_of(const Object& object, std::optional<Duration> grace) {
  return {
      .verb = Action::Verb::kDelete, .object = metadata_patch(object, {}).object, .grace = grace};
}

Json config_map(const std::string& layout, const std::string& name, std::string_view component,
                Json data) {
  Json object = workloads::new_object({.layout = layout}, "v1", "ConfigMap", name, component);
  object["data"] = std::move(data);
  return object;
}

void apply_changed(Actions& actions, const Observed& seen, std::vector<Json> wanted) {
  for (Json& object : wanted) {
    const std::string hash = short_hash(dump(object));
    const std::string kind = dig_string(object, {"kind"});
    const Object* present = seen.find(kind, dig_string(object, {"metadata", "name"}));
    if (present != nullptr && present->terminating) continue;
    if (present != nullptr && present->applied == hash && covers(*present->body, object)) continue;
    object["metadata"]["annotations"][kAppliedAnnotation] = hash;
    // What follows refers to it by name. If that name is taken, our Pods would run under a
    // stranger's account, or send requests to a stranger's Service.
    const bool vital = present == nullptr && kind != "PodDisruptionBudget";
    actions.push_back({Action::Verb::kApply, std::move(object), vital});
  }
}

}  // namespace relayout::cluster
