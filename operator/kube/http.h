// Blocking HTTP/1.1, as much of it as the API client, fetch() and the health endpoints need. Its
// source file is the only one to include cpp-httplib, which is slow to compile.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "base/url.h"

namespace relayout::kube {

struct Peer {
  Url url;
  std::optional<Url> proxy;
  std::string ca_pem;           // Empty: the system's roots.
  std::string tls_server_name;  // Empty: the URL's host.
  bool skip_tls_verify = false;
  std::string client_certificate_pem;
  std::string client_key_pem;
};

struct HttpHead {
  int status = 0;
  std::map<std::string, std::string> headers;  // Names in lower case.
};

struct HttpExchange {
  std::string method = "GET";
  std::string target;
  std::map<std::string, std::string> headers;
  std::string body;
  Duration timeout{};
  bool streams = false;  // Then `timeout` limits each silence, and not the whole.
  // Gets the body piece by piece, and returns whether to go on. It may throw.
  std::function<bool(const HttpHead&, std::string_view)> on_data;
  std::stop_token stop;
};

// The connection was refused, or has no route. Unlike silence, it shows that no server is there.
class NoListener : public Error {
 public:
  using Error::Error;
};

// One kept-alive connection, opened when needed. For one thread at a time.
class HttpConnection {
 public:
  // Throws BadInput for a certificate or key that cannot be read.
  explicit HttpConnection(const Peer& peer);
  ~HttpConnection();

  // Throws Error, with the cause alone, when the response is cut short, by `stop` too.
  HttpHead perform(const HttpExchange& exchange);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct Page {
  int status = 200;
  std::string body;
};

// Answers GETs with plain text, on threads of its own, until it is destroyed.
class PageServer {
 public:
  // `listen` is HOST:PORT, or :PORT for every address. Throws Error if it cannot listen.
  PageServer(const std::string& listen, const std::map<std::string, std::function<Page()>>& pages);
  ~PageServer();

  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace relayout::kube
