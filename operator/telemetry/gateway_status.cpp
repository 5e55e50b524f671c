#include "telemetry/gateway_status.h"

#include "base/json.h"
#include "kube/fetch.h"

namespace relayout::telemetry {
namespace {

template <typename Integer>
Integer count_at(const Json& object, const char* key) {
  check_integers<Integer>(object.at(key));
  return object.at(key).get<Integer>();
}

}  // namespace

GatewayStatus parse_gateway_status(std::string_view body) {
  const Json json = parse_json(body, "a gateway's status");
  try {
    GatewayStatus status{.outside_requests = count_at<int64_t>(json, "outsideRequests"),
                         .bench_requests = count_at<int64_t>(json, "benchRequests"),
                         .refusing_outside = json.at("refusingOutside").get<bool>()};
    dig(json, {"secondsSinceOutsideRequest"}).get_to(status.seconds_since_outside_request);
    for (const Json& worker : json.at("workers").get_ref<const Json::array_t&>()) {
      status.workers.push_back({worker.at("name").get<std::string>(),
                                worker.at("routed").get<bool>(),
                                count_at<int>(worker, "inFlight")});
    }
    return status;
  } catch (const Json::exception& error) {
    throw Error("not a gateway's status: {}", error.what());
  }
}

GatewayStatus gateway_status(const std::string& admin_url, const std::string& key,
                             Duration timeout) {
  const std::string url = admin_url + "/status";
  const auto response = kube::fetch(
      {.url = url, .headers = {{"Authorization", "Bearer " + key}}, .timeout = timeout});
  if (response.status != 200) throw Error("{} answered with HTTP {}", url, response.status);
  try {
    return parse_gateway_status(response.body);
  } catch (const Error& error) {
    throw Error("{}: {}", url, error.what());
  }
}

}  // namespace relayout::telemetry
