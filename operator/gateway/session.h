// The client's side of a connection: reads each request whole, and hands it to a Relay.
#pragma once

#include <string>

#include "gateway/context.h"
#include "gateway/relay.h"
#include "http/channel.h"

namespace relayout::gateway {

class Session final : http::Channel::Owner, Relay::Client {
 public:
  Session(Context& context, int socket);

  // Deadlines are plain times that this checks, so that no event has to set a timer.
  // While `draining`, a connection that has been quiet for a moment is closed.
  void tick(Clock::time_point now, bool draining);
  // Ends a request in progress with an error.
  void abort();
  bool is_closed() const { return !channel_.is_open(); }

 private:
  enum class Stage { kBetweenRequests, kHead, kBody, kRelaying, kClosing };

  void on_bytes(std::string_view bytes) override;
  void on_closed(const std::string& error) override;
  void on_sent() override;
  std::span<char> read_target() override;
  void on_answered(bool keep_alive) override;
  void on_refused(const Refusal& refusal) override;

  void enter(Stage stage);
  bool takes_input() const;
  void take_pipelined();
  void read_head(std::string_view& input);
  void begin_request(const http::Head& head);
  void read_body(std::string_view& input);
  void start_relay();
  void send_model_list(const std::string& list);
  void refuse(const Refusal& refusal, bool keep_alive = false);
  Clock::duration timeout(bool draining) const;

  Context& context_;
  http::Channel channel_;
  Stage stage_ = Stage::kBetweenRequests;
  Clock::time_point since_ = Clock::now();  // the last progress
  size_t body_size_then_ = 0;
  bool reading_ = false;
  std::string pipelined_;
  http::HeadBuffer head_buffer_;
  http::BodyFraming framing_;
  ClientRequest request_;
  Body body_;
  Relay relay_;
};

}  // namespace relayout::gateway
