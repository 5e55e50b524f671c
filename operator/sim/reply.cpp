#include "sim/reply.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "sim/logprobs.h"
#include "sim/responses_api.h"

namespace relayout::sim {
namespace {

// Chat and completions. Chunks are put together as text, as there are thousands a second.
class ChoiceWriter {
 public:
  ChoiceWriter(const Settings& settings, const Generation& generation)
      : settings_(settings), generation_(generation), answer_(generation.answer) {}

  std::string events(int first, int last) const {
    std::string out;
    if (first == 0 && is_chat()) out += event(R"("delta":{"role":"assistant","content":""})");

    const int boundary = std::clamp(separate_reasoning(), first, last);
    if (first < boundary)
      out += event(reasoning_delta(first, boundary), false, logprobs(first, boundary));
    const bool ends = last == answer_.tokens;
    const bool merges = ends && boundary < last && finishes_with_text();
    if (boundary < last)
      out += event(visible_delta(boundary, last), merges, logprobs(boundary, last));
    if (!ends) return out;

    if (!merges) out += event(is_chat() ? R"("delta":{})" : R"("text":"")", true);
    if (generation_.include_usage) {
      out += "data: " + head() + R"(,"choices":[],"usage":)" + dump(usage()) + "}\n\n";
    }
    return out + "data: [DONE]\n\n";
  }

  std::string whole() const {
    const std::string content = is_chat() ? R"("message":)" + dump(message())
                                          : R"("text":)" + quoted_text(0, answer_.tokens);
    return head() +
           choices(content + token_ids(0, answer_.tokens), true, logprobs(0, answer_.tokens)) +
           R"(,"usage":)" + dump(usage()) + "}";
  }

 private:
  bool is_chat() const { return generation_.api == Api::kChat; }
  // An end-of-text token has a chunk without text, and so has the end of any chat on SGLang.
  bool finishes_with_text() const {
    return answer_.finish_reason == "length" && !(is_chat() && settings_.is_sglang());
  }
  std::string reasoning_key() const {
    return settings_.is_sglang() ? "reasoning_content" : "reasoning";
  }
  int separate_reasoning() const {
    return answer_.reasoning_is_inline ? 0 : std::min(answer_.reasoning_tokens, answer_.tokens);
  }
  std::string quoted_text(int first, int last) const { return dump(answer_.text(first, last)); }

  std::string head() const {
    const char* object = !is_chat()           ? "text_completion"
                         : generation_.stream ? "chat.completion.chunk"
                                              : "chat.completion";
    return fmt::format(R"({{"id":"{}-{}","object":"{}","created":{},"model":{})",
                       is_chat() ? "chatcmpl" : "cmpl", generation_.id, object, generation_.created,
                       dump(generation_.model));
  }

  std::string choices(const std::string& content, bool finishes,
                      const std::string& logprobs) const {
    return R"(,"choices":[{"index":0,)" + content + R"(,"logprobs":)" + logprobs +
           R"(,"finish_reason":)" + (finishes ? '"' + answer_.finish_reason + '"' : "null") + "}]";
  }

  std::string event(const std::string& content, bool finishes = false,
                    const std::string& logprobs = "null") const {
    return "data: " + head() + choices(content, finishes, logprobs) + "}\n\n";
  }

  std::string logprobs(int first, int last) const {
    if (!generation_.top_logprobs || settings_.knobs.logprobs == Logprobs::kOmitted) return "null";
    return dump(logprobs_of(settings_, generation_, first, last));
  }

  std::string token_ids(int first, int last) const {
    if (!generation_.return_token_ids) return "";
    std::vector<Token> ids;
    for (int at = first; at < last; ++at) ids.push_back(token_id(answer_.text(at, at + 1)));
    return fmt::format(R"(,"token_ids":[{}])", fmt::join(ids, ","));
  }

  std::string reasoning_delta(int first, int last) const {
    return R"("delta":{")" + reasoning_key() + R"(":)" + quoted_text(first, last) + "}" +
           token_ids(first, last);
  }

  std::string visible_delta(int first, int last) const {
    const std::string ids = token_ids(first, last);
    if (!is_chat()) return R"("text":)" + quoted_text(first, last) + ids;
    if (answer_.tool.empty())
      return R"("delta":{"content":)" + quoted_text(first, last) + "}" + ids;
    Json call = tool_call(answer_.text(first, last), first == separate_reasoning());
    call["index"] = 0;
    return R"("delta":{"tool_calls":[)" + dump(call) + "]}" + ids;
  }

  Json tool_call(const std::string& arguments, bool opens) const {
    Json call = {{"function", {{"arguments", arguments}}}};
    if (opens) {
      call["id"] = fmt::format("call_{}", generation_.id);
      call["type"] = "function";
      call["function"]["name"] = answer_.tool;
    }
    return call;
  }

  Json message() const {
    const int boundary = separate_reasoning();
    Json message = {{"role", "assistant"}, {"content", nullptr}};
    if (boundary > 0) message[reasoning_key()] = answer_.text(0, boundary);
    if (boundary == answer_.tokens) return message;
    const std::string visible = answer_.text(boundary, answer_.tokens);
    if (answer_.tool.empty()) {
      message["content"] = visible;
    } else {
      message["tool_calls"].push_back(tool_call(visible, true));
    }
    return message;
  }

  Json usage() const {
    const int claimed = answer_.tokens + answer_.claimed_extra_tokens;
    Json usage = {{"prompt_tokens", generation_.prompt_tokens},
                  {"completion_tokens", claimed},
                  {"total_tokens", generation_.prompt_tokens + claimed},
                  {"prompt_tokens_details", nullptr}};
    if (settings_.reports_cached_tokens) {
      usage["prompt_tokens_details"]["cached_tokens"] = generation_.cached_tokens;
    }
    if (settings_.is_sglang()) {
      usage["reasoning_tokens"] = separate_reasoning();
    } else if (settings_.parses_reasoning) {
      usage["completion_tokens_details"]["reasoning_tokens"] = separate_reasoning();
    }
    return usage;
  }

  const Settings& settings_;
  const Generation& generation_;
  const Answer& answer_;
};

}  // namespace

std::string stream_events(const Settings& settings, const Generation& generation, int first,
                          int last) {
  if (generation.api == Api::kResponses) return responses_events(settings, generation, first, last);
  return ChoiceWriter(settings, generation).events(first, last);
}

std::string whole_reply(const Settings& settings, const Generation& generation) {
  if (generation.api == Api::kResponses) return responses_reply(settings, generation);
  return ChoiceWriter(settings, generation).whole();
}

std::string error_reply(const Settings& settings, int status, std::string_view message) {
  const char* type = status == 404  ? "NotFoundError"
                     : status < 500 ? "BadRequestError"
                                    : "InternalServerError";
  Json error = {{"message", message}, {"type", type}, {"param", nullptr}, {"code", status}};
  if (!settings.is_sglang()) return dump({{"error", error}});
  error["object"] = "error";
  return dump(error);
}

std::string error_events(const Settings& settings, int status, std::string_view message,
                         bool include_usage) {
  constexpr std::string_view kUsage =
      R"({"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}})";
  const std::string error = error_reply(settings, status, message);
  return fmt::format("data: {}\n\n{}data: [DONE]\n\n",
                     settings.is_sglang() ? R"({"error":)" + error + "}" : error,
                     include_usage ? fmt::format("data: {}\n\n", kUsage) : "");
}

}  // namespace relayout::sim
