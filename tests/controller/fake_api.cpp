#include "tests/controller/fake_api.h"

#include <algorithm>

#include "api/names.h"
#include "base/url.h"
#include "kube/object.h"

namespace relayout::controller {
namespace {

kube::Response reply_with(const Json& body) { return {200, dump(body)}; }

kube::Response status_reply(int code, const std::string& reason,
                            const std::string& message = "no") {
  return {code,
          dump({{"kind", "Status"}, {"code", code}, {"reason", reason}, {"message", message}})};
}

bool fails_precondition(const Json& sent, const Json& stored) {
  return std::ranges::any_of(std::array{"uid", "resourceVersion"}, [&](const char* key) {
    return sent.contains(key) && sent[key] != stored["metadata"][key];
  });
}

}  // namespace

kube::Response FakeApi::read(const kube::Request&, const Target& target) {
  const std::string& path = target.path;
  if (target.query.find("labelSelector") == std::string::npos) {
    return objects.contains(path) ? reply_with(objects[path]) : status_reply(404, "NotFound");
  }
  Json items = Json::array();
  for (const auto& [key, object] : objects) {
    const bool labelled = kube::label(object, api::kManagedByLabel) == api::kManagedBy;
    const std::string of_one = url_escape(fmt::format("{}=", api::kLayoutLabel));
    const bool selected = target.query.find(of_one) == std::string::npos ||
                          target.query.ends_with(of_one + kube::label(object, api::kLayoutLabel));
    if (labelled && selected && key.starts_with(path + "/")) items.push_back(object);
  }
  return reply_with({{"items", items}});
}

kube::Response FakeApi::write(const kube::Request& request, const Target& target) {
  const std::string& path = target.path;
  const Json body = Json::parse(request.body);
  const bool is_apply = request.content_type.starts_with("application/apply");
  const bool exists = objects.contains(path);

  if (request.method == "POST" || (is_apply && !exists)) {
    if (const auto why = admission(body); !why.empty()) return status_reply(403, "Forbidden", why);
    if (exists) return status_reply(409, "AlreadyExists");
    return reply_with(target.is_dry_run ? body : add(body));
  }
  if (!exists) return status_reply(404, "NotFound");
  Json& stored = objects[path];
  const bool deletes = request.method == "DELETE";
  if (fails_precondition(dig(body, {deletes ? "preconditions" : "metadata"}), stored)) {
    return status_reply(409, "Conflict");
  }
  const int64_t grace =
      body.value("gracePeriodSeconds", dig_int(stored, {"spec", "terminationGracePeriodSeconds"}));
  if (deletes && (kube::kind(stored) != "Pod" || dig(body, {"gracePeriodSeconds"}) == 0)) {
    objects.erase(path);
    return reply_with(Json::object());
  }
  if (is_apply) stored["metadata"].erase("labels");
  if (target.is_status) stored.erase("status");
  stored.merge_patch(deletes ? deletion_mark(now, grace) : body);
  touch(stored);
  return reply_with(stored);
}

}  // namespace relayout::controller
