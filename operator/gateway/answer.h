// What a client has received of its answer, and what is held back from it.
//
// An answer is held until its opening shows that it is one. Until then another worker's can take
// its place, even behind a head that went out to carry comments.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/admission.h"
#include "gateway/context.h"
#include "gateway/opening.h"
#include "gateway/request.h"
#include "http/channel.h"

namespace relayout::gateway {

class Answer {
 public:
  Answer(Context& context, http::Channel& client, const ClientRequest& request)
      : context_(context), client_(client), request_(request) {}

  // For a new request.
  void reset();

  // False if the client has a head already, behind which this answer cannot follow.
  bool take_head(const http::Head& head, const Target& worker, std::optional<int> rank);
  // While it is held, and what that has shown so far.
  Opening take_opening(std::string_view content);
  // What it shows that the answer has ended while it is held.
  Opening opening_at_end() const;
  // So that a long prefill's comments keep the client from timing out.
  void send_comments();
  void discard();
  // From here on it is this worker's answer, or none.
  void release();

  // Output gathers until one of the next three, so that one read becomes one write.
  void take_content(std::string_view content, uint64_t missing);
  void flush();
  // These two return whether the connection may serve another request.
  bool finish();
  bool break_off(const Refusal& why);

  bool is_released() const { return released_; }
  bool holds_preamble() const { return holds_preamble_; }
  bool has_begun() const { return head_is_sent_; }
  // Of /v1/responses, once, as soon as it is known.
  std::optional<std::string> take_new_response_id();

 private:
  void send_head();
  void pass_on(std::string_view content);
  void follow_response(std::string_view content);
  std::string error_event(const Refusal& why) const;

  Context& context_;
  http::Channel& client_;
  const ClientRequest& request_;

  std::string head_;
  // The opening; later, the start of a stream's chunk until its end arrives.
  std::string withheld_;
  bool head_is_sent_ = false;
  bool holds_preamble_ = false;
  bool released_ = false;
  bool is_ok_ = false;
  bool is_bad_request_ = false;
  bool is_stream_ = false;  // of events that can be read
  bool keeps_alive_ = false;
  bool chunked_ = false;
  bool takes_error_event_ = false;
  bool mid_event_ = false;  // as the client sees the stream

  struct Response {
    std::string start;  // until the id is found
    std::string id;
    bool id_is_new = false;
    int events = 0;
  };
  std::unique_ptr<Response> response_;  // of /v1/responses
};

}  // namespace relayout::gateway
