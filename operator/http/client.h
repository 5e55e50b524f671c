// An HTTP/1.1 client for one server, with a pool of connections. See loop.h for threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/url.h"
#include "http/loop.h"
#include "http/message.h"

namespace relayout::http {

struct Failure {
  enum class Kind {
    kConnection,  // no address, refused, TLS failed, or closed before the response ended
    kTimeout,
    kProtocol,  // the response is not HTTP, or is too large
  };
  Kind kind;
  std::string message;
};

// Zero is no limit.
struct Timeouts {
  Clock::duration connect = std::chrono::seconds(10);
  Clock::duration idle{};  // silence from the server, once connected
  Clock::duration total{};
};

// None is called from within send(). `on_done` comes last and exactly once, unless the call is
// cancelled. Any may be left empty, and any may send or cancel.
struct Callbacks {
  std::function<void(int status, const Headers& headers)> on_head;
  // Body bytes as they arrive, with the transfer coding removed.
  std::function<void(std::string_view bytes)> on_body;
  std::function<void(const std::optional<Failure>& failure)> on_done;
};

// A handle on a request in progress. Dropping it does not cancel.
class Call {
 public:
  struct Impl;
  Call() = default;
  explicit Call(std::weak_ptr<Impl> impl) : impl_(std::move(impl)) {}

  // Closes the connection; no callback follows. Does nothing once the call is over.
  void cancel();
  // Brings the total timeout forward to `limit` from now, unless it is sooner already.
  void end_within(Clock::duration limit);

 private:
  std::weak_ptr<Impl> impl_;
};

struct ClientOptions {
  std::string ca_file;  // in place of the system's authorities
  bool insecure = false;
  // Shorter than the five seconds after which the engines' servers close an idle connection.
  Clock::duration keep_alive = std::chrono::seconds(4);
  // No server closes an idle connection sooner than this.
  Clock::duration shortest_idle_timeout = std::chrono::milliseconds(100);
};

class Client {
 public:
  // Targets are appended to the URL's path. Throws BadInput if the CA file cannot be used.
  Client(Loop& loop, Url url, const ClientOptions& options = {});
  // Cancels every call.
  ~Client();

  // Adds Host and Content-Length. Never waits for another call. It sends a request again only if
  // a connection that had been idle closes at once, without a byte: the two crossed on the way.
  Call send(const Request& request, const Timeouts& timeouts, Callbacks callbacks);

  // Like send(), for a response of at most 64 MiB that is wanted whole.
  using OnResponse = std::function<void(const std::optional<Failure>& failure, Response response)>;
  Call fetch(const Request& request, const Timeouts& timeouts, OnResponse on_response);

  const Url& url() const;

  struct Impl;

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace relayout::http
