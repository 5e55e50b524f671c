#include "protocol/gateway_status.h"

#include "base/json.h"

namespace relayout::protocol {

BOOST_DESCRIBE_STRUCT(WorkerStatus, (), (name, routed, in_flight))
BOOST_DESCRIBE_STRUCT(GatewayStatus, (),
                      (workers, outside_requests, bench_requests, seconds_since_outside_request,
                       refusing_outside))

std::string format_gateway_status(const GatewayStatus& status) {
  Json json = status;
  json.emplace("secondsSinceOutsideRequest", nullptr);  // Null, not absent, before the first.
  return dump(json);
}

GatewayStatus parse_gateway_status(std::string_view body, std::string_view source) {
  const Json json = parse_json(body, source, {.values = 100'000});
  try {
    const auto status = json.get<GatewayStatus>();
    const Json fields = Json(status).flatten();
    for (const auto& [path, value] : fields.items()) {
      if (json.value(Json::json_pointer(path), Json()).is_null()) throw Error("it lacks {}", path);
    }
    return status;
  } catch (const std::exception& error) {
    throw BadInput("{}: not a gateway's status: {}", source, error.what());
  }
}

}  // namespace relayout::protocol
