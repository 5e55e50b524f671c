// What the gateway reads: targets, heads, bodies, and other replicas' placements.
#include <vector>

#include "base/text.h"
#include "fuzz.h"
#include "gateway/conversation.h"
#include "gateway/engine_ranks.h"
#include "gateway/gossip.h"
#include "gateway/heads.h"
#include "gateway/opening.h"
#include "gateway/paths.h"

namespace relayout {
namespace {

using namespace gateway;

std::optional<Conversation> scan_before(std::string_view body, char padding) {
  // Of the exact size, so that the sanitizer sees a read past the padding.
  std::vector<char> padded(body.size() + kScanPadding, padding);
  body.copy(padded.data(), body.size());
  return scan({padded.data(), body.size()});
}

bool is_within(std::string_view part, std::string_view whole) {
  return whole.find(part) != std::string_view::npos;
}

void fuzz_target(std::string_view target) {
  const auto origin = origin_form(target);
  if (!origin) return;
  const std::string_view path = path_of(*origin);
  expect(is_within(response_id_in(path), path), "a response's id is part of the path");
  expect(is_administrative("POST", path) == is_administrative("POST", to_lower(path)),
         "letter case opens no route");
}

void fuzz_head(std::string_view input) {
  const auto text = http::HeadBuffer().take(input);
  if (!text) return;
  http::Head head;
  http::Head again;
  if (http::parse_request_head(*text, head)) {
    const std::string forwarded = forwarded_head(head, head.target, "id") + "\r\n";
    expect(http::parse_request_head(forwarded, again) && again.body.done(),
           "a forwarded head is well formed, and keeps none of the client's framing");
  } else if (http::parse_response_head(*text, false, head)) {
    std::string relayed;
    append_relayed_head(relayed, head,
                        {.worker = "w", .worker_authority = "w:1", .request_id = "id"});
    expect(head.status < 100 || http::parse_response_head(relayed, false, again),
           "a relayed head is well formed");
  }
}

}  // namespace

void fuzz(std::string_view input) {
  expect(scan_before(input, '\0') == scan_before(input, '"'),
         "a body's keys do not depend on what lies after it");
  expect(is_within(find_response_id(input).value_or(""), input), "an id is part of the answer");
  const std::string_view comments = input.substr(0, leading_comments(input));
  expect(
      comments.find('\r') != comments.npos || opening_of_stream(comments) == Opening::kUnfinished,
      "comments that are sent early hold no event");
  expect(opening_of_body(input) != Opening::kUnfinished, "only a stream's opening is waited for");
  opening_of_stream(input);
  may_lose_ranks(input);
  for (const auto ranks : {ranks_in_loads(input), ranks_in_metrics(input)}) {
    expect(!ranks || (*ranks >= 1 && *ranks <= kMostRanks), "a count of ranks is within bounds");
  }
  if (const auto ejections = unless_refused([&] { return decode_ejections(input); })) {
    expect(decode_ejections(encode(*ejections)) == *ejections, "ejections read back");
  }
  fuzz_target(input);
  fuzz_head(input);
  if (const auto gossip = unless_refused([&] { return decode_gossip(input); })) {
    expect(decode_gossip(encode(*gossip)).placements == gossip->placements, "placements read back");
  }
}

}  // namespace relayout
