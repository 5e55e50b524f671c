#include "gateway/attempt.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "gateway/engine_ranks.h"

namespace relayout::gateway {
namespace {

constexpr size_t kLongestWorkerHead = size_t{256} << 10;
// Up to here, a copy costs less than a write of several parts.
constexpr size_t kLargestCopiedBody = size_t{4} << 10;
// A worker's closing of an idle connection can cross a request by about this much. llama-server
// closes one after every stream, unannounced.
constexpr auto kCloseRaceWindow = std::chrono::milliseconds(250);

}  // namespace

bool is_own_shortage(std::string_view error) {
  return std::ranges::any_of(std::array{EMFILE, ENFILE, ENOBUFS, ENOMEM}, [&](int code) {
    return error.ends_with(std::generic_category().message(code));
  });
}

void Attempt::start(Target& target, std::optional<int> rank, const ClientRequest& request,
                    const Body& body, Clock::time_point now) {
  target_ = &target;
  rank_ = rank;
  request_ = &request;
  body_ = &body;
  resent_ = false;
  paused_ = false;
  // A request that is never sent twice needs a connection that has stayed open.
  send(context_.pool.take(target.authority, request.sees_failures ? now - kCloseRaceWindow : now),
       now);
}

void Attempt::resend_without_rank(Clock::time_point now) {
  close();
  rank_.reset();
  resent_ = true;
  send(std::nullopt, now);
}

void Attempt::send(std::optional<http::Channel> pooled, Clock::time_point now) {
  last_read_ = now;
  maybe_stale_ = pooled.has_value() && !request_->sees_failures;
  if (pooled) {
    upstream_ = std::move(*pooled);
    upstream_.set_owner(*this);
    await_head(now);
  } else {
    upstream_ = http::Channel(context_.loop, target_->address, *this);
    stage_ = Stage::kConnecting;
    deadline_ = now + context_.limits.connect_timeout;
  }
  std::string& head = context_.request_head;
  head.assign(request_->head).append("Host: ").append(target_->authority).append(http::kLineEnd);
  if (rank_) {
    head.append(kEngineRankHeader)
        .append(": ")
        .append(std::to_string(*rank_))
        .append(http::kLineEnd);
  }
  if (request_->has_body) {
    head.append("Content-Length: ")
        .append(std::to_string(body_->view().size()))
        .append(http::kLineEnd);
  }
  head.append(http::kLineEnd);
  if (body_->view().size() > kLargestCopiedBody) return upstream_.lend(head, body_->view());
  upstream_.send({head.append(body_->view())});
}

void Attempt::close() {
  upstream_.close();
  head_buffer_.clear();
  stage_ = Stage::kClosed;
  ++closings_;
}

void Attempt::on_connected() { await_head(Clock::now()); }

void Attempt::await_head(Clock::time_point now) {
  stage_ = Stage::kAwaitingHead;
  deadline_ = now + context_.limits.first_byte_timeout;
}

void Attempt::on_bytes(std::string_view bytes) {
  const uint32_t mine = closings_;
  maybe_stale_ = false;
  last_read_ = Clock::now();
  while (closings_ == mine && stage_ == Stage::kAwaitingHead && !bytes.empty()) read_head(bytes);
  if (closings_ == mine && stage_ == Stage::kReadingBody) read_body(bytes, last_read_);
}

void Attempt::read_head(std::string_view& input) {
  const auto text = head_buffer_.take(input);
  if (!text && head_buffer_.size() <= kLongestWorkerHead) return;
  http::Head& head = context_.head;
  if (!text || !http::parse_response_head(*text, request_->method == "HEAD", head)) {
    return fail(Failure::kBroken, "its answer is not valid HTTP/1.1");
  }
  if (head.status >= 200) {
    stage_ = Stage::kReadingBody;
    framing_ = head.body;
    keeps_alive_ = head.keep_alive;
    observer_.on_head(head);
  }
  head_buffer_.clear();
}

void Attempt::read_body(std::string_view input, Clock::time_point now) {
  const uint32_t mine = closings_;
  while (framing_.wants(input)) {
    const std::string_view content = framing_.take(input);
    if (content.empty()) continue;
    deadline_ = now + context_.limits.idle_timeout;
    observer_.on_content(content, framing_.remaining(), now);
    if (closings_ != mine) return;
  }
  if (framing_.done()) {
    if (keeps_alive_ && input.empty() && is_sent()) {
      context_.pool.put(target_->authority, std::move(upstream_), now);
    }
    close();
    return observer_.on_end();
  }
  observer_.on_batch_end();
  if (framing_.failed()) fail(Failure::kBroken, "its chunked answer is malformed");
}

void Attempt::on_closed(const std::string& error) {
  // The worker may have closed the connection just as it was reused, which is no failure.
  if (maybe_stale_ && Clock::now() - last_read_ < 4 * kCloseRaceWindow) {
    resent_ = true;
    return send(std::nullopt, Clock::now());
  }
  if (stage_ == Stage::kReadingBody && framing_.ends_at_close() && error.empty()) {
    close();
    return observer_.on_end();
  }
  if (stage_ != Stage::kConnecting) {
    return fail(Failure::kBroken,
                error.empty() ? "it closed the connection" : std::string_view(error));
  }
  fail(is_own_shortage(error) ? Failure::kNoSocket : Failure::kUnreachable, error);
}

void Attempt::pause() {
  paused_ = true;
  upstream_.pause_reading();
}

void Attempt::resume() {
  paused_ = false;
  last_read_ = Clock::now();
  upstream_.resume_reading();
}

void Attempt::extend_deadline(Clock::time_point now) {
  deadline_ = std::max(deadline_, now + context_.limits.idle_timeout);
}

void Attempt::tick(Clock::time_point now) {
  if (stage_ == Stage::kClosed) return;
  if (stage_ == Stage::kConnecting) {
    if (now >= deadline_) fail(Failure::kUnreachable, "connecting timed out");
    return;
  }
  if (now >= deadline_) return fail(Failure::kTimeout, "it stayed silent");
  if (paused_ || now - last_read_ < context_.shared.options.probe_after) return;
  if (target_->down) return fail(Failure::kDown, "it is down");
  target_->needs_probe.store(true, std::memory_order_relaxed);
}

void Attempt::fail(Failure kind, std::string_view why) {
  close();
  // A worker that is gone by the second sending may have died of the first.
  observer_.on_failure(kind == Failure::kUnreachable && resent_ ? Failure::kBroken : kind, why);
}

}  // namespace relayout::gateway
