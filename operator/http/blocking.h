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
  std::string name;  // What messages call the server.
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
  size_t max_bytes = size_t{256} << 20;
  // If set, it gets the body of a 200 piece by piece, and that is not kept. It may throw.
  std::function<void(std::string_view)> on_data;
  std::stop_token stop;
};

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

  // Throws Error when the response is too long or cut short, by `stop` too.
  Response perform(const BlockingRequest& exchange);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace relayout::http
