// A request to generate, whichever API it came through.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "sim/tokenizer.h"

namespace relayout::sim {

enum class Api { kChat, kCompletions, kResponses };

struct Message {
  std::string role;
  std::string text;
  std::vector<std::string> image_urls;
};

struct Prompt {
  Api api = Api::kChat;
  std::string model;
  std::vector<Message> messages;  // empty for a completion
  std::vector<Token> tokens;
  std::string cache_salt;
  // From the prompt's end alone, so that a cold prefix does not change the work.
  uint64_t seed = 0;

  std::optional<int> max_tokens;
  int min_tokens = 0;
  bool ignore_eos = false;
  std::optional<bool> thinking;

  Json tool;  // the function that the model may call, or null
  bool tool_is_forced = false;

  bool stream = false;
  bool include_usage = false;
  bool return_token_ids = false;
  std::optional<int> top_logprobs;  // absent without log-probabilities
};

// Throws BadInput. Fields that only steer sampling are accepted, and change nothing.
Prompt read_prompt(Api api, const Json& body);

}  // namespace relayout::sim
