#include "kube/object.h"

namespace relayout::kube {
namespace {

const Json& entry_with(const Json& list, std::string_view key, const Json& value) {
  static const Json kNone;
  if (!list.is_array()) return kNone;
  for (const Json& entry : list) {
    if (dig(entry, {key}) == value) return entry;
  }
  return kNone;
}

}  // namespace

std::string kind(const Json& object) { return dig_string(object, {"kind"}); }

std::string name(const Json& object) { return dig_string(object, {"metadata", "name"}); }

std::string namespace_name(const Json& object) {
  return dig_string(object, {"metadata", "namespace"});
}

std::string uid(const Json& object) { return dig_string(object, {"metadata", "uid"}); }

std::string resource_version(const Json& object) {
  return dig_string(object, {"metadata", "resourceVersion"});
}

int64_t generation(const Json& object) { return dig_int(object, {"metadata", "generation"}); }

std::string label(const Json& object, std::string_view key) {
  return dig_string(object, {"metadata", "labels", key});
}

std::string annotation(const Json& object, std::string_view key) {
  return dig_string(object, {"metadata", "annotations", key});
}

std::string key_of(const Json& object) { return namespace_name(object) + "/" + name(object); }

void drop_managed_fields(Json& object) {
  if (dig(object, {"metadata"}).is_object()) object["metadata"].erase("managedFields");
}

bool is_deleting(const Json& object) {
  return !dig(object, {"metadata", "deletionTimestamp"}).is_null();
}

const Json& controller_owner(const Json& object) {
  return entry_with(dig(object, {"metadata", "ownerReferences"}), "controller", true);
}

bool is_controlled_by(const Json& object, const Json& owner) {
  return !uid(owner).empty() && dig_string(controller_owner(object), {"uid"}) == uid(owner);
}

// No blockOwnerDeletion: it needs a further permission, and nothing waits for our children.
Json owner_reference(const Json& owner) {
  return {{"apiVersion", dig_string(owner, {"apiVersion"})},
          {"kind", kind(owner)},
          {"name", name(owner)},
          {"uid", uid(owner)},
          {"controller", true}};
}

const Json& condition(const Json& object, std::string_view type) {
  return entry_with(dig(object, {"status", "conditions"}), "type", type);
}

bool condition_is_true(const Json& object, std::string_view type) {
  return dig_string(condition(object, type), {"status"}) == "True";
}

}  // namespace relayout::kube
