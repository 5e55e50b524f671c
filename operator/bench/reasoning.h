// Reasoning that a server leaves in a message's content, for want of a parser.
#pragma once

#include <cstddef>
#include <string_view>

namespace relayout::bench {

struct InlineReasoning {
  std::string_view text;  // Without its markers. Of several blocks, the last.
  // Where the visible answer begins, after any white space; the content's size if there is none.
  size_t answer_offset = 0;
};

// Knows the markups of vLLM's and SGLang's reasoning parsers.
InlineReasoning find_reasoning(std::string_view content);

}  // namespace relayout::bench
