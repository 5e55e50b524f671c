#include "gateway/admission.h"

#include <fmt/format.h>

#include <algorithm>

#include "gateway/heads.h"
#include "gateway/paths.h"
#include "http/sse.h"

namespace relayout::gateway {
namespace {

bool has_api_key(const http::Head& request, const KeyRing& keys) {
  return !keys.configured() || keys.accepts(bearer_token(request.find("Authorization"))) ||
         keys.accepts(request.find("X-Api-Key"));
}

size_t largest_body(const Limits& limits) {
  return std::min(limits.max_body_bytes, limits.max_buffered_bytes);
}

}  // namespace

std::optional<Refusal> refusal_of(const http::Head& request, bool from_bench,
                                  const Shared& shared) {
  const auto target = origin_form(request.target);
  if (!target || request.method == "CONNECT") {
    return Refusal{400, "bad_request", "The request's target must be a path."};
  }
  if (!from_bench && !has_api_key(request, shared.api_keys)) {
    return Refusal{401, "invalid_api_key",
                   "The API key is missing or wrong. Send it as \"Authorization: Bearer KEY\"."};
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

std::string format_refusal(const Refusal& refusal, std::string_view request_id, bool with_body,
                           bool keep_alive) {
  auto [status, headers, body] =
      http::error_response(refusal.status, refusal.code, refusal.message);
  headers.push_back({"Content-Length", std::to_string(body.size())});
  headers.push_back({std::string(kRequestIdHeader), std::string(request_id)});
  if (status == 401) headers.push_back({"WWW-Authenticate", "Bearer"});
  if (status == 503) headers.push_back({"Retry-After", "5"});
  if (!keep_alive) headers.push_back({"Connection", "close"});
  return http::format_head(status, headers).append(http::kLineEnd).append(with_body ? body : "");
}

std::string format_error_event(const Refusal& refusal, std::string_view path) {
  // Anthropic's clients skip an event without a type, and would take the answer for complete.
  return http::format_sse(http::error_body(refusal.status, refusal.code, refusal.message),
                          path == "/v1/messages" ? "error" : "");
}

}  // namespace relayout::gateway
