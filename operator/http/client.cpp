#include "http/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>
#include <vector>

#include "http/channel.h"
#include "http/tls.h"
#include "http/wire.h"

namespace relayout::http {
namespace {

constexpr size_t kMaxResponseHeadBytes = size_t{256} << 10;
constexpr size_t kMaxFetchedBytes = size_t{64} << 20;
// A closing that crossed a request shows within a round trip.
constexpr auto kLongestRoundTrip = std::chrono::seconds(1);

struct ClientConnection {
  Channel channel;
  std::optional<TlsSession> tls;
  Clock::time_point idle_since;
};

std::string format_request_head(const Request& request, const Url& url) {
  const bool url_is_whole = request.target.empty() || (request.target == "/" && !url.path.empty());
  std::string target = url_is_whole ? url.path : url.path + request.target;
  std::string head =
      fmt::format("{} {} HTTP/1.1\r\n", request.method, target.empty() ? "/" : target);
  if (request.header("Host").empty()) head += fmt::format("Host: {}\r\n", url.authority());
  for (const auto& [name, value] : request.headers) head += fmt::format("{}: {}\r\n", name, value);
  if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD")) {
    head += fmt::format("Content-Length: {}\r\n", request.body.size());
  }
  return head.append(kLineEnd);
}

}  // namespace

struct Client::Impl {
  Impl(Loop& loop, Url url, const ClientOptions& options)
      : loop(loop), url(std::move(url)), options(options), expiry(loop) {
    if (this->url.tls) tls.emplace(options.ca_file, options.insecure);
  }

  std::optional<ClientConnection> take_pooled() {
    drop_expired();
    if (pool.empty()) return std::nullopt;
    std::optional<ClientConnection> newest = std::move(pool.back());
    pool.pop_back();
    return newest;
  }

  void put_pooled(ClientConnection connection) {
    connection.channel.set_idle();
    connection.idle_since = Clock::now();
    pool.push_back(std::move(connection));
    expiry.after(options.keep_alive, [this] { drop_expired(); });
  }

  void drop_expired() {
    std::erase_if(pool, [cutoff = Clock::now() - options.keep_alive](const auto& pooled) {
      return !pooled.channel.is_open() || pooled.idle_since <= cutoff;
    });
  }

  Loop& loop;
  Url url;
  ClientOptions options;
  std::optional<TlsContext> tls;
  std::vector<ClientConnection> pool;
  Timer expiry;
  std::unordered_set<std::shared_ptr<Call::Impl>> calls;
};

struct Call::Impl final : Channel::Owner, std::enable_shared_from_this<Impl> {
  Impl(Client::Impl& client, const Timeouts& timeouts, Callbacks callbacks)
      : client(&client), timeouts(timeouts), callbacks(std::move(callbacks)), timer(client.loop) {}

  void start(const Request& request, std::optional<ClientConnection> pooled) {
    head_request = request.method == "HEAD";
    asked_to_close = equals_ignoring_case(request.header("Connection"), "close");
    connected = pooled.has_value();
    if (pooled) {
      if (started - pooled->idle_since >= client->options.shortest_idle_timeout)
        to_send_again = request;
      connection = std::move(*pooled);
      connection.channel.set_owner(*this);
    } else {
      if (client->tls) connection.tls.emplace(*client->tls, client->url.address.host);
      connection.channel = Channel(client->loop, client->url.address, *this);
    }
    const std::string text = format_request_head(request, client->url);
    if (connection.tls) {
      connection.tls->write(text + request.body);
      connection.channel.send({connection.tls->take_output()});
    } else {
      connection.channel.send({text, request.body});
    }
    watch_deadline();
  }

  void on_connected() override {
    if (!connection.tls) set_connected();
  }

  void set_connected() {
    connected = true;
    heard = Clock::now();
    watch_deadline();
  }

  void on_sent() override { heard = Clock::now(); }

  void on_bytes(std::string_view bytes) override {
    const auto self = shared_from_this();
    heard = Clock::now();
    if (!connection.tls) return read(bytes);
    TlsSession& tls = *connection.tls;
    const std::string plain = tls.read(bytes);
    if (const auto output = tls.take_output(); !output.empty()) connection.channel.send({output});
    if (!connected && tls.established()) set_connected();
    read(plain);
    if (client && (!tls.error().empty() || tls.peer_closed())) on_closed(std::string(tls.error()));
  }

  void on_closed(const std::string& error) override {
    if (to_send_again && Clock::now() - started < kLongestRoundTrip) {
      connection = {};
      return start(*std::exchange(to_send_again, std::nullopt), std::nullopt);
    }
    if (error.empty() && has_head && head.body.ends_at_close()) return finish(std::nullopt);
    fail(Failure::Kind::kConnection,
         error.empty() ? "the connection closed before the response ended" : error);
  }

  void read(std::string_view input) {
    if (!input.empty()) to_send_again.reset();
    while (client && !has_head && !input.empty()) read_head(input);
    while (client && has_head && head.body.wants(input)) {
      const std::string_view content = head.body.take(input);
      if (!content.empty() && callbacks.on_body) callbacks.on_body(content);
    }
    if (!client || !has_head) return;
    if (head.body.failed()) return fail(Failure::Kind::kProtocol, "the chunked body is malformed");
    if (!head.body.done()) return;
    const bool tls_closed = connection.tls && connection.tls->peer_closed();
    const bool stays_open = head.keep_alive && !asked_to_close && !tls_closed;
    if (stays_open && input.empty() && connection.channel.unsent() == 0) {
      client->put_pooled(std::move(connection));
    }
    finish(std::nullopt);
  }

  void read_head(std::string_view& input) {
    const auto text = head_buffer.take(input);
    if (!text && head_buffer.size() <= kMaxResponseHeadBytes) return;
    if (!text || !parse_response_head(*text, head_request, head)) {
      return fail(Failure::Kind::kProtocol, "the response is not valid HTTP/1.1");
    }
    has_head = head.status >= 200;
    if (has_head && callbacks.on_head) callbacks.on_head(head.status, head.copy_fields());
    head_buffer.clear();
  }

  // Bytes that arrive only move `heard`; the timer finds that out when it fires.
  void watch_deadline() {
    const auto deadline = [](Clock::time_point from, Clock::duration limit) {
      return limit == Clock::duration::zero() ? Clock::time_point::max() : from + limit;
    };
    const auto overall = deadline(started, timeouts.total);
    const auto stage =
        connected ? deadline(heard, timeouts.idle) : deadline(started, timeouts.connect);
    const auto next = std::min(overall, stage);
    if (next == Clock::time_point::max()) return timer.cancel();
    timer.at(next, [this, next, heard_then = heard, overall] {
      if (next != overall && connected && heard != heard_then) return watch_deadline();
      fail(Failure::Kind::kTimeout, !connected        ? "timed out connecting"
                                    : next == overall ? "the response did not end in time"
                                                      : "the server stayed silent for too long");
    });
  }

  void fail(Failure::Kind kind, std::string_view message) {
    finish(Failure{kind, fmt::format("{}: {}", client->url.authority(), message)});
  }

  void finish(const std::optional<Failure>& failure) {
    const auto self = shared_from_this();
    stop();
    if (callbacks.on_done) callbacks.on_done(failure);
  }

  void stop() {
    connection.channel.close();
    timer.cancel();
    if (client) std::exchange(client, nullptr)->calls.erase(shared_from_this());
  }

  Client::Impl* client;  // null once the call is over
  Timeouts timeouts;
  Callbacks callbacks;
  Timer timer;
  ClientConnection connection;
  std::optional<Request> to_send_again;
  HeadBuffer head_buffer;
  Head head;
  Clock::time_point started = Clock::now();
  Clock::time_point heard = started;
  bool head_request = false;
  bool asked_to_close = false;
  bool connected = false;
  bool has_head = false;
};

void Call::cancel() {
  if (const auto impl = impl_.lock()) impl->stop();
}

void Call::end_within(Clock::duration limit) {
  const auto impl = impl_.lock();
  if (!impl || !impl->client) return;
  const Clock::duration wanted = Clock::now() + limit - impl->started;
  Clock::duration& total = impl->timeouts.total;
  if (total != Clock::duration::zero() && total <= wanted) return;
  total = wanted;
  impl->watch_deadline();
}

Client::Client(Loop& loop, Url url, const ClientOptions& options)
    : impl_(std::make_shared<Impl>(loop, std::move(url), options)) {}

Client::~Client() {
  for (const auto& call : std::exchange(impl_->calls, {})) call->stop();
}

Call Client::send(const Request& request, const Timeouts& timeouts, Callbacks callbacks) {
  const auto call = std::make_shared<Call::Impl>(*impl_, timeouts, std::move(callbacks));
  call->start(request, impl_->take_pooled());
  impl_->calls.insert(call);
  return Call(call);
}

Call Client::fetch(const Request& request, const Timeouts& timeouts, OnResponse on_response) {
  struct Fetch {
    OnResponse on_response;
    Response response{.status = 0};
    Call call;
  };
  const auto fetch = std::make_shared<Fetch>(Fetch{std::move(on_response)});
  Callbacks callbacks;
  callbacks.on_head = [fetch](int status, const Headers& headers) {
    fetch->response = {status, headers};
  };
  callbacks.on_body = [fetch](std::string_view bytes) {
    if (fetch->response.body.append(bytes).size() <= kMaxFetchedBytes) return;
    fetch->call.cancel();
    fetch->on_response(Failure{Failure::Kind::kProtocol, "the response is larger than 64 MiB"},
                       {.status = 0});
  };
  callbacks.on_done = [fetch](const std::optional<Failure>& failure) {
    fetch->on_response(failure, std::move(fetch->response));
  };
  return fetch->call = send(request, timeouts, std::move(callbacks));
}

const Url& Client::url() const { return impl_->url; }

}  // namespace relayout::http
