// A blocking HTTP/1.1 client. Its source file is the only one to include cpp-httplib, which is slow
// to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "base/url.h"
#include "http/message.h"

namespace relayout::http {

struct ConnectionOptions {
  Url url;
  std::optional<Url> proxy;
  std::string ca_pem;           // Empty: the system's roots.
  std::string tls_server_name;  // Empty: the URL's host.
  bool skip_tls_verify = false;
  std::string client_certificate_pem;
  std::string client_key_pem;
};

struct BlockingRequest {
  Request message;
  Duration timeout{};
  bool streams = false;  // Then `timeout` limits each silence, and not the whole.
  // Gets the body piece by piece, and returns whether to go on. It may throw.
  std::function<bool(const Response&, std::string_view)> on_data;
  std::stop_token stop;
};

// For `on_data`. Throws Error if `body` would pass `max_bytes`.
void append_within(std::string& body, std::string_view more, size_t max_bytes);

// The connection was refused, or has no route. Unlike silence, it shows that no server is there.
class NoListener : public Error {
 public:
  using Error::Error;
};

// One kept-alive connection, opened when needed. For one thread at a time.
class BlockingConnection {
 public:
  // Throws BadInput for a certificate or key that cannot be read.
  explicit BlockingConnection(const ConnectionOptions& options);
  ~BlockingConnection();

  // Returns the head. Throws Error, with the cause alone, when the response is cut short, by `stop`
  // too.
  Response perform(const BlockingRequest& exchange);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace relayout::http
