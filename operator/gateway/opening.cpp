#include "gateway/opening.h"

#include <cstring>

#include "base/json.h"
#include "gateway/engine_ranks.h"
#include "http/sse.h"

namespace relayout::gateway {
namespace {

constexpr size_t kLongestErrorBody = size_t{16} << 10;

bool mentions(std::string_view text, std::string_view word) {
  // find() would stop at each of JSON's many quotes.
  return memmem(text.data(), text.size(), word.data(), word.size()) != nullptr;
}

Opening classify(std::string_view text, bool is_typed_as_error) {
  // Most first events are not even parsed.
  const bool may_matter =
      mentions(text, "error\"") || mentions(text, "\"response.") || mentions(text, "\"abort\"");
  if (!is_typed_as_error && !may_matter) return Opening::kValid;
  const Json data = Json::parse(text, nullptr, false);
  const Json& nested = dig(data, {"error"});
  const std::string type = dig_string(data, {"type"});
  if (is_typed_as_error || !nested.is_null() || dig(data, {"object"}) == "error" ||
      type == "error") {
    const Json& error = nested.is_object() ? nested : data;
    if (refuses_a_rank(dig_string(error, {"message"}))) return Opening::kNoSuchRank;
    const bool is_4xx =
        dig_int(error, {"code"}) / 100 == 4 || dig(error, {"type"}) == "invalid_request_error";
    return is_4xx ? Opening::kRequestsFault : Opening::kError;
  }
  for (const Json& choice : dig(data, {"choices"})) {
    const Json& reason = dig(choice, {"finish_reason"});
    if (reason == "abort" || reason == "error") return Opening::kError;
  }
  if (type == "response.created" || type == "response.in_progress") return Opening::kPreamble;
  if (type != "response.failed") return Opening::kValid;
  return refuses_a_rank(dig_string(data, {"response", "error", "message"})) ? Opening::kNoSuchRank
                                                                            : Opening::kError;
}

}  // namespace

Opening opening_of_stream(std::string_view bytes) {
  Opening opening = Opening::kUnfinished;
  http::SseParser().feed(bytes, [&](const http::SseEvent& event) {
    if (opening != Opening::kUnfinished && opening != Opening::kPreamble) return;
    opening =
        event.data == "[DONE]" ? Opening::kNoEvent : classify(event.data, event.type == "error");
  });
  return opening;
}

Opening opening_of_body(std::string_view bytes) {
  const bool may_be_aborted = bytes.size() <= kLongestErrorBody && mentions(bytes, "\"abort\"");
  return may_be_aborted && classify(bytes, false) == Opening::kError ? Opening::kError
                                                                     : Opening::kValid;
}

size_t leading_comments(std::string_view bytes) {
  size_t length = 0;
  for (size_t end = bytes.find('\n'); end != bytes.npos; end = bytes.find('\n', length)) {
    const char first = bytes[length];
    if (first != ':' && first != '\r' && first != '\n') break;
    length = end + 1;
  }
  return length;
}

}  // namespace relayout::gateway
