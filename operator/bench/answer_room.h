// The limit of a chat answer where the suite states none: a usual one, or what the context leaves.
#pragma once

#include <cstdint>
#include <optional>

#include "api/suite.h"

namespace relayout::bench {

// Only the server knows a prompt's exact size, and SGLang refuses a limit that does not fit. So
// near the context's end a request names no limit, and the server stops there by itself.
class AnswerRoom {
 public:
  explicit AnswerRoom(std::optional<int64_t> context, int usual = api::kDefaultOutputTokens)
      : context_(context), usual_(usual) {}

  // For a prompt of at most `tokens`, without its chat template.
  std::optional<int> limit(int64_t tokens) const {
    constexpr int64_t kLongestTemplate = 1024;
    const int64_t needed = tokens + kLongestTemplate + usual_;
    const bool fits = context_ ? needed <= *context_ : !refused_;
    return fits ? std::optional(usual_) : std::nullopt;
  }

  // Whether a conversation of that size may go on.
  bool holds(int64_t tokens) const {
    return !context_ || tokens + api::kLeastAnswerRoom <= *context_;
  }

  // A server that does not state its context shows that it is short by refusing a request.
  void note_refusal() { refused_ = true; }

 private:
  std::optional<int64_t> context_;
  int usual_;
  bool refused_ = false;
};

}  // namespace relayout::bench
