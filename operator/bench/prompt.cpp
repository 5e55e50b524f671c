#include "bench/prompt.h"

#include <algorithm>

namespace relayout::bench {

std::string_view path_of(Route route) {
  return route == Route::kChat ? "/v1/chat/completions" : "/v1/completions";
}

std::string request_body(const Prompt& prompt, std::string_view model, const Json& extra_body) {
  Json fields = {{"model", model}, {"stream", prompt.stream}};
  if (prompt.max_tokens) fields["max_tokens"] = *prompt.max_tokens;
  fields["stream_options"]["include_usage"] = true;
  if (prompt.fixed_length) fields["ignore_eos"] = true;
  if (prompt.ask_for_token_ids) fields["return_token_ids"] = true;
  if (extra_body.is_object()) fields.merge_patch(extra_body);
  if (prompt.fields.is_object()) fields.merge_patch(prompt.fields);
  if (!prompt.stream) fields.erase("stream_options");

  std::string body = dump(fields);
  body.pop_back();
  body += prompt.route == Route::kChat ? R"(,"messages":)" : R"(,"prompt":)";
  body.reserve(body.size() + prompt.input.size() + 1);
  body.append(prompt.input).append("}");
  return body;
}

OutputLimit output_limit(const Prompt& prompt, const Json& extra_body) {
  OutputLimit limit{prompt.max_tokens,
                    prompt.fixed_length || dig(extra_body, {"ignore_eos"}) == true};
  if (extra_body.contains("max_tokens")) limit.tokens.reset();
  for (const char* key : {"max_tokens", "max_completion_tokens"}) {
    if (const int64_t tokens = dig_int(extra_body, {key}); tokens > 0) {
      // A route need not know the newer name, so either may be the one that holds.
      limit.tokens = std::max(limit.tokens.value_or(0), tokens);
    }
  }
  return limit;
}

Json question(const Json& content) {
  return Json::array({{{"role", "user"}, {"content", content}}});
}

}  // namespace relayout::bench
