// What the first bytes of an answer with status 200 say about it. Pure.
#pragma once

#include <string_view>

namespace relayout::gateway {

enum class Opening {
  kUnfinished,
  kPreamble,  // /v1/responses sends it before the engine has looked at the request
  kValid,
  kRequestsFault,  // an error event with a 4xx code
  kNoSuchRank,
  kError,
  kNoEvent,
};

// By its first whole event that has data, and is no preamble.
Opening opening_of_stream(std::string_view bytes);
// A draining vLLM gives some requests an empty answer that ends in "abort".
Opening opening_of_body(std::string_view bytes);

// The length of the whole comments and blank lines that a stream starts with.
size_t leading_comments(std::string_view bytes);

}  // namespace relayout::gateway
