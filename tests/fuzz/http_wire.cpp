// HTTP heads, the framing of bodies, and server-sent events.
#include "http/wire.h"

#include "fuzz.h"
#include "http/sse.h"

namespace relayout {
namespace {

using namespace http;

struct Message {
  std::string head;
  std::string content;
  bool done = false;
  bool failed = false;
  std::string rest;

  bool operator==(const Message&) const = default;
};

Message read_message(std::string_view bytes, size_t piece) {
  Message message;
  HeadBuffer buffer;
  Head head;
  for (size_t at = 0; at < bytes.size() && !message.failed; at += piece) {
    std::string_view input = bytes.substr(at, piece);
    if (message.head.empty()) {
      const auto whole = buffer.take(input);
      if (!whole) continue;
      message.head = *whole;
      message.failed = message.head.starts_with("HTTP")
                           ? !parse_response_head(message.head, false, head)
                           : !parse_request_head(message.head, head);
      if (message.failed) break;
    }
    while (head.body.wants(input)) message.content += head.body.take(input);
    message.done = head.body.done();
    message.failed = head.body.failed();
    if (message.done) message.rest += input;
  }
  return message;
}

using Events = std::vector<std::pair<std::string, std::string>>;

Events read_events(std::string_view bytes, size_t piece, size_t limit) {
  Events events;
  SseParser parser(limit);
  for (size_t at = 0; at < bytes.size(); at += piece) {
    parser.feed(bytes.substr(at, piece),
                [&](const SseEvent& event) { events.emplace_back(event.type, event.data); });
  }
  return events;
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const size_t piece = 1 + input.size() % 7;
  expect(read_message(input, piece) == read_message(input, input.size()),
         "a message does not depend on how its bytes are split");

  std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  append_chunk(chunked, input);
  const Message message = read_message(chunked.append(kLastChunk), chunked.size());
  expect(message.done && message.content == input && message.rest.empty(), "chunks read back");

  constexpr size_t kLimit = 256;
  const Events events = read_events(input, input.size(), kLimit);
  expect(read_events(input, piece, kLimit) == events, "nor do events depend on the split");
  std::string written;
  for (const auto& [type, data] : events) written += format_sse(data, type);
  expect(read_events(written, written.size(), 2 * kLimit) == events, "events read back");
}

}  // namespace relayout
