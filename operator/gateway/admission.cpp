#include "gateway/admission.h"

#include <fmt/format.h>

#include <algorithm>

#include "gateway/heads.h"
#include "gateway/paths.h"
#include "gateway/transcript.h"

namespace relayout::gateway {
namespace {

// A browser sends no key with it.
bool is_preflight(const http::Head& request) {
  return request.method == "OPTIONS" && request.body.done() &&
         !request.find("Access-Control-Request-Method").empty();
}

size_t largest_body(const Limits& limits) {
  return std::min(limits.max_body_bytes, limits.max_buffered_bytes);
}

}  // namespace

Key client_of(const http::Head& request, const KeyRing& keys) {
  if (!keys.configured()) return 0;
  for (const auto key : {bearer_token(request.find("Authorization")), request.find("X-Api-Key")}) {
    if (keys.accepts(key)) return hash_bytes(key, 0);
  }
  return 0;
}

std::optional<Refusal> refusal_of(const http::Head& request, const ClientRequest& known,
                                  const Shared& shared) {
  const bool from_bench = known.from_bench;
  const auto target = origin_form(request.target);
  if (!target || request.method == "CONNECT") {
    return Refusal{400, "bad_request", "The request's target must be a path."};
  }
  if (!from_bench && shared.api_keys.configured() && known.client == 0 && !is_preflight(request)) {
    return Refusal{401, "invalid_api_key",
                   "The API key is missing or wrong. Send it as \"Authorization: Bearer KEY\"."};
  }
  if (known.path == "/metrics") {
    return Refusal{403, "administrative_route",
                   "These would be one worker's metrics, and then another's. Scrape each worker, "
                   "and the gateway's own on its admin port (--admin-listen; 8001 in a cluster)."};
  }
  if (is_administrative(request.method, path_of(*target))) {
    return Refusal{403, "administrative_route",
                   "The gateway does not forward an engine's administrative routes. Send this "
                   "request to a worker directly."};
  }
  if (!from_bench && shared.traffic.refusing_outside()) {
    return Refusal{
        503, "sweep_in_progress",
        "The workers are being benchmarked, and take no other requests until that ends."};
  }
  if (!request.find("Expect").empty() && !request.http10 && !request.expects_continue()) {
    return Refusal{417, "bad_expectation", "The only expectation supported is 100-continue."};
  }
  const Limits& limits = shared.options.limits;
  if (request.body.remaining() > largest_body(limits)) return body_too_large(limits);
  if (!shared.budget.has_room_for(request.body.remaining())) return buffers_full();
  return std::nullopt;
}

Refusal body_too_large(const Limits& limits) {
  return {413, "body_too_large",
          fmt::format("The request's body is over the limit of {} bytes.", largest_body(limits))};
}

Refusal buffers_full() {
  return {503, "buffers_full", "The gateway holds too many requests' bodies. Try again shortly."};
}

Refusal unknown_response() {
  return {404, "response_not_found", "No stored response with that id is known for this API key."};
}

std::string format_own_response(http::Response response, std::string_view request_id,
                                bool with_body, bool keep_alive) {
  auto& [status, headers, body] = response;
  headers.push_back({"Content-Length", std::to_string(body.size())});
  headers.push_back({std::string(kRequestIdHeader), std::string(request_id)});
  if (status == 401) headers.push_back({"WWW-Authenticate", "Bearer"});
  if (status == 503) headers.push_back({"Retry-After", "5"});
  if (!keep_alive) headers.push_back({"Connection", "close"});
  return http::format_head(status, headers).append(http::kLineEnd).append(with_body ? body : "");
}

}  // namespace relayout::gateway
