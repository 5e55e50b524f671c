#include "controller/writer.h"

#include <spdlog/spdlog.h>

#include "api/names.h"
#include "base/encoding.h"
#include "kube/object.h"
#include "workloads/serving.h"

namespace relayout::controller {
namespace {

using ActionVerb = cluster::Action::Verb;

bool mentions(const kube::ApiError& error, std::string_view words) {
  return std::string_view{error.what()}.find(words) != std::string_view::npos;
}

// The object is at fault or is not allowed, as opposed to the moment being a bad one.
bool is_refusal(const kube::ApiError& error) {
  if (error.namespace_is_going()) return false;
  // An apply with an unknown field, or a value of the wrong type, is answered with 500.
  if (mentions(error, "failed to create typed patch object")) return true;
  return error.code() == 400 || error.code() == 403 || error.code() == 404 || error.code() == 422;
}

bool is_over_quota(const kube::ApiError& error) { return mentions(error, "exceeded quota"); }

cluster::ApiRefusal refusal_of(const Json& object, const kube::ApiError& error) {
  return {
      {api::Reason::kRefused, fmt::format("The API server refuses {} {}: {}.", kube::kind(object),
                                          kube::name(object), error.what())},
      kube::kind(object),
      kube::name(object),
      is_over_quota(error)};
}

}  // namespace

Json Writer::owned(Json object) const {
  object["metadata"]["namespace"] = kube::namespace_name(layout_);
  object["metadata"]["ownerReferences"] = Json::array({kube::owner_reference(layout_)});
  return object;
}

// Without one of these, an object of ours is out of sight, and so is taken to be missing.
void Writer::restore_labels(const Json& holder, const Json& wanted) {
  Json labels;
  for (const char* key : {api::kManagedByLabel, api::kLayoutLabel, api::kComponentLabel}) {
    if (kube::label(holder, key) != kube::label(wanted, key))
      labels[key] = kube::label(wanted, key);
  }
  if (labels.empty()) return;
  client_.merge_patch(kube::resource_of(holder), kube::namespace_name(layout_), kube::name(holder),
                      {{"metadata", {{"uid", kube::uid(holder)}, {"labels", labels}}}});
}

// Refuses a name that somebody else's object has.
std::optional<cluster::ApiRefusal> Writer::claim_name(const Json& object) {
  const std::string name = kube::name(object);
  const auto holder = client_.get(kube::resource_of(object), kube::namespace_name(layout_), name);
  if (!holder) return std::nullopt;
  if (kube::is_controlled_by(*holder, layout_)) {
    restore_labels(*holder, object);
    return std::nullopt;
  }
  const Json& owner = kube::controller_owner(*holder);
  if (dig(owner, {"kind"}) == api::kKind && dig(owner, {"name"}) == kube::name(layout_)) {
    throw Error("{} {} is left from a deleted layout of this name", kube::kind(object), name);
  }
  return cluster::ApiRefusal{
      {api::Reason::kNameTaken,
       fmt::format("{} {} exists, and is not this layout's; remove it, or rename the layout.",
                   kube::kind(object), name)},
      kube::kind(object),
      name};
}

std::optional<cluster::ApiRefusal> Writer::write(const cluster::Action& action) {
  const Json& object = action.object;
  const std::string namespace_name = kube::namespace_name(layout_);
  switch (action.verb) {
    case ActionVerb::kTryCreate:
      client_.try_create(owned(object));
      break;
    case ActionVerb::kCreate:
      client_.create(owned(object));
      break;
    case ActionVerb::kApply:
      if (auto refusal = claim_name(object)) return refusal;
      // The gateway cannot start without its keys.
      if (kube::kind(object) == "Deployment") {
        if (const Json secret = keys(); !may_use(secret)) return claim_name(secret);
      }
      client_.apply(owned(object));
      break;
    case ActionVerb::kPatch:
      client_.merge_patch(kube::resource_of(object), namespace_name, kube::name(object), object);
      break;
    case ActionVerb::kDelete:
      client_.remove(owned(object), action.grace);
      break;
    case ActionVerb::kAdopt:
      adopt(object);
      break;
  }
  return std::nullopt;
}

std::optional<cluster::ApiRefusal> Writer::perform(const cluster::Action& action) {
  constexpr std::array kVerbs{"create", "try", "apply", "patch", "delete", "adopt"};
  spdlog::info("{}: {} {} {}", kube::key_of(layout_), kVerbs.at(static_cast<size_t>(action.verb)),
               kube::kind(action.object), kube::name(action.object));
  try {
    return write(action);
  } catch (const kube::ApiError& error) {
    // In a dry run the old workers still hold their names and their share of the quota.
    const bool dry_run = action.verb == ActionVerb::kTryCreate;
    if (dry_run && is_over_quota(error)) return std::nullopt;
    if (error.already_exists()) return claim_name(action.object);
    const bool makes =
        dry_run || action.verb == ActionVerb::kCreate || action.verb == ActionVerb::kApply;
    // A new namespace gets its default ServiceAccount a moment late.
    if (!makes || !is_refusal(error) || mentions(error, "serviceaccount \"default\"")) throw;
    return refusal_of(action.object, error);
  }
}

std::optional<cluster::ApiRefusal> Writer::save_record(const Json& record, const Json* stored) {
  Json object = owned(record);
  try {
    if (stored == nullptr) {
      client_.create(object);
    } else {
      object["metadata"]["resourceVersion"] = kube::resource_version(*stored);
      client_.update(object);
    }
  } catch (const kube::ApiError& error) {
    if (error.already_exists()) {
      if (auto refusal = claim_name(object)) return refusal;
    }
    if (!is_refusal(error) || error.not_found()) throw;
    return refusal_of(object, error);
  }
  return std::nullopt;
}

void Writer::adopt(const Json& orphan) {
  Json owners = dig(orphan, {"metadata", "ownerReferences"});
  owners.push_back(kube::owner_reference(layout_));
  client_.merge_patch(
      kube::resource_of(orphan), kube::namespace_name(layout_), kube::name(orphan),
      {{"metadata",
        {{"resourceVersion", kube::resource_version(orphan)}, {"ownerReferences", owners}}}});
}

// Makes the Secret if there is none.
Json Writer::keys() {
  const Json fresh =
      owned(workloads::keys_secret({.layout = kube::name(layout_)}, random_key(), random_key()));
  const std::optional<Json> secret =
      client_.get(kube::kSecrets, kube::namespace_name(layout_), kube::name(fresh));
  return secret ? *secret : client_.create(fresh);
}

// One from a backup has no owner, and cannot be given one: the operator may not change Secrets.
bool Writer::may_use(const Json& secret) const {
  return kube::is_controlled_by(secret, layout_) ||
         (kube::controller_owner(secret).is_null() &&
          kube::label(secret, api::kManagedByLabel) == api::kManagedBy);
}

std::string Writer::admin_key() {
  const Json secret = keys();
  if (!may_use(secret))
    throw Error("Secret {} exists, and is not this layout's", kube::name(secret));
  return base64_decode(dig_string(secret, {"data", "admin"}));
}

}  // namespace relayout::controller
