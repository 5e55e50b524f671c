// The worker's side of a request: picks the worker, sends, tries again, and passes the answer on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/admission.h"
#include "gateway/context.h"
#include "http/channel.h"

namespace relayout::gateway {

struct ClientRequest {
  std::string id;
  std::string method;
  std::string path;  // without the query, which may hold a key
  std::string head;  // from forwarded_head()
  Conversation conversation;
  bool has_body = false;
  bool http10 = false;
  bool keep_alive = false;
  bool from_bench = false;
};

// Serves one client connection, one request at a time.
class Relay final : public http::Channel::Owner {
 public:
  // Exactly one of these ends each request that is not cancelled. It may start the next one.
  class Client {
   public:
    virtual void on_answered(bool keep_alive) = 0;
    // Nothing has been sent yet.
    virtual void on_refused(const Refusal& refusal) = 0;

   protected:
    ~Client() = default;
  };

  // `request` and `body` are the connection's own, filled in anew before each start().
  Relay(Context& context, Client& client, http::Channel& downstream, ClientRequest& request,
        Body& body);
  ~Relay() { cancel(); }

  void start();
  // Closes the worker's connection, which is how an engine learns to stop generating.
  void cancel();
  // Like cancel(), and tells the client why.
  void abort(const Refusal& refusal);
  void on_client_caught_up();
  void tick(Clock::time_point now);

 private:
  enum class Stage { kIdle, kHeld, kConnecting, kAwaitingHead, kRelaying };

  struct Answer {
    http::BodyFraming body;
    bool worker_keeps_alive = false;
    bool client_keeps_alive = false;
    bool chunked = false;  // towards the client
    bool takes_error_event = false;
    bool mid_event = false;  // as the client sees the stream
    // The start of a stream's chunk, until its end arrives.
    std::string withheld;
    // The first bytes of an answer from /v1/responses, until its id is found.
    std::optional<std::string> opening;
  };

  void on_connected() override;
  void on_bytes(std::string_view bytes) override;
  void on_closed(const std::string& error) override;

  void dispatch(Clock::time_point now);
  void hold(Clock::time_point now);
  void send_request(std::optional<http::Channel> pooled);
  void await_head();
  bool read_head(std::string_view& input);
  void begin_answer(const http::Head& head);
  void relay_body(std::string_view input);
  bool withholds(std::string_view content) const;
  void pass_on(std::string_view content, Clock::time_point now);
  void look_for_response_id(std::string_view content);
  void fail_attempt(std::string_view why);
  void time_out();
  void release(Clock::time_point now);

  Context& context_;
  Client& client_;
  http::Channel& downstream_;
  ClientRequest& request_;
  Body& body_;

  Stage stage_ = Stage::kIdle;
  Clock::time_point started_;
  Clock::time_point deadline_;
  std::vector<WorkerId> tried_;
  int deliveries_ = 0;  // failed attempts that a worker may have acted on

  // Of the current attempt.
  std::optional<Assignment> assignment_;
  Outcome outcome_;
  http::Channel upstream_;
  bool maybe_stale_ = false;  // pooled, and has not answered yet
  bool resent_ = false;       // after a pooled connection closed
  http::HeadBuffer head_buffer_;
  Answer answer_;
};

}  // namespace relayout::gateway
