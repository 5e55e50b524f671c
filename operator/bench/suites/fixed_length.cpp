#include "bench/suites/fixed_length.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/random.h"
#include "base/text.h"

namespace relayout::bench {

FixedLength::FixedLength(PromptSources& sources, int input_tokens, int output_tokens)
    : sized_(sources.prose(Route::kCompletions, input_tokens)),
      seed_(sources.seed()),
      input_tokens_(input_tokens),
      output_tokens_(output_tokens) {}

std::string FixedLength::as_text(uint64_t position, Salt salt, std::string_view ending) const {
  std::string text = salt.prefix();
  text += trim(sized_->corpus.cut(position, input_tokens_ - sized_->overhead_tokens));
  text += ending;
  return dump(Json(std::move(text)));
}

std::string FixedLength::as_token_ids(uint64_t position, Salt salt) const {
  constexpr size_t kColdPrefixTokens = 12;
  const std::vector<int64_t>& pool = sized_->token_ids;
  const size_t start = Random::scale(position, pool.size());
  Random cold{salt.bits()};
  std::vector<int64_t> ids(input_tokens_);
  for (size_t i = 0; i < ids.size(); ++i) {
    ids[i] = i < kColdPrefixTokens ? cold.pick(pool) : pool[(start + i) % pool.size()];
  }
  return fmt::format("[{}]", fmt::join(ids, ","));
}

std::function<Prompt(const Turn&)> FixedLength::prompts(Salt round_salt) const {
  return [this, round_salt](const Turn& turn) {
    const uint64_t position = Random{seed_, static_cast<uint64_t>(turn.index)}.next();
    const Salt salt = round_salt.with(turn.index);
    const bool has_ids = !sized_->token_ids.empty();
    std::string input = has_ids ? as_token_ids(position, salt) : as_text(position, salt, "");
    const std::optional<int64_t> expected =
        has_ids ? input_tokens_
                : sized_->expected_tokens(input, input_tokens_ - sized_->overhead_tokens);
    return Prompt{.route = Route::kCompletions,
                  .input = std::move(input),
                  .max_tokens = output_tokens_,
                  .fixed_length = true,
                  .expected_prompt_tokens = expected,
                  .ask_for_token_ids = has_ids,
                  .label = fmt::format("request {}", turn.index + 1),
                  .natural_input = [this, position, salt] {
                    return as_text(position, salt, "\n\nA detailed summary of the story so far:");
                  }};
  };
}

Json FixedLength::plan() const {
  return {{"text", sized_->identity},
          {"asIds", !sized_->token_ids.empty()},
          {"in", input_tokens_},
          {"out", output_tokens_}};
}

void FixedLength::check_size(Measured& measured) const {
  const results::Round& round = measured.round;
  if (round.answers.value_or(0) == 0) return;
  const double mean = static_cast<double>(round.prompt_tokens.value_or(0)) / *round.answers;
  if (std::abs(mean - input_tokens_) <= std::max(0.05 * input_tokens_, 1.0)) return;
  measured.warnings.push_back(fmt::format("The server counted {} tokens in a prompt, not {}.",
                                          format_number(mean), format_number(input_tokens_)));
}

}  // namespace relayout::bench
