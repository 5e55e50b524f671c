// Recorded conversations, to replay.
#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"

namespace relayout::bench {

// For each turn, the OpenAI messages that are added before the model answers. Recorded answers are
// left out, as the model's own take their place; but a turn that brings tool results begins with
// the recorded call.
using Script = std::vector<std::vector<Json>>;

struct Conversation {
  Script script;
  Json tools;  // In OpenAI's form, or null.
};

// One conversation a line, or one JSON array of them. Each is an OpenAI or Anthropic request, a
// batch request with that as its "body", or ShareGPT's {"conversations": [{"from", "value"}]}.
// Those without a user's message are skipped. Throws BadInput that starts with "SOURCE:LINE: ".
std::vector<Conversation> parse_conversations(std::string_view text, std::string_view source);

}  // namespace relayout::bench
