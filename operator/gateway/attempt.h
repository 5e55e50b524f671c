// One request's way to one worker: the connection, the answer's framing, and the deadlines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/context.h"
#include "gateway/request.h"
#include "http/channel.h"

namespace relayout::gateway {

// Whether a connection's error says that this process, not its peer, has run out of something.
bool is_own_shortage(std::string_view error);

class Attempt final : http::Channel::Owner {
 public:
  enum class Failure {
    kNoSocket,     // the gateway's own shortage
    kUnreachable,  // the worker has not seen the request
    kBroken,
    kDown,  // it is silent, and so is its health check
    kTimeout,
  };

  // Each may close the attempt, or start the next.
  class Observer {
   public:
    virtual void on_head(const http::Head& head) = 0;
    // `missing` more bytes belong to the same chunk.
    virtual void on_content(std::string_view content, uint64_t missing, Clock::time_point now) = 0;
    // All that has arrived is delivered, and more is to come.
    virtual void on_batch_end() = 0;
    // After either of these, the attempt is closed.
    virtual void on_end() = 0;
    virtual void on_failure(Failure kind, std::string_view why) = 0;

   protected:
    ~Observer() = default;
  };

  Attempt(Context& context, Observer& observer) : context_(context), observer_(observer) {}

  // The arguments must last until close(), or until the first content is delivered and is_sent().
  void start(Target& target, std::optional<int> rank, const ClientRequest& request,
             const Body& body, Clock::time_point now);
  // To the same worker, which then chooses the rank.
  void resend_without_rank(Clock::time_point now);
  std::optional<int> rank() const { return rank_; }
  // Closing the connection is how an engine learns to stop generating.
  void close();
  bool is_sent() const { return upstream_.unsent() == 0; }

  // For a client that is behind. The worker is not blamed for that silence.
  void pause();
  void resume();
  void extend_deadline(Clock::time_point now);
  void tick(Clock::time_point now);

 private:
  enum class Stage { kClosed, kConnecting, kAwaitingHead, kReadingBody };

  void on_connected() override;
  void on_bytes(std::string_view bytes) override;
  void on_closed(const std::string& error) override;

  void send(std::optional<http::Channel> pooled, Clock::time_point now);
  void await_head(Clock::time_point now);
  void read_head(std::string_view& input);
  void read_body(std::string_view input, Clock::time_point now);
  void fail(Failure kind, std::string_view why);

  Context& context_;
  Observer& observer_;
  Target* target_ = nullptr;
  std::optional<int> rank_;
  const ClientRequest* request_ = nullptr;
  const Body* body_ = nullptr;

  Stage stage_ = Stage::kClosed;
  uint32_t closings_ = 0;  // tells whether the observer has moved on
  Clock::time_point last_read_;
  Clock::time_point deadline_;
  http::Channel upstream_;
  bool maybe_stale_ = false;  // pooled, and has not answered yet
  bool resent_ = false;       // after a pooled connection closed, or without its rank
  bool keeps_alive_ = false;
  bool paused_ = false;
  http::HeadBuffer head_buffer_;
  http::BodyFraming framing_;
};

}  // namespace relayout::gateway
