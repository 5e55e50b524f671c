#include "controller/ejection_watch.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "api/names.h"
#include "base/text.h"
#include "base/url.h"
#include "http/fetch.h"
#include "kube/object.h"
#include "kube/timing.h"
#include "protocol/gateway_names.h"

namespace relayout::controller {
namespace {

constexpr Duration kEjectionPoll = std::chrono::seconds{10};

// Always the same replica's, so that status does not swing between two views.
std::string url_of_ejected(const std::vector<kube::ObjectPtr>& children) {
  std::string first;
  for (const kube::ObjectPtr& child : children) {
    const Json& component = dig(*child, {"metadata", "labels", api::kComponentLabel});
    const std::string ip = dig_string(*child, {"status", "podIP"});
    if (component != api::kGatewayComponent || ip.empty() || kube::is_deleting(*child) ||
        !kube::condition_is_true(*child, "Ready")) {
      continue;
    }
    const std::string url = fmt::format(
        "http://{}{}", HostPort{ip, api::kGatewayAdminPort}.to_string(), protocol::kEjectedPath);
    if (first.empty() || url < first) first = url;
  }
  return first;
}

Ejected ask_for_ejected(const std::string& url) {
  const http::Response response =
      http::fetch({.url = url, .timeout = std::chrono::seconds{1}, .max_bytes = size_t{1} << 20});
  if (response.status != 200) return {};
  const Json reasons = parse_json(response.body, url);
  Ejected ejected;
  for (const auto& [name, reason] : reasons.items()) {
    if (reason.is_string()) ejected[name] = ellipsize(reason.get<std::string>(), 40);
  }
  return ejected;
}

}  // namespace

Ejected EjectionWatch::follow(const std::string& key,
                              const std::vector<kube::ObjectPtr>& children) {
  std::string url = url_of_ejected(children);
  const Lock lock(mutex_);
  if (url.empty()) {
    gateways_.erase(key);
    return {};
  }
  gateways_[key].url = std::move(url);
  return gateways_[key].ejected;
}

void EjectionWatch::run(const std::function<void(const std::string& key)>& on_change,
                        const std::stop_token& stop) {
  while (kube::sleep_for(kEjectionPoll, stop)) {
    for (const auto& [key, gateway] : copy()) {
      if (stop.stop_requested()) return;
      try {
        if (store(key, ask_for_ejected(gateway.url))) on_change(key);
      } catch (const Error& error) {
        spdlog::debug("{}: {}", key, error.what());
      }
    }
  }
}

std::map<std::string, EjectionWatch::Gateway> EjectionWatch::copy() const {
  const Lock lock(mutex_);
  return gateways_;
}

bool EjectionWatch::store(const std::string& key, const Ejected& ejected) {
  const Lock lock(mutex_);
  const auto gateway = gateways_.find(key);
  return gateway != gateways_.end() && std::exchange(gateway->second.ejected, ejected) != ejected;
}

}  // namespace relayout::controller
