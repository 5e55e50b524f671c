#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace relayout::bench {

enum class Route { kChat, kCompletions };

// One request to make.
struct Prompt {
  Route route = Route::kChat;
  // The JSON of `messages` or `prompt`. It stays text so that a long history is escaped only once.
  std::string input;
  int max_tokens = 1;
  // Sends ignore_eos, and makes any other length than `max_tokens` invalid.
  bool fixed_length = false;
  bool stream = true;
  bool ask_for_token_ids = false;
  Json fields;  // More members for the body, or null.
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

// The messages of a chat that has only this one, and the same as an `input`.
Json question(const Json& content);
inline std::string user_says(const Json& content) { return dump(question(content)); }

}  // namespace relayout::bench
