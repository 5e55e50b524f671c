#include "sim/context.h"

#include <algorithm>

namespace relayout::sim {

int answer_limit(const Prompt& prompt, const Settings& settings, int64_t pool_tokens) {
  const int64_t context = settings.context_length;
  const int64_t input = std::ssize(prompt.tokens);
  const int64_t asked = prompt.max_tokens.value_or(0);
  // vLLM looks at each alone, and then cuts the answer.
  if (input >= context || (settings.is_sglang() ? input + asked : asked) > context) {
    throw BadInput("{} tokens in and {} out exceed the maximum context length of {}.", input, asked,
                   context);
  }
  const engines::Reserve reserve = engines::engine_for(settings.engine).reserve;
  const int64_t room = std::min(context, pool_tokens);
  if (const int64_t most = room - reserve.from_prompt; input > most) {
    throw LateRefusal("{} tokens in exceed the {} that a prompt may have.", input, most);
  }
  const int64_t left = room - reserve.from_request - input;
  return static_cast<int>(prompt.max_tokens ? std::min(asked, left) : left);
}

}  // namespace relayout::sim
