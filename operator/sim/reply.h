// An answer as the bytes that each engine and API would send.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sim/answer.h"
#include "sim/prompt.h"
#include "sim/settings.h"

namespace relayout::sim {

// Everything that a reply is written from.
struct Generation {
  uint64_t id = 0;
  int64_t created = 0;  // Unix seconds
  std::string model;
  Api api = Api::kChat;
  bool stream = false;
  bool include_usage = false;
  bool return_token_ids = false;
  std::optional<int> top_logprobs;
  int prompt_tokens = 0;
  int cached_tokens = 0;
  Answer answer;
};

// The events for the tokens from `first` up to `last`, with the stream's opening before the first
// token and its ending after the last.
std::string stream_events(const Settings& settings, const Generation& generation, int first,
                          int last);

// The body of an unstreamed reply.
std::string whole_reply(const Settings& settings, const Generation& generation);

// SGLang's is flat, and vLLM's is nested under "error".
std::string error_reply(const Settings& settings, int status, std::string_view message);

// How a stream ends after an error. Its usage, if it has any, is zero.
std::string error_events(const Settings& settings, int status, std::string_view message,
                         bool include_usage = false);

}  // namespace relayout::sim
