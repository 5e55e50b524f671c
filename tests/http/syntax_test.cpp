#include <gtest/gtest.h>

#include "base/error.h"
#include "http/wire.h"

namespace relayout::http {
namespace {

TEST(Wire, ReadsAMessageHoweverItIsSplit) {
  const std::string_view message =
      "\r\nPOST /a HTTP/1.1\r\nTransfer-Encoding: Chunked\r\nEmpty:\r\n\r\n"
      "5;note=1\r\nhello\r\nA\r\n, world!\r\n\r\n0\r\nTrailer: x\r\n\r\nNEXT";
  for (size_t step = 1; step <= message.size(); ++step) {
    HeadBuffer buffer;
    Head head;
    std::string target, body, rest;
    for (size_t at = 0; at < message.size(); at += step) {
      std::string_view input = message.substr(at, step);
      if (target.empty()) {
        const auto text = buffer.take(input);
        if (!text) continue;
        ASSERT_TRUE(parse_request_head(*text, head)) << step;
        target = head.target;
      }
      while (head.body.wants(input)) body += head.body.take(input);
      rest += input;
    }
    EXPECT_TRUE(head.body.done()) << step;
    EXPECT_EQ(target + "|" + body + "|" + rest, "/a|hello, world!\r\n|NEXT") << step;
  }
}

TEST(Wire, RefusesAmbiguousFraming) {
  for (const std::string fields :
       {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: -1", "Content-Length : 1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1", "Transfer-Encoding: gzip",
        "Transfer-Encoding: gzip, chunked", "Folded: a\r\n b", "Bare: a\nFeed: b"}) {
    Head head;
    EXPECT_FALSE(parse_request_head("POST / HTTP/1.1\r\n" + fields + "\r\n\r\n", head)) << fields;
  }
  for (std::string_view chunks : {"x\r\n", "\r\n", "1\nA", "1\r\nAB", "ffffffffffffffffff\r\n"}) {
    BodyFraming framing = BodyFraming::chunked();
    while (framing.wants(chunks)) framing.take(chunks);
    EXPECT_TRUE(framing.failed());
  }
}

}  // namespace
}  // namespace relayout::http
