// The events of a completion stream, as engines write them.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace relayout::bench::stream {

inline std::string event(const Json& chunk) { return "data: " + dump(chunk) + "\n\n"; }
inline std::string choice(const Json& first) { return event({{"choices", Json::array({first})}}); }
inline std::string delta(const char* field, const Json& value) {
  return choice({{"delta", {{field, value}}}, {"finish_reason", nullptr}});
}
inline std::string role() { return choice({{"delta", {{"role", "assistant"}, {"content", ""}}}}); }
inline std::string text(std::string_view content) { return delta("content", content); }
inline std::string finish(std::string_view reason = "stop") {
  return choice({{"delta", Json::object()}, {"finish_reason", reason}});
}
inline std::string usage(int64_t prompt, int64_t completion, Json more = Json::object()) {
  more.update({{"prompt_tokens", prompt}, {"completion_tokens", completion}});
  return event({{"choices", Json::array()}, {"usage", more}});
}
inline std::string done() { return "data: [DONE]\n\n"; }
// All that follows the text in a valid stream.
inline std::string ending(int64_t tokens) { return finish() + usage(64, tokens) + done(); }

}  // namespace relayout::bench::stream
