// Decides from its head alone whether a request is let in.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/context.h"
#include "http/wire.h"

namespace relayout::gateway {

// An error that the gateway answers itself.
struct Refusal {
  int status;
  std::string_view code;
  std::string message;
};

std::optional<Refusal> refusal_of(const http::Head& request, bool from_bench, const Shared& shared);

Refusal body_too_large(const Limits& limits);
Refusal buffers_full();

// The whole response, in OpenAI's shape.
std::string format_refusal(const Refusal& refusal, std::string_view request_id, bool with_body,
                           bool keep_alive);
// The last event of a stream that answers a request for `path`.
std::string format_error_event(const Refusal& refusal, std::string_view path);

}  // namespace relayout::gateway
