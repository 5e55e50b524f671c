// An HTTP/1.1 server with keep-alive, chunked uploads and Expect: 100-continue. See loop.h for
// threads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "base/url.h"
#include "http/loop.h"
#include "http/message.h"

namespace relayout::http {

// One request and its answer. Keep the pointer to answer later; dropping it without having finished
// closes the connection. No call blocks or calls back, and all do nothing once it is over.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const Request& request() const = 0;

  // Either answer whole,
  virtual void reply(const Response& response) = 0;

  // or as a chunked stream. Each write is sent at once, or queued without limit.
  virtual void begin(int status, const Headers& headers) = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void end() = 0;

  // Sends bytes with no framing.
  virtual void write_raw(std::string_view bytes) = 0;
  // Sends what is queued and closes the connection, which cuts off a stream.
  virtual void close() = 0;

  // Queued bytes that the client has not taken yet.
  virtual size_t unsent_bytes() const = 0;

  // Called once, as soon as the client disconnects before the answer is finished. The callback is
  // released when the exchange is over, so it may hold the exchange itself.
  virtual void on_leave(std::function<void()> callback) = 0;
  virtual bool client_left() const = 0;
};

struct ServerOptions {
  size_t max_body_bytes = size_t{64} << 20;
  // How long a connection may stay silent before or within a request.
  Clock::duration idle_timeout = std::chrono::seconds(60);
};

class Server {
 public:
  // An exception from the handler is answered with 400 for BadInput, and otherwise with 500.
  using Handler = std::function<void(std::shared_ptr<Exchange>)>;

  // Listens at once; port 0 picks a free one. Throws Error.
  Server(Loop& loop, const HostPort& address, Handler handler, ServerOptions options = {});
  // Closes every connection, without calling back.
  ~Server();

  uint16_t port() const;
  size_t connections_accepted() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace relayout::http
