#include "http/server.h"

#include <utility>

#include "base/error.h"
#include "http/wire.h"

namespace relayout::http {

constexpr size_t kMaxRequestHeadBytes = size_t{64} << 10;

class ServerConnection final : public Channel::Owner,
                               public std::enable_shared_from_this<ServerConnection> {
 public:
  ServerConnection(Server& server, int socket)
      : server_(server), channel_(server.loop_, socket, *this), idle_timer_(server.loop_) {
    watch_idle();
  }
  ~ServerConnection() { abandon_exchange(); }

  Channel& channel() { return channel_; }
  void set_on_leave(std::function<void()> callback) { on_leave_ = std::move(callback); }

  void exchange_over(bool keep_alive) {
    exchange_ = nullptr;
    watch_idle();
    closing_ = !keep_alive;
    if (closing_) channel_.finish();
    if (!on_leave_ && pipelined_.empty()) return;
    // The callback may own the caller, and the next request must not start inside this one.
    server_.loop_.post([weak = weak_from_this(), released = std::exchange(on_leave_, nullptr)] {
      if (const auto self = weak.lock()) self->take_pipelined();
    });
  }

 private:
  void on_bytes(std::string_view bytes) override {
    const auto self = shared_from_this();
    while (pipelined_.empty() && !bytes.empty() && !exchange_ && !closing_) {
      if (!incoming_) read_head(bytes);
      if (incoming_ && !closing_) read_body(bytes);
    }
    if (!closing_) pipelined_ += bytes;
    if (pipelined_.size() > kMaxRequestHeadBytes) channel_.pause_reading();
    if (!exchange_) watch_idle();
  }

  void on_sent() override {
    if (!exchange_) watch_idle();
  }

  void on_closed(const std::string&) override {
    const auto self = shared_from_this();
    server_.connections_.erase(self);
    abandon_exchange();
    if (on_leave_) std::exchange(on_leave_, nullptr)();
  }

  void abandon_exchange() {
    if (!exchange_) return;
    exchange_->left_ = true;
    std::exchange(exchange_, nullptr)->connection_ = nullptr;
  }

  void take_pipelined() {
    if (exchange_ || pipelined_.empty()) return;
    channel_.resume_reading();
    on_bytes(std::exchange(pipelined_, {}));
  }

  void read_head(std::string_view& input) {
    const auto text = head_buffer_.take(input);
    if ((text ? text->size() : head_buffer_.size()) > kMaxRequestHeadBytes) {
      return refuse(431, "headers_too_large", "The request's headers are too large.");
    }
    if (!text) return;
    if (!parse_request_head(*text, head_)) {
      return refuse(400, "bad_request", "The request is not valid HTTP/1.1.");
    }
    incoming_ = Request{std::string(head_.method), std::string(head_.target), head_.copy_fields()};
    if (head_.expects_continue() && !too_large()) channel_.send({kContinue});
    head_buffer_.clear();
  }

  void read_body(std::string_view& input) {
    while (!too_large() && head_.body.wants(input)) incoming_->body += head_.body.take(input);
    if (too_large()) return refuse(413, "body_too_large", "The request's body is too large.");
    if (head_.body.failed()) return refuse(400, "bad_request", "The chunked body is malformed.");
    if (head_.body.done()) dispatch();
  }

  bool too_large() const {
    const size_t limit = server_.options_.max_body_bytes;
    return head_.body.remaining() > limit ||
           incoming_->body.size() + head_.body.remaining() > limit;
  }

  void dispatch() {
    idle_timer_.cancel();
    const auto exchange = std::make_shared<Exchange>(*this, *std::exchange(incoming_, std::nullopt),
                                                     head_.http10, head_.keep_alive);
    exchange_ = exchange.get();
    const auto report = [&](int status, std::string_view code, const std::exception& error) {
      if (!exchange->started_) exchange->reply(error_response(status, code, error.what()));
      exchange->close();
    };
    try {
      server_.handler_(exchange);
    } catch (const BadInput& error) {
      report(400, "bad_request", error);
    } catch (const std::exception& error) {
      report(500, "internal_error", error);
    }
  }

  void refuse(int status, std::string_view code, std::string_view message) {
    Exchange(*this, {}, false, false).reply(error_response(status, code, message));
  }

  void watch_idle() {
    idle_timer_.after(server_.options_.idle_timeout, [this] { on_closed("idle"); });
  }

  Server& server_;
  Channel channel_;
  Timer idle_timer_;
  HeadBuffer head_buffer_;
  Head head_;
  std::optional<Request> incoming_;
  std::string pipelined_;
  Exchange* exchange_ = nullptr;
  std::function<void()> on_leave_;
  bool closing_ = false;
};

Exchange::Exchange(ServerConnection& connection, Request request, bool http10, bool keep_alive)
    : connection_(&connection),
      request_(std::move(request)),
      chunked_(!http10),
      keep_alive_(keep_alive && !http10) {}

std::string Exchange::head(int status, const Headers& headers) const {
  return format_head(status, headers) + (keep_alive_ ? "" : "Connection: close\r\n");
}

void Exchange::reply(const Response& response) {
  const bool bodiless = response.status == 204 || response.status == 304;
  send({head(response.status, response.headers),
        bodiless ? "" : fmt::format("Content-Length: {}\r\n", response.body.size()), kLineEnd,
        bodiless || is_head() ? "" : std::string_view(response.body)});
  finish(keep_alive_);
}

void Exchange::begin(int status, const Headers& headers) {
  send({head(status, headers), chunked_ ? "Transfer-Encoding: chunked\r\n" : "", kLineEnd});
}

void Exchange::write(std::string_view bytes) {
  if (bytes.empty() || is_head()) return;
  if (!chunked_) return send({bytes});
  send({chunk_header(bytes.size()), bytes, kLineEnd});
}

void Exchange::end() {
  if (chunked_ && !is_head()) send({kLastChunk});
  finish(keep_alive_);
}

size_t Exchange::unsent_bytes() const { return connection_ ? connection_->channel().unsent() : 0; }

void Exchange::on_leave(std::function<void()> callback) {
  if (connection_) connection_->set_on_leave(std::move(callback));
}

void Exchange::send(std::initializer_list<std::string_view> parts) {
  started_ = true;
  if (connection_) connection_->channel().send(parts);
}

void Exchange::finish(bool keep_alive) {
  if (connection_) std::exchange(connection_, nullptr)->exchange_over(keep_alive);
}

Server::Server(Loop& loop, const HostPort& address, Handler handler, ServerOptions options)
    : loop_(loop),
      handler_(std::move(handler)),
      options_(options),
      listener_(loop, address, [this](int socket) {
        ++accepted_;
        connections_.insert(std::make_shared<ServerConnection>(*this, socket));
      }) {}

}  // namespace relayout::http
