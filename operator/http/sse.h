// Server-sent events, as the HTML standard defines them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace relayout::http {

// The views last until the callback returns.
struct SseEvent {
  std::string_view type;  // "message" unless the event names one
  std::string_view data;  // its data lines, joined with "\n"
};

// The events do not depend on how the bytes are split. An event that the stream does not finish
// with a blank line is never delivered. Fields other than `event` and `data` are skipped.
class SseParser {
 public:
  using Callback = std::function<void(const SseEvent&)>;

  explicit SseParser(size_t max_event_bytes = size_t{16} << 20)
      : max_event_bytes_(max_event_bytes) {}

  // False once a line or an event has passed the limit; nothing is delivered after that.
  bool feed(std::string_view bytes, const Callback& on_event);

 private:
  void take_line(std::string_view line, const Callback& on_event);

  size_t max_event_bytes_;
  std::string line_;
  std::string type_;
  std::string data_;
  bool first_line_ = true;
  bool after_cr_ = false;
  bool overflowed_ = false;
};

// "data: ...\n\n", after an "event:" line if there is a type. Line breaks become further data
// lines.
std::string format_sse(std::string_view data, std::string_view type = {});

}  // namespace relayout::http
