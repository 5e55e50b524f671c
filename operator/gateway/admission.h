// Decides from its head alone whether a request is let in.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/context.h"
#include "gateway/request.h"
#include "http/wire.h"

namespace relayout::gateway {

// An error that the gateway answers itself.
struct Refusal {
  int status;
  std::string_view code;
  std::string message;
};

// A hash of the API key that the request has; zero without a valid one.
Key client_of(const http::Head& request, const KeyRing& keys);

std::optional<Refusal> refusal_of(const http::Head& request, const ClientRequest& known,
                                  const Shared& shared);

Refusal body_too_large(const Limits& limits);
Refusal buffers_full();
Refusal unknown_response();

// The whole of a response that comes from no worker.
std::string format_own_response(http::Response response, std::string_view request_id,
                                bool with_body, bool keep_alive);

}  // namespace relayout::gateway
