#include "http/channel.h"

#include <netinet/tcp.h>
#include <spdlog/spdlog.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <utility>
#include <vector>

#include "base/error.h"

namespace relayout::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
// The default, type-erased executor would cost a virtual call and a copy for each operation.
using TcpSocket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

std::span<char> shared_read_buffer() {
  thread_local std::vector<char> buffer(size_t{64} << 10);
  return buffer;
}

std::string_view skip(std::string_view part, size_t& count) {
  const size_t skipped = std::min(count, part.size());
  count -= skipped;
  return part.substr(skipped);
}

}  // namespace

void probe_when_silent(int socket, int after_seconds, int every_seconds, int probes) {
  const auto set = [socket](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, after_seconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, every_seconds);
  set(IPPROTO_TCP, TCP_KEEPCNT, probes);
}

struct Channel::Impl final : Owner, std::enable_shared_from_this<Impl> {
  Impl(Loop& loop, Owner& owner) : socket(loop.context().get_executor()), owner(&owner) {}

  // It is its own owner while it is idle.
  void on_bytes(std::string_view) override { close(); }
  void on_closed(const std::string&) override {}

  void adopt(int descriptor) {
    error_code error;
    // The protocol matters only for opening a socket.
    socket.assign(tcp::v4(), descriptor, error);
    if (error) {
      ::close(descriptor);
      asio::post(socket.get_executor(), [self = shared_from_this(), error] { self->fail(error); });
      return;
    }
    socket.non_blocking(true, error);
    socket.set_option(tcp::no_delay(true), error);
    connected = true;
    await_readable();
  }

  void resolve(const HostPort& address) {
    error_code error;
    const auto literal = asio::ip::make_address(address.host, error);
    if (!error) return connect({tcp::endpoint(literal, address.port)});
    auto resolver = std::make_shared<tcp::resolver>(socket.get_executor());
    resolver->async_resolve(
        address.host, std::to_string(address.port), tcp::resolver::numeric_service,
        [self = shared_from_this(), resolver](error_code error, const auto& found) {
          if (error || !self->owner) return self->fail(error);
          self->connect({found.begin(), found.end()});
        });
  }

  void connect(std::vector<tcp::endpoint> endpoints) {
    const auto endpoint = endpoints.front();
    endpoints.erase(endpoints.begin());
    socket.async_connect(
        endpoint, [self = shared_from_this(), rest = std::move(endpoints)](error_code error) {
          if (!self->owner) return;
          if (!error) return self->on_connect();
          if (rest.empty()) return self->fail(error);
          self->socket.close(error);
          self->connect(rest);
        });
  }

  void on_connect() {
    // A server may be silent for many minutes while it generates, but then it answers probes.
    probe_when_silent(socket.native_handle(), 15, 10, 4);
    // Connecting left the socket registered for writability, which would wake the loop once more
    // for every read. Registering it afresh ends that.
    adopt(socket.release());
    if (!connected) return;
    flush();
    owner->on_connected();
  }

  void await_readable() {
    if (awaiting_read || paused || !connected || !owner) return;
    awaiting_read = true;
    socket.async_wait(tcp::socket::wait_read, [self = shared_from_this()](error_code) {
      self->awaiting_read = false;
      if (self->owner && !self->paused) self->read();
    });
  }

  void read() {
    std::span<char> target = finishing ? std::span<char>() : owner->read_target();
    if (target.empty()) target = shared_read_buffer();
    error_code error;
    const size_t size = socket.read_some(asio::buffer(target.data(), target.size()), error);
    if (error && error != asio::error::would_block) return fail(error);
    if (size > 0 && !finishing) owner->on_bytes({target.data(), size});
    await_readable();
  }

  // Returns how many bytes are dealt with, which is all of them once writing has failed.
  size_t write(std::initializer_list<std::string_view> parts) {
    if (!connected) return 0;
    std::array<asio::const_buffer, 4> buffers;
    size_t count = 0;
    for (const auto part : parts) buffers.at(count++) = asio::buffer(part);
    error_code error;
    const size_t size =
        count == 1 ? socket.write_some(buffers[0], error) : socket.write_some(buffers, error);
    if (!error || error == asio::error::would_block) return size;
    broken = true;
    resume();
    return asio::buffer_size(buffers);
  }

  void flush() {
    if (unsent() > 0) {
      size_t written = write({std::string_view(queue).substr(queue_start), lent});
      queue_start =
          queue.size() - skip(std::string_view(queue).substr(queue_start), written).size();
      lent = skip(lent, written);
    }
    if (queue_start > queue.size() / 2) queue = queue.substr(std::exchange(queue_start, 0));
    if (unsent() > 0) return await_writable();
    queue.shrink_to_fit();
    error_code ignored;
    if (finishing) socket.shutdown(tcp::socket::shutdown_send, ignored);
  }

  void await_writable() {
    if (awaiting_write || !connected || unsent() == 0) return;
    awaiting_write = true;
    socket.async_wait(tcp::socket::wait_write, [self = shared_from_this()](error_code) {
      self->awaiting_write = false;
      if (!self->owner) return;
      self->flush();
      self->owner->on_sent();
    });
  }

  void resume() {
    paused = false;
    await_readable();
  }

  void fail(error_code error) {
    Owner* const last_owner = owner;
    close();
    if (last_owner) last_owner->on_closed(error == asio::error::eof ? "" : error.message());
  }

  void close() {
    owner = nullptr;
    connected = false;
    error_code ignored;
    socket.close(ignored);
  }

  size_t unsent() const { return queue.size() - queue_start + lent.size(); }

  TcpSocket socket;
  Owner* owner;  // null once closed
  std::string queue;
  size_t queue_start = 0;
  std::string_view lent;
  bool connected = false;
  bool paused = false;
  bool broken = false;
  bool finishing = false;
  bool awaiting_read = false;
  bool awaiting_write = false;
};

Channel::Channel(Loop& loop, int socket, Owner& owner)
    : impl_(std::make_shared<Impl>(loop, owner)) {
  impl_->adopt(socket);
}

Channel::Channel(Loop& loop, const HostPort& address, Owner& owner)
    : impl_(std::make_shared<Impl>(loop, owner)) {
  impl_->resolve(address);
}

Channel& Channel::operator=(Channel&& other) noexcept {
  close();
  impl_ = std::move(other.impl_);
  return *this;
}

void Channel::set_owner(Owner& owner) {
  if (is_open()) impl_->owner = &owner;
}

void Channel::set_idle() {
  if (is_open()) set_owner(*impl_);
  resume_reading();
}

void Channel::send(std::initializer_list<std::string_view> parts) {
  if (!is_open()) return;
  size_t written = impl_->unsent() == 0 ? impl_->write(parts) : 0;
  for (const auto part : parts) impl_->queue += skip(part, written);
  impl_->await_writable();
}

void Channel::lend(std::string_view head, std::string_view body) {
  if (!is_open()) return;
  size_t written = impl_->unsent() == 0 ? impl_->write({head, body}) : 0;
  impl_->queue += skip(head, written);
  impl_->lent = skip(body, written);
  impl_->await_writable();
}

size_t Channel::unsent() const { return is_open() ? impl_->unsent() : 0; }

void Channel::pause_reading() {
  // Only reading can discover why a write failed.
  if (is_open()) impl_->paused = !impl_->broken && !impl_->finishing;
}

void Channel::resume_reading() {
  if (is_open()) impl_->resume();
}

void Channel::finish() {
  if (!is_open()) return;
  impl_->finishing = true;
  impl_->resume();
  if (impl_->unsent() == 0) impl_->flush();
}

void Channel::close() {
  if (impl_) std::exchange(impl_, nullptr)->close();
}

bool Channel::is_open() const { return impl_ && impl_->owner; }

struct Listener::Impl : std::enable_shared_from_this<Impl> {
  Impl(Loop& loop, std::function<void(int)> on_accept)
      : acceptor(loop.context()), pause(loop.context()), on_accept(std::move(on_accept)) {}

  void listen(const tcp::endpoint& endpoint) {
    tcp::acceptor opened(acceptor.get_executor(), endpoint.protocol());
    opened.set_option(tcp::acceptor::reuse_address(true));
    if (endpoint.address().is_v6()) opened.set_option(asio::ip::v6_only(false));
    opened.bind(endpoint);
    opened.listen();
    acceptor = std::move(opened);
  }

  void listen(const HostPort& address) {
    if (!address.host.empty()) {
      tcp::resolver resolver(acceptor.get_executor());
      const auto found = resolver.resolve(address.host, std::to_string(address.port),
                                          tcp::resolver::numeric_service);
      // A name with addresses of both families, like localhost, means IPv4 to most clients.
      const auto v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
        return entry.endpoint().address().is_v4();
      });
      return listen((v4 == found.end() ? found.begin() : v4)->endpoint());
    }
    try {
      listen(tcp::endpoint(tcp::v6(), address.port));
    } catch (const boost::system::system_error&) {
      listen(tcp::endpoint(tcp::v4(), address.port));  // this host may have no IPv6
    }
  }

  void accept() {
    if (!acceptor.is_open()) return;
    acceptor.async_accept([self = shared_from_this()](error_code error, tcp::socket socket) {
      if (!self->acceptor.is_open()) return;
      if (error) return self->accept_later(error);
      self->on_accept(socket.release());
      self->accept();
    });
  }

  // Out of descriptors, most likely: trying again at once would spin.
  void accept_later(error_code error) {
    spdlog::warn("cannot accept a connection: {}", error.message());
    pause.expires_after(std::chrono::milliseconds(250));
    pause.async_wait([self = shared_from_this()](error_code) { self->accept(); });
  }

  tcp::acceptor acceptor;
  asio::steady_timer pause;
  std::function<void(int)> on_accept;
};

Listener::Listener(Loop& loop, const HostPort& address, std::function<void(int)> on_accept)
    : impl_(std::make_shared<Impl>(loop, std::move(on_accept))) {
  try {
    impl_->listen(address);
  } catch (const boost::system::system_error& error) {
    throw Error("cannot listen on {}: {}", address.to_string(), error.code().message());
  }
  port_ = impl_->acceptor.local_endpoint().port();
  impl_->accept();
}

Listener::~Listener() {
  error_code ignored;
  impl_->acceptor.close(ignored);
}

}  // namespace relayout::http
