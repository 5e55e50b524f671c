// All that the client needs from the network. Tests put a fake here to inject faults.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/time.h"

namespace relayout::kube {

struct Request {
  std::string method = "GET";
  std::string path;  // With its query, already escaped.
  std::string content_type;
  std::string body;
  Duration timeout = std::chrono::seconds(30);
  std::stop_token stop;  // Abandons the request.
};

struct Response {
  int status = 0;
  std::string body;
  std::optional<Duration> retry_after;

  bool ok() const { return status >= 200 && status < 300; }
};

using LineHandler = std::function<void(std::string_view line)>;

// Thread-safe. Both calls return whatever status the server sent, and throw Error when it sent
// none. A write that throws may still have landed.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual Response send(const Request& request) = 0;

  // GETs `path` and hands over each line of a successful body as it comes. Returns when the server
  // ends the stream, and promptly on `stop`. Throws after `max_silence` without data.
  virtual Response watch(const std::string& path, Duration max_silence, const LineHandler& on_line,
                         std::stop_token stop) = 0;
};

}  // namespace relayout::kube
