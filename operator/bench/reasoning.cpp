#include "bench/reasoning.h"

#include <algorithm>
#include <optional>
#include <span>

namespace relayout::bench {
namespace {

struct Markup {
  std::string_view opens;
  std::string_view closes;
  // Where the markers are ordinary words, an answer may hold the closing one.
  bool needs_opening = false;
};

// A marker that ends in ":" inside a tag goes on to the next ">".
constexpr Markup kMarkups[] = {
    {"<think>", "</think>"},
    {"[THINK]", "[/THINK]"},                            // Mistral
    {"◁think▷", "◁/think▷"},                            // Kimi
    {"<|open|>think<|sep|>", "<|close|>think<|sep|>"},  // Kimi K3
    {"<seed:think>", "</seed:think>"},                  // Seed
    {"<mm:think>", "</mm:think>"},                      // MiniMax
    {"<think:", "</think:"},                            // Hunyuan
    {"<ifm|think>", "</ifm|think>"},                    // K2
    {"<ifm|think_fast>", "</ifm|think_fast>"},
    {"<ifm|think_faster>", "</ifm|think_faster>"},
    {"<|channel|>analysis", "<|channel|>final<|message|>"},  // gpt-oss
    {"<|channel|>analysis", "assistantfinal"},     // The same, with its special tokens skipped
    {"<|channel>", "<channel|>"},                  // Gemma
    {"<|START_THINKING|>", "<|END_THINKING|>"},    // Command
    {"<|inner_prefix|>", "<|inner_suffix|>"},      // Apertus
    {"<|content_thinking|>", "<|content_text|>"},  // Inkling
    {"to=self<|message|>", "to=user<|message|>"},  // Muse
    {"<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"},   // PLaMo
    {"Here is my thought process:", "Here is my response:", true},  // Granite
    {"Here is my thought process:", "Here's my response:", true},
    {"Here's my thought process:", "Here is my response:", true},
    {"Here's my thought process:", "Here's my response:", true}};

// What may stand before a block of either kind, and is no text.
constexpr std::string_view kFrames[] = {"<|start|>assistant", "<|message_model|>",
                                        "<|open|>response<|sep|>", "<|START_RESPONSE|>",
                                        "<|START_TEXT|>"};
// These are frames only after reasoning: a model may be asked to answer in such tags.
constexpr std::string_view kAnswerTags[] = {"<answer>", "<response>"};

void skip_any(std::string_view& text, std::span<const std::string_view> markers) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    for (const std::string_view marker : markers) {
      if (text.starts_with(marker)) text.remove_prefix(marker.size());
    }
  }
}

size_t end_of_marker(std::string_view text, size_t at, std::string_view marker) {
  const size_t end = at + marker.size();
  if (!marker.starts_with('<') || !marker.ends_with(':')) return end;
  return std::min(text.find('>', end), text.size() - 1) + 1;
}

// Takes one block of reasoning off the front of `rest`. A chat template may have opened the first
// itself, so there a closing marker is enough.
std::optional<std::string_view> take_block(std::string_view& rest, bool is_first) {
  const auto is_open = [&](const Markup& markup) { return rest.starts_with(markup.opens); };
  const auto* opened = std::ranges::find_if(kMarkups, is_open);
  const bool any_open = opened != std::end(kMarkups);
  if (!any_open && !is_first) return std::nullopt;

  const size_t begin = any_open ? end_of_marker(rest, 0, opened->opens) : 0;
  size_t close = rest.size();
  size_t after = rest.size();
  for (const Markup& markup : kMarkups) {
    if (any_open ? !is_open(markup) : markup.needs_opening) continue;
    const size_t at = rest.find(markup.closes, begin);
    if (at >= close) continue;
    close = at;
    after = end_of_marker(rest, at, markup.closes);
  }
  if (!any_open && close == rest.size()) return std::nullopt;
  const std::string_view block = rest.substr(begin, close - begin);
  rest.remove_prefix(after);
  return block;
}

}  // namespace

InlineReasoning find_reasoning(std::string_view content) {
  // Each block costs a search of the rest, so an endless run of them is taken as one.
  constexpr int kMostBlocks = 16;
  InlineReasoning found;
  std::string_view rest = content;
  skip_any(rest, kFrames);
  for (int blocks = 0; const auto block = take_block(rest, blocks == 0); ++blocks) {
    if (blocks == kMostBlocks) return {content, content.size()};
    found.text = *block;
    skip_any(rest, kFrames);
    skip_any(rest, kAnswerTags);
  }
  found.answer_offset = content.size() - rest.size();
  return found;
}

}  // namespace relayout::bench
