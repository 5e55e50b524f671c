// Rewrites heads for the next hop. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "http/wire.h"

namespace relayout::gateway {

inline constexpr std::string_view kRequestIdHeader = "X-Request-ID";

// The client's own id, if it is fit for a log; otherwise empty.
std::string_view offered_request_id(const http::Head& request);

// The request line and end-to-end headers. Host, Content-Length and the rank come with each
// attempt. A client's rank is dropped: it cannot know the worker, which may have no such rank.
std::string forwarded_head(const http::Head& request, std::string_view target,
                           std::string_view request_id);

// The value of that header in a forwarded_head(), for an engine that has a key of its own.
std::string authorization_in(const std::string& forwarded);

struct Delivery {
  std::string_view worker;
  std::string_view worker_authority;  // the Host that it was sent
  std::string_view request_id;
  bool chunked;
  bool keep_alive;
  std::optional<int> rank;
};

bool is_event_stream(const http::Head& response);

// Appends the whole head to `out`.
void append_relayed_head(std::string& out, const http::Head& response, const Delivery& delivery);

}  // namespace relayout::gateway
