#include "bench/judge.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "bench/answers.h"
#include "bench/reasoning.h"

namespace relayout::bench {
namespace {

using results::InvalidReason;

constexpr std::string_view kThinkOpens = "<think>";
constexpr std::string_view kThinkCloses = "</think>";
constexpr std::string_view kWhiteSpace = " \t\r\n";

constexpr size_t kMaxOutputBytes = size_t{16} << 20;
constexpr size_t kExcerptEndBytes = 400;
constexpr size_t kMaxDetailBytes = 240;
constexpr size_t kMaxFinishReasonBytes = 32;
constexpr size_t kMaxModelBytes = 200;
constexpr size_t kLoopExcerptBytes = 100;
constexpr size_t kMaxTokenIds = 128;
constexpr int64_t kMaxToolCalls = 64;
// Chunks this soon after the first were held back with it: no model decodes so fast.
constexpr double kBurstSeconds = 0.001;

size_t skip_white_space(std::string_view text, size_t from) {
  return std::min(text.find_first_not_of(kWhiteSpace, from), text.size());
}

bool has_more_than_think_tags(std::string_view content) {
  if (content.starts_with(kThinkOpens)) content.remove_prefix(kThinkOpens.size());
  return !content.empty() && content != kThinkCloses;
}

InvalidReason reason_for(http::Failure::Kind kind) {
  switch (kind) {
    case http::Failure::Kind::kTimeout:
      return InvalidReason::kTimeout;
    case http::Failure::Kind::kProtocol:
      return InvalidReason::kMalformed;
    case http::Failure::Kind::kConnection:
      break;
  }
  return InvalidReason::kConnection;
}

}  // namespace

Judge::Judge(const Prompt& prompt, const Json& extra_body)
    : route_(prompt.route),
      streamed_(prompt.stream),
      keeps_output_(prompt.keep_output),
      limit_(output_limit(prompt, extra_body)),
      expected_prompt_tokens_(prompt.expected_prompt_tokens) {
  if (prompt.fixed_length) expected_tokens_ = prompt.max_tokens;
  reply_.record.document_tokens = prompt.document_tokens;
  reply_.record.follow_up = prompt.follow_up;
}

void Judge::head(int status) { reply_.status = status; }

void Judge::body(std::string_view bytes, double time) {
  if (overflowed_) return;
  keep_excerpt(bytes);
  if (streamed_ && reply_.status == 200) {
    const bool fits = events_.feed(bytes, [&](const auto& event) { take_event(event, time); });
    overflowed_ = !fits || output_size_ + logprobs_size_ > kMaxOutputBytes;
  } else {
    overflowed_ = body_size_ > kMaxOutputBytes;
  }
}

void Judge::keep_excerpt(std::string_view bytes) {
  body_size_ += bytes.size();
  const size_t room = streamed_ ? kExcerptEndBytes - first_bytes_.size() : bytes.size();
  first_bytes_ += bytes.substr(0, room);
  last_bytes_ += bytes.substr(std::min(room, bytes.size()));
  if (last_bytes_.size() > 4 * kExcerptEndBytes) {
    last_bytes_.erase(0, last_bytes_.size() - kExcerptEndBytes);
  }
}

void Judge::take_event(const http::SseEvent& event, double time) {
  had_event_ = true;
  const std::string_view data = trim(event.data);
  if (event.type == "error") {
    reject(InvalidReason::kStreamError, parse_chunk(data).error.value_or(std::string(data)));
  } else if (event.type != "message" || data.empty()) {
    return;
  } else if (data != "[DONE]") {
    take_json(data, time);
  } else if (!ended_) {
    ended_ = time;
  }
}

void Judge::take_json(std::string_view json, double time) {
  const Chunk chunk = parse_chunk(json);
  if (chunk.error) reject(InvalidReason::kStreamError, *chunk.error);
  if (!chunk.defect.empty()) {
    return reject(InvalidReason::kMalformed,
                  fmt::format("{}: {}", chunk.defect, json.substr(0, kMaxDetailBytes)));
  }
  take_output(chunk, time);
  if (keeps_output_ && !chunk.logprobs.empty()) {
    logprobs_size_ += reply_.logprobs.emplace_back(chunk.logprobs).size();
  }
  if (chunk.usage) (usage_ ? *usage_ : usage_.emplace(Chunk::Usage{})).update(*chunk.usage);
  if (reply_.model.empty()) reply_.model = ellipsize(chunk.model, kMaxModelBytes);
  for (const int64_t id : chunk.token_ids) {
    if (reply_.token_ids.size() < kMaxTokenIds) reply_.token_ids.push_back(id);
  }
  if (!chunk.finish_reason.empty()) {
    reply_.record.finish_reason = ellipsize(chunk.finish_reason, kMaxFinishReasonBytes);
  }
  if (chunk.finish_reason == "abort" || chunk.finish_reason == "error") {
    reject(InvalidReason::kStreamError, fmt::format("finish reason \"{}\"", chunk.finish_reason));
  }
}

void Judge::take_output(const Chunk& chunk, double time) {
  const size_t size_before = output_size_;
  output_size_ += chunk.content.size() + chunk.reasoning.size();
  for (const auto& part : chunk.tool_calls) take_tool_call(part);
  if (output_size_ == size_before) return;

  if (ended_) reject(InvalidReason::kMalformed, "text came after [DONE]");
  time_output(output_size_ - size_before, time);
  reasoning_ += chunk.reasoning;
  if (!first_tool_call_ && !reply_.tool_calls.empty()) first_tool_call_ = time;
  if (!chunk.content.empty()) {
    content_ += chunk.content;
    arrivals_.push_back({content_.size(), time});
  }
}

void Judge::time_output(size_t size, double time) {
  results::RequestRecord& record = reply_.record;
  if (const double silence = time - record.last_token.value_or(0); silence > record.silence) {
    record.silence = silence;
    record.silence_end = time;
  }
  if (!record.first_token) record.first_token = time;
  record.last_token = time;
  ++chunks_;
  if (time - *record.first_token < kBurstSeconds) {
    ++first_chunks_;
    first_size_ += size;
  } else {
    largest_later_size_ = std::max(largest_later_size_, size);
  }
}

void Judge::take_tool_call(const Chunk::ToolCallPart& part) {
  if (part.index >= kMaxToolCalls) {
    return reject(InvalidReason::kMalformed, fmt::format("tool call number {}", part.index));
  }
  if (part.id.empty() && part.name.empty() && part.arguments.empty()) return;
  if (part.index >= std::ssize(reply_.tool_calls)) reply_.tool_calls.resize(part.index + 1);
  ToolCall& call = reply_.tool_calls[part.index];
  if (!part.id.empty()) call.id = part.id;
  if (!part.name.empty()) call.name = part.name;
  call.arguments += part.arguments;
  output_size_ += part.name.size() + part.arguments.size();
}

void Judge::find_answer() {
  size_t offset = skip_white_space(content_, 0);
  if (route_ == Route::kChat && reasoning_.empty()) {
    const InlineReasoning found = find_reasoning(content_);
    reasoning_ = found.text;
    offset = found.answer_offset;
  }
  std::optional<double>& first = reply_.record.first_answer;
  first = first_tool_call_;
  if (offset == content_.size()) return;
  reply_.answer = content_.substr(offset);
  const double time = std::ranges::upper_bound(arrivals_, offset, {}, &Arrival::content_end)->time;
  first = std::min(first.value_or(time), time);
}

// Usage has only the total. Where chunks hold several tokens, their bytes tell how it is shared.
void Judge::count_first_tokens() {
  results::RequestRecord& record = reply_.record;
  if (chunks_ == 0) return;
  const int64_t unseen = reasoning_.empty() ? record.reasoning_tokens.value_or(0) : 0;
  const int64_t seen = record.output_tokens - unseen;
  const double share = static_cast<double>(first_size_) / static_cast<double>(output_size_);
  const int64_t most = seen - (chunks_ - first_chunks_);
  const int64_t by_bytes = std::llround(share * static_cast<double>(seen));
  record.first_tokens =
      unseen + std::max<int64_t>(1, std::min(std::max(by_bytes, first_chunks_), most));
  if (was_held_back(seen)) record.first_tokens = record.output_tokens;
}

// Whether the later tokens were made before the first one left. That takes a wait to make them in,
// so a stream that outlasts its wait is believed, however fast or lumpy it is.
bool Judge::was_held_back(int64_t tokens) const {
  constexpr double kLongWait = 10;    // times the stream's length
  constexpr double kLargestStep = 8;  // tokens, of speculative decoding
  const results::RequestRecord& record = reply_.record;
  const double wait = *record.first_token;
  const double length = *record.last_token - wait;
  const auto later = static_cast<double>(record.output_tokens - record.first_tokens);
  if (wait > kLongWait * length && length < kBurstSeconds * later) return true;
  const double share = static_cast<double>(largest_later_size_) / static_cast<double>(output_size_);
  const double lump =
      std::min(share * static_cast<double>(tokens), static_cast<double>(tokens - chunks_ + 1));
  return wait > length && lump > std::max(later / 2, kLargestStep);
}

void Judge::check_transport(const std::optional<http::Failure>& failure) {
  // After [DONE] the answer is whole, whatever becomes of the connection.
  if (failure && !ended_) reject(reason_for(failure->kind), failure->message);
  if (reply_.status && reply_.status != 200) {
    const std::string said = parse_chunk(first_bytes_).error.value_or(first_bytes_);
    reject(InvalidReason::kHttpStatus, trim(fmt::format("HTTP {} {}", *reply_.status, said)));
  }
  if (overflowed_) reject(InvalidReason::kMalformed, "more than 16 MiB of output");

  const std::string_view start = trim(first_bytes_);
  if (streamed_ && !had_event_ && (start.starts_with('{') || start.starts_with('<'))) {
    if (const auto error = parse_chunk(start).error) reject(InvalidReason::kStreamError, *error);
    reject(InvalidReason::kMalformed, "the body is not an event stream");
  }
  if (streamed_ && !ended_) reject(InvalidReason::kNoEndMarker, "the stream ended without [DONE]");
}

void Judge::check_usage(bool has_text) {
  if (!usage_) return reject(InvalidReason::kNoUsage, "no usage came");
  if (!usage_->prompt_tokens || !usage_->output_tokens) {
    return reject(InvalidReason::kNoUsage, "usage lacks a count of prompt or completion tokens");
  }
  results::RequestRecord& record = reply_.record;
  record.prompt_tokens = *usage_->prompt_tokens;
  record.output_tokens = *usage_->output_tokens;
  record.reasoning_tokens = usage_->reasoning_tokens;
  record.cached_tokens = usage_->cached_tokens;

  // Most servers count reasoning among the completion's tokens, and some beside them.
  const int64_t reasoning = record.reasoning_tokens.value_or(0);
  if (usage_->total_tokens == record.prompt_tokens + record.output_tokens + reasoning) {
    record.output_tokens += reasoning;
  }
  const auto impossible = [&](std::string_view why) {
    reject(InvalidReason::kNoUsage,
           fmt::format("usage counts {}, {}", count_of(record.output_tokens, "completion token"),
                       why));
  };
  if (reasoning > record.output_tokens) impossible(fmt::format("and {} of reasoning", reasoning));
  if (has_text && record.output_tokens == 0) impossible("though text came");
  if (limit_.tokens && record.output_tokens > *limit_.tokens) {
    impossible(fmt::format("though at most {} were asked for", *limit_.tokens));
  }
  const auto expected = static_cast<double>(expected_prompt_tokens_.value_or(0));
  if (static_cast<double>(record.prompt_tokens) < kLeastPromptShare * expected) {
    reject(InvalidReason::kWrongPrompt,
           fmt::format("usage counts {} of about {}",
                       count_of(record.prompt_tokens, "prompt token"), format_number(expected)));
  }
}

void Judge::check_content(double time) {
  results::RequestRecord& record = reply_.record;
  if (record.finish_reason.empty()) reject(InvalidReason::kNoEndMarker, "no finish reason came");

  const bool has_text = output_size_ > content_.size() || has_more_than_think_tags(content_);
  check_usage(has_text);
  if (!has_text) {
    reject(InvalidReason::kEmptyText,
           fmt::format("no text came for {}", count_of(record.output_tokens, "token")));
  }
  if (expected_tokens_ && record.output_tokens != expected_tokens_) {
    reject(
        InvalidReason::kWrongLength,
        fmt::format("{} came, not {}", count_of(record.output_tokens, "token"), *expected_tokens_));
  }
  if (route_ != Route::kChat || limit_.ignores_end) return;
  check_answer();
  if (record.invalid == InvalidReason::kTimeout) check_timed_out_loop(time);
}

void Judge::check_answer() {
  results::RequestRecord& record = reply_.record;
  // A tool-call parser names its own finish reason, also at the limit.
  record.cut = record.finish_reason == "length" || record.output_tokens == limit_.tokens;
  if (!record.first_answer) {
    return reject(
        InvalidReason::kNoAnswer,
        fmt::format("{} came, and no visible text{}", count_of(record.output_tokens, "token"),
                    record.cut ? " before the limit (maxOutputTokens)" : ""));
  }
  if (!record.cut) return;
  if (const auto ending = ending_of_loop()) {
    reject(InvalidReason::kRepetition, "it ran to its limit in a loop, ending " + *ending);
  }
}

// On a slow server a loop meets the timeout before its limit. One that fell silent is a timeout.
void Judge::check_timed_out_loop(double time) {
  constexpr double kStillStreaming = 0.95;
  results::RequestRecord& record = reply_.record;
  if (record.last_token.value_or(0) < kStillStreaming * time) return;
  if (const auto ending = ending_of_loop()) {
    record.invalid.reset();
    reject(InvalidReason::kRepetition, "it ran to requestTimeout in a loop, ending " + *ending);
  }
}

std::optional<std::string> Judge::ending_of_loop() const {
  std::vector<std::string_view> texts{reply_.answer, reasoning_};
  for (const ToolCall& call : reply_.tool_calls) texts.emplace_back(call.arguments);
  const auto looping = std::ranges::find_if(texts, ends_in_loop);
  if (looping == texts.end()) return std::nullopt;
  const std::string ending(
      looping->substr(looping->size() - std::min(looping->size(), kLoopExcerptBytes)));
  return dump(ending);
}

void Judge::reject(InvalidReason reason, std::string_view detail) {
  if (reply_.record.invalid && *reply_.record.invalid <= reason) return;
  reply_.record.invalid = reason;
  reply_.detail = ellipsize(detail, kMaxDetailBytes);
}

Reply Judge::finish(const std::optional<http::Failure>& failure, double time) && {
  if (!streamed_ && reply_.status == 200) take_json(first_bytes_, time);
  check_transport(failure);
  if (keeps_output_) reply_.output = reasoning_ + content_;
  find_answer();
  check_content(time);
  count_first_tokens();
  reply_.record.latency = ended_.value_or(time);
  if (!reply_.valid()) {
    const size_t tail = std::min(last_bytes_.size(), kExcerptEndBytes);
    const bool has_gap = body_size_ > first_bytes_.size() + tail;
    reply_.excerpt = ellipsize(first_bytes_, 2 * kExcerptEndBytes) + (has_gap ? " … " : "") +
                     last_bytes_.substr(last_bytes_.size() - tail);
  }
  return std::move(reply_);
}

}  // namespace relayout::bench
