#include "bench/logprobs.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace relayout::bench {
namespace {

using results::Position;
using results::TokenChance;

// Throws BadInput, like all of these.
TokenChance chance_of(std::string_view token, const Json& logprob) {
  constexpr double kRounding = 0.01;
  if (!logprob.is_number() || logprob > kRounding) throw BadInput("not a log-probability");
  // As coarse as in a file, so that a result is judged alike before and after it is saved.
  const double probability = std::exp(std::min(logprob.get<double>(), 0.0));
  return {results::token_hash(token), std::round(probability * 1e4) / 1e4};
}

Position position_of(TokenChance chosen, std::vector<TokenChance> others) {
  std::ranges::sort(others, {},
                    [](const auto& one) { return std::pair(-one.probability, one.token); });
  Position position{{chosen}};
  for (const TokenChance& other : others) {
    if (std::ssize(position.tokens) < kTopLogprobs && !position.probability_of(other.token))
      position.tokens.push_back(other);
  }
  return position;
}

// Chat's form, which llama-server has for completions too. Here and below, an alternative that is
// null stands for minus infinity.
void read_entries(const Json& entries, std::vector<Position>& positions) {
  const auto read = [](const Json& entry) {
    return chance_of(dig_string(entry, {"token"}), dig(entry, {"logprob"}));
  };
  for (const Json& entry : entries) {
    std::vector<TokenChance> others;
    for (const Json& other : dig(entry, {"top_logprobs"})) {
      if (!dig(other, {"logprob"}).is_null()) others.push_back(read(other));
    }
    positions.push_back(position_of(read(entry), std::move(others)));
  }
}

void read_columns(const Json& columns, std::vector<Position>& positions) {
  const Json& tokens = dig(columns, {"tokens"});
  const Json& logprobs = dig(columns, {"token_logprobs"});
  const Json& tops = dig(columns, {"top_logprobs"});
  if (!tokens.is_array() || !logprobs.is_array()) return;
  for (size_t i = 0; i < std::min(tokens.size(), logprobs.size()); ++i) {
    std::vector<TokenChance> others;
    if (tops.is_array() && i < tops.size() && tops[i].is_object()) {
      for (const auto& [token, logprob] : tops[i].items()) {
        if (!logprob.is_null()) others.push_back(chance_of(token, logprob));
      }
    }
    positions.push_back(
        position_of(chance_of(dig_string(tokens[i], {}), logprobs[i]), std::move(others)));
  }
}

}  // namespace

results::Continuation continuation_of(const Reply& reply) {
  constexpr size_t kBytesForAToken = 8;
  const auto tokens = static_cast<size_t>(reply.record.output_tokens);
  results::Continuation continuation{
      .text = ellipsize(reply.output, kBytesForAToken * (tokens + 4)),
      .prompt_tokens = reply.record.prompt_tokens};
  std::vector<Position> positions;
  try {
    for (const std::string& text : reply.logprobs) {
      const Json logprobs = parse_json(text, "logprobs");
      read_entries(dig(logprobs, {"content"}), positions);
      read_columns(logprobs, positions);
    }
  } catch (const BadInput&) {
    continuation.broken = true;
    return continuation;
  }
  positions.resize(std::min(positions.size(), tokens));
  if (2 * positions.size() > tokens) continuation.positions = std::move(positions);
  return continuation;
}

}  // namespace relayout::bench
