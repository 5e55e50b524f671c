// TCP connections on a Loop. A channel waits until its socket is readable and then reads into a
// buffer that the whole thread shares, and it writes without waiting; so an idle one holds no
// buffer.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/url.h"
#include "http/loop.h"

namespace relayout::http {

// TCP keep-alive: the connection closes once that many probes have gone unanswered.
void probe_when_silent(int socket, int after_seconds, int every_seconds, int probes);

class Channel {
 public:
  // Called from the loop, never from within a call on the channel. Each may destroy the channel.
  class Owner {
   public:
    // The bytes last until this returns.
    virtual void on_bytes(std::string_view bytes) = 0;
    // The last call. `error` is empty if the peer closed in good order.
    virtual void on_closed(const std::string& error) = 0;
    virtual void on_connected() {}
    // The peer has taken some of the bytes that had to be queued.
    virtual void on_sent() {}
    // Where the next bytes should be read to, if not to the shared buffer.
    virtual std::span<char> read_target() { return {}; }

   protected:
    ~Owner() = default;
  };

  Channel() = default;
  // Takes over a connected socket.
  Channel(Loop& loop, int socket, Owner& owner);
  // Tries each of the host's addresses, with no time limit. What is sent meanwhile is queued.
  // While it waits for the host's bytes, it closes if the host has been unreachable for a minute.
  Channel(Loop& loop, const HostPort& address, Owner& owner);
  Channel(Channel&&) noexcept = default;
  Channel& operator=(Channel&& other) noexcept;
  ~Channel() { close(); }

  void set_owner(Owner& owner);
  // For a pool. Until it has an owner again, it closes if it hears anything at all.
  void set_idle();

  // Writes at most four parts in one system call, and copies what the socket will not take yet.
  // A failure shows as on_closed(), after whatever the peer had still sent.
  void send(std::initializer_list<std::string_view> parts);
  // Like send(), but `body` is not copied: it must last, and nothing more may be sent, until
  // unsent() is zero or the channel is closed.
  void lend(std::string_view head, std::string_view body);
  size_t unsent() const;

  // While paused, the peer's closing goes unnoticed too.
  void pause_reading();
  void resume_reading();

  // Sends what is queued, then the end of the stream, and discards input until the peer closes.
  // Closing at once would reset the connection if input is unread, and could lose the last answer.
  void finish();

  // Drops what is queued. No call to the owner follows.
  void close();
  bool is_open() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

class Listener {
 public:
  // Calls back with each new socket, for a Channel on any loop. Throws Error.
  Listener(Loop& loop, const HostPort& address, std::function<void(int socket)> on_accept);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  uint16_t port() const { return port_; }

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
  uint16_t port_;
};

}  // namespace relayout::http
