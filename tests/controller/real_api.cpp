#include "tests/controller/real_api.h"

#include "base/environment.h"
#include "kube/config.h"
#include "kube/object.h"
#include "tests/controller/fake_api.h"

namespace relayout::controller {
namespace {

// Without status, and without the metadata that the server keeps itself.
Json editable_part(Json object) {
  object.erase("status");
  for (const char* key : {"uid", "resourceVersion", "generation", "creationTimestamp"}) {
    object["metadata"].erase(key);
  }
  return object;
}

Json object_in(const kube::Response& response) {
  Json object = Json::parse(response.body);
  kube::drop_managed_fields(object);
  return object;
}

}  // namespace

RealApi::RealApi(const std::string& kubeconfig)
    : server_(kube::connect(kube::load_kubeconfig({kubeconfig}))) {
  now = std::chrono::floor<std::chrono::seconds>(wall_clock());
  namespace_name =
      kube::name(call("POST", "/api/v1/namespaces", {{"metadata", {{"generateName", "world-"}}}}));
  call("POST", fmt::format("/api/v1/namespaces/{}/serviceaccounts", namespace_name),
       {{"metadata", {{"name", "default"}}}});
}

kube::Response RealApi::read(const kube::Request& request, const Target&) {
  return server_->send(request);
}

kube::Response RealApi::write(const kube::Request& request, const Target& target) {
  kube::Response response = server_->send(request);
  if (!response.ok() || target.is_dry_run) return response;
  // The reply to a deletion does not tell whether the object is still there.
  note(target.path, request.method == "DELETE" ? server_->send({.path = target.path}) : response);
  return response;
}

void RealApi::publish() {
  for (const auto& [path, object] : stored_) {
    if (!objects.contains(path)) call("DELETE", path, {{"gracePeriodSeconds", 0}});
  }
  std::erase_if(stored_, [&](const auto& entry) { return !objects.contains(entry.first); });
  for (const auto& [path, object] : objects) {
    if (object != stored_[path]) publish(path, object);
  }
}

void RealApi::publish(const std::string& path, Json wanted) {
  Json& stored = stored_[path];
  if (stored.is_null()) {
    stored = call("POST", path.substr(0, path.rfind('/')), editable_part(wanted));
  } else if (const Json& node = dig(wanted, {"spec", "nodeName"});
             node != dig(stored, {"spec", "nodeName"})) {
    call("POST", path + "/binding",
         {{"metadata", {{"name", kube::name(wanted)}}}, {"target", {{"name", node}}}});
  } else if (editable_part(wanted) != editable_part(stored)) {
    stored = call("PATCH", path, editable_part(wanted));
  }
  if (wanted.contains("status") && wanted["status"] != dig(stored, {"status"})) {
    stored = call("PATCH", path + "/status", {{"status", wanted["status"]}});
  }
  objects[path] = stored;
}

// What a World does must be valid too, so a refusal fails the test.
Json RealApi::call(const std::string& method, const std::string& path, const Json& body) {
  const char* type = method == "PATCH" ? "application/merge-patch+json" : "application/json";
  const kube::Response response = server_->send({method, path, type, dump(body)});
  if (!response.ok()) throw std::logic_error(fmt::format("{} {}: {}", method, path, response.body));
  return object_in(response);
}

void RealApi::note(const std::string& path, const kube::Response& current) {
  if (current.ok()) {
    objects[path] = stored_[path] = object_in(current);
  } else if (current.status == 404) {
    objects.erase(path);
    stored_.erase(path);
  } else {
    throw std::logic_error(fmt::format("GET {}: {}", path, current.body));
  }
}

std::shared_ptr<TestApi> real_api_if_given() {
  const std::string kubeconfig = environment("RELAYOUT_TEST_KUBECONFIG");
  if (kubeconfig.empty()) return std::make_shared<FakeApi>();
  return std::make_shared<RealApi>(kubeconfig);
}

}  // namespace relayout::controller
