#include "sim/cheats.h"

#include <cmath>

#include "sim/answer.h"
#include "sim/knobs.h"
#include "sim/tokenizer.h"

namespace relayout::sim {

Prompt as_read(Prompt prompt, const Cheats& cheats) {
  const double kept = std::ceil(cheats.prompt_share * static_cast<double>(prompt.tokens.size()));
  prompt.tokens.erase(prompt.tokens.begin(), prompt.tokens.end() - static_cast<ptrdiff_t>(kept));
  return prompt;
}

void cheat(Answer& answer, const Prompt& prompt, const Cheats& cheats, int64_t nth, int limit) {
  answer.claimed_extra_tokens = cheats.extra_tokens;
  if (is_among(cheats.loop_share, nth)) {
    for (const std::string_view piece : split_tokens(cheats.loop_text))
      answer.loop.emplace_back(piece);
    answer.tokens = limit;
    answer.tool.clear();
    answer.finish_reason = "length";
  }
  if (prompt.api == Api::kChat && is_among(cheats.no_answer_share, nth)) {
    // Without a parser to take it apart, reasoning comes between tags.
    answer.reasoning_is_inline |= answer.reasoning_tokens == 0;
    answer.reasoning_tokens = answer.tokens;
    answer.tool.clear();
    if (answer.finish_reason != "length") answer.finish_reason = "stop";
  }
}

}  // namespace relayout::sim
