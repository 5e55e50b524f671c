// An HTTP/1.1 server with keep-alive, chunked uploads and Expect: 100-continue. See loop.h for
// threads.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <unordered_set>

#include "http/channel.h"
#include "http/message.h"

namespace relayout::http {

class ServerConnection;

// One request and its answer. Keep the pointer to answer later; dropping it without having finished
// closes the connection. No call blocks or calls back, and all do nothing once it is over.
class Exchange {
 public:
  Exchange(ServerConnection& connection, Request request, bool http10, bool keep_alive);
  Exchange(const Exchange&) = delete;
  ~Exchange() { close(); }

  const Request& request() const { return request_; }

  // Either answer whole,
  void reply(const Response& response);

  // or as a chunked stream. Each write is sent at once, or queued without limit.
  void begin(int status, const Headers& headers);
  void write(std::string_view bytes);
  void end();

  // Sends bytes with no framing.
  void write_raw(std::string_view bytes) { send({bytes}); }
  // Sends what is queued and closes the connection, which cuts off a stream.
  void close() { finish(false); }

  // Queued bytes that the client has not taken yet.
  size_t unsent_bytes() const;

  // Called once, as soon as the client disconnects before the answer is finished. The callback is
  // released when the exchange is over, so it may hold the exchange itself.
  void on_leave(std::function<void()> callback);
  bool client_left() const { return left_; }

 private:
  friend class ServerConnection;

  bool is_head() const { return request_.method == "HEAD"; }
  std::string head(int status, const Headers& headers) const;
  void send(std::initializer_list<std::string_view> parts);
  void finish(bool keep_alive);

  ServerConnection* connection_;  // null once the exchange is over
  Request request_;
  bool chunked_;
  bool keep_alive_;
  bool started_ = false;
  bool left_ = false;
};

struct ServerOptions {
  size_t max_body_bytes = size_t{64} << 20;
  // How long a connection may stay silent before or within a request.
  Clock::duration idle_timeout = std::chrono::seconds(60);
};

// Destroying it closes every connection, without calling back.
class Server {
 public:
  // An exception from the handler is answered with 400 for BadInput, and otherwise with 500.
  using Handler = std::function<void(std::shared_ptr<Exchange>)>;

  // Listens at once; port 0 picks a free one. Throws Error.
  Server(Loop& loop, const HostPort& address, Handler handler, ServerOptions options = {});

  uint16_t port() const { return listener_.port(); }
  size_t connections_accepted() const { return accepted_; }

 private:
  friend class ServerConnection;

  Loop& loop_;
  Handler handler_;
  ServerOptions options_;
  std::unordered_set<std::shared_ptr<ServerConnection>> connections_;
  size_t accepted_ = 0;
  Listener listener_;
};

}  // namespace relayout::http
