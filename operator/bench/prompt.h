#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace relayout::bench {

enum class Route { kChat, kCompletions };

// A server that counts less than this share of the expected prompt did not read it all.
inline constexpr double kLeastPromptShare = 0.8;

// One request to make.
struct Prompt {
  Route route = Route::kChat;
  // The JSON of `messages` or `prompt`. It stays text so that a long history is escaped only once.
  std::string input;
  std::optional<int> max_tokens;  // Without one, the server stops where its context ends.
  // Sends ignore_eos, and makes any other length than `max_tokens` invalid.
  bool fixed_length = false;
  // Where the prompt was sized in the server's own tokens.
  std::optional<int64_t> expected_prompt_tokens;
  bool stream = true;
  bool ask_for_token_ids = false;
  bool keep_output = false;  // Fills in the reply's `output` and `logprobs`.
  Json fields;               // More members for the body, or null.
  std::string session;

  std::string label;  // Names it in evidence.
  std::optional<int64_t> document_tokens;
  std::optional<bool> follow_up;
  // Where `input` is not a natural request, makes one of the same size for a replay.
  std::function<std::string()> natural_input;
};

std::string_view path_of(Route route);

// `extra_body`, then the prompt's own fields, are applied as JSON merge patches.
std::string request_body(const Prompt& prompt, std::string_view model, const Json& extra_body);

// What that body asks for, which `extra_body` may have changed.
struct OutputLimit {
  std::optional<int64_t> tokens;
  bool ignores_end = false;  // The model must go on past its answer, so it may well loop.
};
OutputLimit output_limit(const Prompt& prompt, const Json& extra_body);

// The messages of a chat that has only this one, and the same as an `input`.
Json question(const Json& content);
inline std::string user_says(const Json& content) { return dump(question(content)); }

}  // namespace relayout::bench
