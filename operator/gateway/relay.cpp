#include "gateway/relay.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "gateway/heads.h"

namespace relayout::gateway {
namespace {

// A request that crashes its worker must not go on to crash them all.
constexpr int kMostDeliveries = 2;
constexpr size_t kLongestWorkerHead = size_t{256} << 10;
constexpr size_t kLongestOpening = size_t{16} << 10;
constexpr size_t kMostWithheld = size_t{64} << 10;
// A response's id reaches the other replicas about when it reaches the client. Guessing its worker
// would cost more than a cache miss: no other has the response.
constexpr auto kGossipPatience = std::chrono::milliseconds(500);

}  // namespace

Relay::Relay(Context& context, Client& client, http::Channel& downstream, ClientRequest& request,
             Body& body)
    : context_(context), client_(client), downstream_(downstream), request_(request), body_(body) {}

void Relay::start() {
  started_ = Clock::now();
  tried_.clear();
  deliveries_ = 0;
  if (request_.method == "POST")
    context_.shared.traffic.count_request(request_.from_bench, started_);
  dispatch(started_);
}

void Relay::dispatch(Clock::time_point now) {
  Fleet& fleet = context_.shared.fleet;
  const Key response = request_.conversation.response;
  if (response != 0 && now - started_ < kGossipPatience && fleet.may_hear_of(response, now)) {
    stage_ = Stage::kHeld;
    return;
  }
  if (context_.shared.started && deliveries_ < kMostDeliveries) {
    assignment_ = fleet.assign(request_.conversation, request_.method == "POST", tried_, now);
  }
  if (!assignment_) return hold(now);
  outcome_ = {};
  resent_ = false;
  send_request(context_.pool.take(assignment_->target->authority));
}

void Relay::hold(Clock::time_point now) {
  if (deliveries_ > 0) {
    return abort({502, "worker_failed", "The worker failed before it answered."});
  }
  if (now - started_ >= context_.limits.hold_timeout) {
    return abort({503, "no_worker", "No worker is ready. Try again shortly."});
  }
  tried_.clear();
  stage_ = Stage::kHeld;
}

void Relay::send_request(std::optional<http::Channel> pooled) {
  const Assignment::Target& target = *assignment_->target;
  maybe_stale_ = pooled.has_value();
  if (pooled) {
    upstream_ = std::move(*pooled);
    upstream_.set_owner(*this);
    await_head();
  } else {
    upstream_ = http::Channel(context_.loop, target.address, *this);
    stage_ = Stage::kConnecting;
    deadline_ = Clock::now() + context_.limits.connect_timeout;
  }
  std::string& head = context_.output;
  head.assign(request_.head).append("Host: ").append(target.authority).append(http::kLineEnd);
  if (request_.has_body) {
    head.append("Content-Length: ")
        .append(std::to_string(body_.view().size()))
        .append(http::kLineEnd);
  }
  upstream_.lend(head.append(http::kLineEnd), body_.view());
}

void Relay::on_connected() { await_head(); }

void Relay::await_head() {
  stage_ = Stage::kAwaitingHead;
  deadline_ = Clock::now() + context_.limits.first_byte_timeout;
}

void Relay::on_bytes(std::string_view bytes) {
  maybe_stale_ = false;
  context_.output.clear();
  while (stage_ == Stage::kAwaitingHead && !bytes.empty()) {
    if (!read_head(bytes)) return fail_attempt("its answer is not valid HTTP/1.1");
  }
  if (stage_ == Stage::kRelaying) relay_body(bytes);
}

bool Relay::read_head(std::string_view& input) {
  const auto text = head_buffer_.take(input);
  if (!text) return head_buffer_.size() <= kLongestWorkerHead;
  if (!http::parse_response_head(*text, request_.method == "HEAD", context_.head)) return false;
  if (context_.head.status >= 200) begin_answer(context_.head);
  head_buffer_.clear();
  return true;
}

void Relay::begin_answer(const http::Head& head) {
  const bool unknown_length = head.body.is_chunked() || head.body.ends_at_close();
  answer_ = {.body = head.body,
             .worker_keeps_alive = head.keep_alive,
             .client_keeps_alive = request_.keep_alive && !context_.shared.stopping,
             .chunked = unknown_length && !request_.http10,
             .takes_error_event =
                 unknown_length && is_event_stream(head) && head.find("Content-Encoding").empty()};
  if (request_.path == "/v1/responses" && head.status == 200) answer_.opening.emplace();
  append_relayed_head(context_.output, head,
                      {.worker = assignment_->target->name,
                       .worker_authority = assignment_->target->authority,
                       .request_id = request_.id,
                       .chunked = answer_.chunked,
                       .keep_alive = answer_.client_keeps_alive});
  stage_ = Stage::kRelaying;
  outcome_.status = head.status;
  // There will be no other attempt, so a stream does not hold on to its prompt.
  if (upstream_.unsent() == 0) body_.clear();
  std::string().swap(request_.head);
  request_.conversation = {};
}

// One read becomes one write. Chunks are framed anew, so that the client is never left inside one
// when the worker fails.
void Relay::relay_body(std::string_view input) {
  const auto now = Clock::now();
  std::string& output = context_.output;
  while (answer_.body.wants(input)) {
    const std::string_view content = answer_.body.take(input);
    if (content.empty()) continue;
    deadline_ = now + context_.limits.idle_timeout;
    if (withholds(content)) {
      answer_.withheld += content;
    } else if (answer_.withheld.empty()) {
      pass_on(content, now);
    } else {
      pass_on(std::exchange(answer_.withheld, {}).append(content), now);
    }
  }
  if (answer_.body.done()) {
    if (answer_.chunked) output += http::kLastChunk;
    if (answer_.worker_keeps_alive && input.empty() && upstream_.unsent() == 0) {
      context_.pool.put(assignment_->target->authority, std::move(upstream_), now);
    }
    // Before the last write: the client's next request, on any thread, must find the load gone.
    cancel();
    downstream_.send({output});
    return client_.on_answered(answer_.client_keeps_alive);
  }
  if (!output.empty()) downstream_.send({output});
  if (answer_.body.failed()) return fail_attempt("its chunked answer is malformed");
  if (downstream_.unsent() > 0) upstream_.pause_reading();
}

// Engines write each event as one chunk. Half of one is of no use to the client, and if the worker
// then failed, no error event could follow it.
bool Relay::withholds(std::string_view content) const {
  const uint64_t missing = answer_.body.remaining();
  return missing > 0 && answer_.takes_error_event &&
         answer_.withheld.size() + content.size() + missing <= kMostWithheld;
}

void Relay::pass_on(std::string_view content, Clock::time_point now) {
  if (!outcome_.first_byte) outcome_.first_byte = now - started_;
  answer_.mid_event = !content.ends_with("\n\n") && !content.ends_with("\r\n\r\n");
  if (answer_.opening) look_for_response_id(content);
  if (answer_.chunked) {
    http::append_chunk(context_.output, content);
  } else {
    context_.output += content;
  }
}

void Relay::look_for_response_id(std::string_view content) {
  *answer_.opening += content.substr(0, kLongestOpening);
  const auto id = find_response_id(*answer_.opening);
  if (id) context_.shared.fleet.remember({response_key(*id), assignment_->target->id});
  if (id || answer_.opening->size() >= kLongestOpening) answer_.opening.reset();
}

void Relay::on_client_caught_up() {
  if (stage_ != Stage::kRelaying) return;
  deadline_ = std::max(deadline_, Clock::now() + context_.limits.idle_timeout);
  if (downstream_.unsent() == 0) upstream_.resume_reading();
}

void Relay::on_closed(const std::string& error) {
  // The worker may have closed the connection just as it was reused, which is no failure.
  if (maybe_stale_) {
    resent_ = true;
    return send_request(std::nullopt);
  }
  if (stage_ == Stage::kRelaying && answer_.body.ends_at_close() && error.empty()) {
    cancel();
    if (answer_.chunked) downstream_.send({http::kLastChunk});
    return client_.on_answered(answer_.client_keeps_alive);
  }
  fail_attempt(error.empty() ? "it closed the connection" : std::string_view(error));
}

void Relay::fail_attempt(std::string_view why) {
  spdlog::warn("request {}: worker {} failed: {}", request_.id, assignment_->target->name, why);
  outcome_.worker_failed = true;
  if (stage_ == Stage::kRelaying) {
    return abort({502, "worker_failed", "The worker failed before its answer was complete."});
  }
  outcome_.status = 502;
  outcome_.unreachable = stage_ == Stage::kConnecting;
  // A worker that is gone by the second sending may have died of the first.
  if (!outcome_.unreachable || resent_) ++deliveries_;
  tried_.push_back(assignment_->target->id);
  const auto now = Clock::now();
  release(now);
  dispatch(now);
}

void Relay::tick(Clock::time_point now) {
  if (stage_ == Stage::kHeld) return dispatch(now);
  if (stage_ != Stage::kIdle && now >= deadline_) time_out();
}

void Relay::time_out() {
  if (stage_ == Stage::kConnecting) return fail_attempt("connecting timed out");
  if (stage_ == Stage::kRelaying && downstream_.unsent() > 0) {
    cancel();
    downstream_.close();
    return client_.on_answered(false);
  }
  spdlog::warn("request {}: worker {} stayed silent", request_.id, assignment_->target->name);
  outcome_.worker_failed = true;
  if (stage_ != Stage::kRelaying) outcome_.status = 504;
  abort({504, "worker_timeout", "The worker stayed silent for too long."});
}

void Relay::abort(const Refusal& refusal) {
  const bool answer_began = stage_ == Stage::kRelaying;
  cancel();
  if (!answer_began) return client_.on_refused(refusal);
  context_.shared.traffic.count_refusal(refusal.code);
  // Every HTTP client reports an answer that is cut short, and drops an unfinished event. Ending
  // that event to make way for ours would deliver it, broken.
  if (!answer_.takes_error_event || answer_.mid_event) return client_.on_answered(false);
  const std::string event = format_error_event(refusal, request_.path);
  if (answer_.chunked) {
    downstream_.send({http::chunk_header(event.size()), event, http::kLineEnd, http::kLastChunk});
  } else {
    downstream_.send({event});
  }
  client_.on_answered(answer_.client_keeps_alive);
}

void Relay::cancel() {
  if (assignment_) release(Clock::now());
  stage_ = Stage::kIdle;
  body_.clear();
}

void Relay::release(Clock::time_point now) {
  upstream_.close();
  head_buffer_.clear();
  context_.shared.fleet.release(*assignment_, outcome_, now);
  if (context_.shared.options.access_log) {
    spdlog::info("request {}: {} {} status={} worker={} match={} seconds={:.3f}", request_.id,
                 request_.method, request_.path, outcome_.status, assignment_->target->name,
                 kAffinityNames[static_cast<size_t>(assignment_->affinity)],
                 std::chrono::duration<double>(now - started_).count());
  }
  assignment_.reset();
}

}  // namespace relayout::gateway
