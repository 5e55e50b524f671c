#include "gateway/answer.h"

#include <utility>

#include "base/json.h"
#include "gateway/engine_ranks.h"
#include "gateway/heads.h"
#include "http/sse.h"

namespace relayout::gateway {
namespace {

constexpr size_t kMostWithheld = size_t{64} << 10;
constexpr size_t kLongestWayToAnId = size_t{16} << 10;

}  // namespace

void Answer::reset() {
  discard();
  head_is_sent_ = released_ = mid_event_ = false;
}

bool Answer::take_head(const http::Head& head, const Target& worker, std::optional<int> rank) {
  const bool has_events = is_event_stream(head) && head.find("Content-Encoding").empty();
  is_ok_ = head.status == 200;
  is_bad_request_ = head.status == 400;
  is_stream_ = is_ok_ && has_events;
  if (is_ok_ && request_.path.starts_with("/v1/responses"))
    response_ = std::make_unique<Response>();
  if (head_is_sent_) return is_stream_;

  const bool unknown_length = head.body.is_chunked() || head.body.ends_at_close();
  keeps_alive_ = request_.keep_alive && !context_.shared.stopping;
  chunked_ = unknown_length && !request_.http10;
  takes_error_event_ = unknown_length && has_events;
  append_relayed_head(head_, head,
                      {.worker = worker.name,
                       .worker_authority = worker.authority,
                       .request_id = request_.id,
                       .chunked = chunked_,
                       .keep_alive = keeps_alive_,
                       .rank = rank});
  return true;
}

Opening Answer::take_opening(std::string_view content) {
  withheld_ += content;
  if (is_bad_request_ && refuses_a_rank(withheld_)) return Opening::kNoSuchRank;
  if (!is_stream_) return is_ok_ ? opening_of_body(withheld_) : Opening::kValid;
  const Opening opening = opening_of_stream(std::string_view(withheld_).substr(0, kMostWithheld));
  holds_preamble_ = opening == Opening::kPreamble;
  if (opening != Opening::kUnfinished && !holds_preamble_) return opening;
  return withheld_.size() > kMostWithheld ? Opening::kValid : Opening::kUnfinished;
}

Opening Answer::opening_at_end() const {
  return is_stream_ && !holds_preamble_ && request_.method != "HEAD" ? Opening::kNoEvent
                                                                     : Opening::kValid;
}

void Answer::send_comments() {
  const size_t length = takes_error_event_ && is_stream_ ? leading_comments(withheld_) : 0;
  if (length == 0 || client_.unsent() > 0) return;
  send_head();
  pass_on(std::string_view(withheld_).substr(0, length));
  withheld_.erase(0, length);
  mid_event_ = false;  // an event may follow a comment's line
  flush();
}

void Answer::discard() {
  head_.clear();
  withheld_.clear();
  holds_preamble_ = false;
  response_.reset();
}

void Answer::release() {
  released_ = true;
  holds_preamble_ = false;
  send_head();
  if (!withheld_.empty()) pass_on(withheld_);
  withheld_.clear();
  // The next short answer can use the memory again; thousands of streams should not keep theirs.
  if (is_stream_ || withheld_.capacity() > kLongestWayToAnId / 8) {
    head_.shrink_to_fit();
    withheld_.shrink_to_fit();
  }
}

void Answer::send_head() {
  context_.output += head_;
  head_.clear();
  head_is_sent_ = true;
}

// Engines write each event as one chunk. Half of one is of no use to the client, and if the worker
// then failed, no error event could follow it.
void Answer::take_content(std::string_view content, uint64_t missing) {
  if (missing > 0 && takes_error_event_ &&
      withheld_.size() + content.size() + missing <= kMostWithheld) {
    withheld_ += content;
  } else if (withheld_.empty()) {
    pass_on(content);
  } else {
    pass_on(std::exchange(withheld_, {}).append(content));
  }
}

// Chunks are framed anew, so that the client is never left inside one when the worker fails.
void Answer::pass_on(std::string_view content) {
  mid_event_ = !content.ends_with("\n\n") && !content.ends_with("\r\n\r\n");
  if (response_) follow_response(content);
  if (chunked_) {
    http::append_chunk(context_.output, content);
  } else {
    context_.output += content;
  }
}

void Answer::follow_response(std::string_view content) {
  Response& response = *response_;
  for (size_t at = content.find("event:"); at != content.npos;
       at = content.find("\nevent:", at + 1)) {
    response.events += at == 0 || content[at] == '\n' || content[at - 1] == '\n';
  }
  if (!response.id.empty() || response.start.size() >= kLongestWayToAnId) return;
  response.start += content.substr(0, kLongestWayToAnId);
  if (const auto id = find_response_id(response.start)) {
    response.id = *id;
    response.id_is_new = request_.path == "/v1/responses";
    std::string().swap(response.start);
  }
}

std::optional<std::string> Answer::take_new_response_id() {
  if (!response_ || !std::exchange(response_->id_is_new, false)) return std::nullopt;
  return response_->id;
}

void Answer::flush() {
  if (!context_.output.empty()) client_.send({context_.output});
  context_.output.clear();
}

bool Answer::finish() {
  if (chunked_) context_.output += http::kLastChunk;
  flush();
  return keeps_alive_;
}

bool Answer::break_off(const Refusal& why) {
  // Every HTTP client reports an answer that is cut short, and drops an unfinished event. Ending
  // that event to make way for ours would deliver it, broken.
  if (!takes_error_event_ || mid_event_) {
    flush();
    return false;
  }
  pass_on(error_event(why));
  return finish();
}

// Each API's clients skip the others' error events, and would take the answer for complete.
std::string Answer::error_event(const Refusal& why) const {
  if (!request_.path.starts_with("/v1/responses")) {
    return http::format_sse(http::error_body(why.status, why.code, why.message),
                            request_.path == "/v1/messages" ? "error" : "");
  }
  constexpr char kType[] = "response.failed";
  const Json response = {{"id", response_ ? response_->id : ""},
                         {"object", "response"},
                         {"status", "failed"},
                         {"output", Json::array()},
                         {"error", {{"code", "server_error"}, {"message", why.message}}}};
  return http::format_sse(dump({{"type", kType},
                                {"sequence_number", response_ ? response_->events : 0},
                                {"response", response}}),
                          kType);
}

}  // namespace relayout::gateway
