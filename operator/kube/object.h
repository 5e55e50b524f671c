// Any object's metadata. What is absent reads as empty; nothing here throws.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json.h"

namespace relayout::kube {

using ObjectPtr = std::shared_ptr<const Json>;

std::string kind(const Json& object);
std::string name(const Json& object);
std::string namespace_name(const Json& object);
std::string uid(const Json& object);
std::string resource_version(const Json& object);
int64_t generation(const Json& object);
std::string label(const Json& object, std::string_view key);
std::string annotation(const Json& object, std::string_view key);

// "namespace/name".
std::string key_of(const Json& object);

// They are up to half of an object, and nothing here reads them.
void drop_managed_fields(Json& object);

// It has a deletionTimestamp.
bool is_deleting(const Json& object);

// The owner reference marked `controller`, or null.
const Json& controller_owner(const Json& object);
bool is_controlled_by(const Json& object, const Json& owner);
// The entry for a child's metadata.ownerReferences that makes `owner` its controller.
Json owner_reference(const Json& owner);

// The entry of status.conditions, or null.
const Json& condition(const Json& object, std::string_view type);
bool condition_is_true(const Json& object, std::string_view type);

}  // namespace relayout::kube
