// One JSON event of a completion stream, or a whole unstreamed completion, in any engine's dialect.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace relayout::bench {

// The views last until this thread's next parse_chunk().
struct Chunk {
  // A count that is absent, or not a plausible number of tokens, is empty.
  struct Usage {
    std::optional<int64_t> prompt_tokens;
    std::optional<int64_t> output_tokens;
    std::optional<int64_t> reasoning_tokens;
    std::optional<int64_t> cached_tokens;
    std::optional<int64_t> total_tokens;

    // Takes the counts that `later` has.
    void update(const Usage& later);
  };
  struct ToolCallPart {
    int64_t index = 0;
    std::string_view id;
    std::string_view name;
    std::string_view arguments;
  };

  std::string_view model;
  std::string_view content;
  std::string_view reasoning;
  std::string_view finish_reason;
  std::vector<ToolCallPart> tool_calls;
  std::vector<int64_t> token_ids;
  std::string logprobs;  // As JSON; empty where there are none.
  std::optional<Usage> usage;
  std::optional<std::string> error;  // What the server reported.
  std::string_view defect;           // Why this is no chunk at all; empty if it is one.
};

Chunk parse_chunk(std::string_view json);

}  // namespace relayout::bench
