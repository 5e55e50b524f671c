#include "tests/controller/test_api.h"

#include <algorithm>

#include "api/names.h"
#include "kube/object.h"
#include "kube/resource.h"

namespace relayout::controller {

Json deletion_mark(Time now, int64_t grace_seconds) {
  return {{"metadata",
           {{"deletionTimestamp", Time{now + std::chrono::seconds{grace_seconds}}},
            {"deletionGracePeriodSeconds", grace_seconds}}}};
}

std::string TestApi::path_of(const Json& object) {
  return kube::resource_of(object).path(kube::namespace_name(object), kube::name(object));
}

Json& TestApi::add(Json object) {
  touch(object);
  object["metadata"]["uid"] = fmt::format("uid-{}", version_);
  object["metadata"]["generation"] = 1;
  object["metadata"]["creationTimestamp"] = now;
  const std::string path = path_of(object);
  return objects[path] = std::move(object);
}

Json* TestApi::find(const std::string& kind, const std::string& name) {
  for (Json* object : all(kind)) {
    if (kube::name(*object) == name) return object;
  }
  return nullptr;
}

std::vector<Json*> TestApi::all(const std::string& kind, const std::string& component) {
  std::vector<Json*> found;
  for (auto& [path, object] : objects) {
    if (kube::kind(object) != kind) continue;
    if (component.empty() || kube::label(object, api::kComponentLabel) == component) {
      found.push_back(&object);
    }
  }
  return found;
}

Cached TestApi::cache_of(const Json& layout) const {
  Cached cached{std::make_shared<const Json>(layout)};
  for (const auto& [path, object] : objects) {
    if (kube::kind(object) != "Secret" && has_labels_of(object, layout)) {
      cached.children.push_back(std::make_shared<const Json>(object));
    }
  }
  return cached;
}

kube::Response TestApi::send(const kube::Request& request) {
  const size_t mark = std::min(request.path.find('?'), request.path.size());
  Target target{request.path.substr(0, mark), request.path.substr(mark)};
  if (request.method == "GET") {
    const bool is_previous = target.query.find("previous=true") != std::string::npos;
    for (const auto& [pod, log] : logs) {
      if (!target.path.ends_with(fmt::format("/pods/{}/log", pod))) continue;
      return {200, has_restarted.contains(pod) && !is_previous ? "Loading" : log};
    }
    return read(request, target);
  }
  // Nothing depends on an event, so losing one is no fault worth trying.
  if (target.path.ends_with("/events")) return {200, "{}"};

  target.is_dry_run = target.query.find("dryRun") != std::string::npos;
  target.is_status = target.path.ends_with("/status");
  if (target.is_status) target.path.resize(target.path.rfind('/'));
  if (request.method == "POST") target.path += "/" + kube::name(Json::parse(request.body));
  before_write(++writes);
  kube::Response response = write(request, target);
  after_write(writes);
  return response;
}

}  // namespace relayout::controller
