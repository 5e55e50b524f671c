// HTTP/1.1 syntax, without I/O and without copying: heads, and where a body's bytes are.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/message.h"

namespace relayout::http {

// Follows a body through its framing, however the bytes are split.
class BodyFraming {
 public:
  BodyFraming() = default;  // no body
  static BodyFraming of_length(uint64_t length);
  static BodyFraming chunked();
  static BodyFraming until_close();

  // Removes framing, and then at most one run of content, from the front of `input`, and returns
  // that content. Call it while wants(input); what is then left belongs to the next message.
  std::string_view take(std::string_view& input);
  bool wants(std::string_view input) const { return !input.empty() && !done() && !failed(); }

  bool done() const { return state_ == State::kDone; }
  bool failed() const { return state_ == State::kFailed; }
  bool is_chunked() const { return chunked_; }
  bool ends_at_close() const { return state_ == State::kUntilClose; }
  // Of a body with a length, or of the current chunk.
  uint64_t remaining() const { return remaining_; }

 private:
  enum class State : uint8_t {
    kSizeStart,
    kSize,
    kExtension,
    kSizeLf,
    kContent,
    kContentCr,
    kContentLf,
    kTrailerStart,
    kTrailer,
    kTrailerLf,
    kLastLf,
    kUntilClose,
    kDone,
    kFailed,
  };
  State after(char c);

  uint64_t remaining_ = 0;
  uint32_t overhead_ = 0;  // framing bytes since the last content
  State state_ = State::kDone;
  bool chunked_ = false;
};

struct Field {
  std::string_view name;
  std::string_view value;
};

// Views into the text that was parsed.
struct Head {
  std::string_view method;  // of a request
  std::string_view target;
  int status = 0;  // of a response
  std::string_view reason;
  bool http10 = false;
  bool keep_alive = false;
  std::vector<Field> fields;
  BodyFraming body;

  std::string_view find(std::string_view name) const { return find_header(fields, name); }
  Headers copy_fields() const;
  bool expects_continue() const;
};

// Gathers a head that may arrive in pieces. One that arrives whole is not copied.
class HeadBuffer {
 public:
  // Removes the head's bytes from the front of `input`. Once it is complete, returns it, valid
  // while the input is and until clear().
  std::optional<std::string_view> take(std::string_view& input);
  size_t size() const { return partial_.size(); }
  void clear() { std::string().swap(partial_); }

 private:
  std::string partial_;
};

// Each takes one whole head, and returns false if it is malformed or its framing is ambiguous.
// `head` is an argument so that its memory can be used again.
bool parse_request_head(std::string_view text, Head& head);
bool parse_response_head(std::string_view text, bool answers_head_request, Head& head);

// The line that opens a chunk of that many bytes.
std::string chunk_header(size_t size);
void append_chunk(std::string& out, std::string_view content);
inline constexpr std::string_view kLineEnd = "\r\n";
inline constexpr std::string_view kLastChunk = "0\r\n\r\n";
inline constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

}  // namespace relayout::http
