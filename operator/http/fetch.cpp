#include "http/fetch.h"

#include "base/encoding.h"

namespace relayout::http {

Response fetch(const FetchRequest& request) {
  const Url url = parse_url(request.url, {.default_scheme = "http", .credentials = true});
  Request message{request.method, url.path.empty() ? "/" : url.path, request.headers, request.body};
  if (!message.body.empty() && message.header("Content-Type").empty()) {
    message.headers.push_back({"Content-Type", "application/json"});
  }
  if (!url.user.empty() && message.header("Authorization").empty()) {
    message.headers.push_back(
        {"Authorization", "Basic " + base64_encode(url.user + ":" + url.password)});
  }
  const std::string shown = url.to_string().substr(0, url.to_string().find('?'));
  return BlockingConnection({.name = shown, .url = url})
      .perform({.message = std::move(message),
                .timeout = request.timeout,
                .max_bytes = request.max_bytes});
}

}  // namespace relayout::http
