// One blocking HTTP or HTTPS request.
#pragma once

#include <cstddef>
#include <string>

#include "base/time.h"
#include "http/blocking.h"

namespace relayout::http {

struct FetchRequest {
  std::string url;
  std::string method = "GET";
  Headers headers;
  std::string body;  // Sent as application/json unless `headers` has a Content-Type.
  Duration timeout = std::chrono::seconds(5);  // For the whole exchange.
  size_t max_bytes = size_t{16} << 20;
};

// Thread-safe. Returns whatever status came; throws Error, naming the URL, when no whole response
// came in time or its body passed `max_bytes`. It is a NoListener if that is the cause. Uses no
// proxy and follows no redirect.
Response fetch(const FetchRequest& request);

}  // namespace relayout::http
