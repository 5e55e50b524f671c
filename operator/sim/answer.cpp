#include "sim/answer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.h"
#include "sim/skills.h"

namespace relayout::sim {
namespace {

constexpr double kReasoningShare = 0.6;
constexpr int kSentenceTokens = 12;

// Each is one token.
constexpr std::string_view kFiller[] = {
    "the",    "river",  "keeps",  "a",     "quiet",   "ledger", "of",     "every",
    "stone",  "and",    "harbor", "while", "old",     "maps",   "argue",  "about",
    "north",  "under",  "paper",  "lamps", "some",    "garden", "counts", "its",
    "winter", "birds",  "before", "the",   "morning", "train",  "brings", "letters",
    "from",   "far",    "hills",  "where", "bells",   "answer", "slowly", "in",
    "green",  "valley", "towns",  "that",  "trade",   "salt",   "for",    "stories"};

// Each place has this many candidates, which are neighbours in kFiller.
constexpr size_t kCandidates = 8;
using Logits = std::array<double, kCandidates>;

// Undisturbed, they fall from the first to the last.
Logits logits_at(const Answer& answer, int index) {
  Logits logits{};
  double level = 0;
  for (size_t rank = 0; rank < kCandidates; ++rank) {
    const auto luck = [&](uint64_t stream) {
      return draw_fraction(draw(answer.seed, stream), index * kCandidates + rank);
    };
    logits[rank] = level + answer.divergence * (2 * luck(1) - 1) +
                   answer.noise * (2 * luck(answer.noise_seed) - 1);
    level -= 2 * luck(0);
  }
  return logits;
}

size_t chosen_rank(const Answer& answer, int index) {
  if (answer.divergence == 0 && answer.noise == 0) return 0;
  const Logits logits = logits_at(answer, index);
  return std::ranges::max_element(logits) - logits.begin();
}

std::string_view filler_at(uint64_t seed, int index, size_t rank) {
  return kFiller[(draw(~seed, index) % std::size(kFiller) + rank) % std::size(kFiller)];
}

// A call where the prompt leads to one, else what the model happens to know, else nothing.
void write_script(const Prompt& prompt, const Settings& settings, Answer& answer) {
  if (prompt.messages.empty()) return;
  const bool may_parse = settings.parses_tool_calls || prompt.tool_is_forced;
  if (!prompt.tool.is_null() && !may_parse && !settings.is_sglang()) {
    throw BadInput(
        "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set");
  }

  const Message& last = prompt.messages.back();
  std::string script;
  if (prompt.tool.is_null() || (last.role == "tool" && !prompt.tool_is_forced)) {
    script = known_reply(last).value_or("");
  } else {
    const std::string name = dig_string(prompt.tool, {"name"});
    const Json arguments = tool_arguments(dig(prompt.tool, {"parameters"}), last.text);
    if (may_parse) answer.tool = name;
    script = may_parse ? dump(arguments)
                       : fmt::format("<tool_call>{} {}</tool_call>", name, dump(arguments));
  }
  for (const std::string_view piece : split_tokens(script)) answer.script.emplace_back(piece);
}

}  // namespace

std::string Answer::text(int first, int last) const {
  std::string text;
  for (int index = first; index < last && !blank; ++index) {
    const bool is_reasoning = index < reasoning_tokens;
    const int place = is_reasoning ? index : index - reasoning_tokens;
    if (is_reasoning && reasoning_is_inline && (place == 0 || place == reasoning_tokens - 1)) {
      text += place == 0 ? "<think>" : "</think>";
    } else if (!is_reasoning && !loop.empty()) {
      text += loop[place % loop.size()];
    } else if (!is_reasoning && place < std::ssize(script)) {
      text += script[place];
    } else if (place % kSentenceTokens == kSentenceTokens - 1) {
      text += '.';
    } else {
      if (place > 0) text += ' ';
      text += filler_at(seed, index, chosen_rank(*this, index));
    }
  }
  return text;
}

std::vector<Alternative> Answer::alternatives(int index) const {
  const Logits logits = logits_at(*this, index);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit);
  const size_t chosen = chosen_rank(*this, index);
  std::vector<Alternative> all;
  for (size_t rank = 0; rank < kCandidates; ++rank) {
    const std::string filler =
        fmt::format("{}{}", index > 0 ? " " : "", filler_at(seed, index, rank));
    all.push_back(
        {rank == chosen ? text(index, index + 1) : filler, logits[rank] - std::log(total)});
  }
  std::ranges::sort(all, std::greater{}, &Alternative::logprob);
  return all;
}

Answer plan_answer(const Prompt& prompt, const Settings& settings, int limit) {
  Answer answer{.seed = prompt.seed};
  write_script(prompt, settings, answer);

  // From half the mean to one and a half times.
  const double length = settings.knobs.answer_tokens * (0.5 + draw_fraction(prompt.seed, 0));
  if (prompt.api == Api::kChat && prompt.thinking.value_or(settings.parses_reasoning)) {
    answer.reasoning_tokens = std::max(2, static_cast<int>(length * kReasoningShare));
    answer.reasoning_is_inline = !settings.parses_reasoning;
  }
  const int visible = answer.script.empty()
                          ? static_cast<int>(std::lround(length)) - answer.reasoning_tokens
                          : static_cast<int>(answer.script.size());
  const int natural = std::max(answer.reasoning_tokens + std::max(visible, 1), prompt.min_tokens);

  if (prompt.ignore_eos || natural > limit) {
    answer.tokens = limit;
    answer.finish_reason = "length";
  } else {
    answer.tokens = natural;
    if (!answer.tool.empty()) answer.finish_reason = "tool_calls";
  }
  return answer;
}

}  // namespace relayout::sim
