// Decides whether a response is valid, and what it measured. Pure: bytes and times go in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/chunk.h"
#include "bench/prompt.h"
#include "http/client.h"
#include "http/sse.h"
#include "results/records.h"

namespace relayout::bench {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;

  bool operator==(const ToolCall&) const = default;
};

struct Reply {
  results::RequestRecord record;  // Without `phase` and `start`, which only the caller knows.
  std::string answer;             // The visible text.
  std::vector<ToolCall> tool_calls;
  std::string model;  // As the server named it.

  // Where the prompt asks to keep them: all text, reasoning first, and each chunk's JSON.
  std::string output;
  std::vector<std::string> logprobs;

  // For evidence.
  std::optional<int> status;
  std::string worker;
  std::string detail;   // Why it is invalid.
  std::string excerpt;  // Both ends of an invalid body.
  std::vector<int64_t> token_ids;

  bool valid() const { return !record.invalid; }
};

// Judges one response. Times are seconds since the request was due. However the body is split, the
// reply is the same, and each time is that of the bytes which completed an event.
class Judge {
 public:
  explicit Judge(const Prompt& prompt, const Json& extra_body = {});

  void head(int status);
  void body(std::string_view bytes, double time);
  Reply finish(const std::optional<http::Failure>& failure, double time) &&;

  bool ended() const { return ended_.has_value(); }
  // No answer is this long. Nothing is read beyond it, and the caller should stop waiting.
  bool overflowed() const { return overflowed_; }

 private:
  struct Arrival {
    size_t content_end;
    double time;
  };

  void take_event(const http::SseEvent& event, double time);
  void take_json(std::string_view json, double time);
  void take_output(const Chunk& chunk, double time);
  void time_output(size_t size, double time);
  void take_tool_call(const Chunk::ToolCallPart& part);
  void keep_excerpt(std::string_view bytes);
  void find_answer();
  void count_first_tokens();
  bool was_held_back(int64_t tokens) const;
  void check_transport(const std::optional<http::Failure>& failure);
  void check_usage(bool has_text);
  void check_content(double time);
  void check_answer();
  void check_timed_out_loop(double time);
  std::optional<std::string> ending_of_loop() const;
  // Of all the faults found, the reply keeps the one whose reason comes first.
  void reject(results::InvalidReason reason, std::string_view detail);

  Route route_;
  bool streamed_;
  bool keeps_output_;
  OutputLimit limit_;
  std::optional<int64_t> expected_tokens_;
  std::optional<int64_t> expected_prompt_tokens_;

  Reply reply_;
  http::SseParser events_;
  std::string content_;
  std::string reasoning_;
  std::optional<double> first_tool_call_;
  std::vector<Arrival> arrivals_;
  std::optional<Chunk::Usage> usage_;
  std::optional<double> ended_;
  std::string first_bytes_;  // All of them, unless streamed.
  std::string last_bytes_;
  size_t body_size_ = 0;
  size_t output_size_ = 0;
  size_t logprobs_size_ = 0;
  // Of the chunks that had output, and of those that came with the first.
  int64_t chunks_ = 0;
  int64_t first_chunks_ = 0;
  size_t first_size_ = 0;
  size_t largest_later_size_ = 0;
  bool had_event_ = false;
  bool overflowed_ = false;
};

}  // namespace relayout::bench
