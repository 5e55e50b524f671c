// One blocking HTTP or HTTPS request to something other than the API server.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "base/time.h"
#include "kube/http.h"

namespace relayout::kube {

struct FetchRequest {
  std::string url;
  std::string method = "GET";
  std::map<std::string, std::string> headers;
  std::string body;  // Sent as application/json unless `headers` has a Content-Type.
  Duration timeout = std::chrono::seconds(5);  // For the whole exchange.
  size_t max_bytes = size_t{16} << 20;
};

struct FetchResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // Names in lower case.
  std::string body;
};

// Thread-safe. Returns whatever status came; throws Error, naming the URL, when no whole response
// came in time or its body passed `max_bytes`. It is a NoListener if that is the cause. Uses no
// proxy and follows no redirect.
FetchResponse fetch(const FetchRequest& request);

}  // namespace relayout::kube
