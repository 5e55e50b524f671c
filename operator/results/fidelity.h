// What a model said to the prompts of a fidelity suite. docs/results.md describes the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace relayout::results {

// Tokens are kept as short hashes. So they have a fixed size, and quote nothing that redaction
// would have to change.
uint16_t token_hash(std::string_view token);

struct TokenChance {
  uint16_t token = 0;
  double probability = 0;
};

// One step of a continuation: the token that was chosen, then the likeliest others. It is never
// empty. In a file it is "3fa2=6213 09bc=1200", with probabilities in ten-thousandths.
struct Position {
  std::vector<TokenChance> tokens;

  const TokenChance& chosen() const { return tokens.front(); }
  // Unknown where the token is not listed.
  std::optional<double> probability_of(uint16_t token) const;
};
void to_json(Json& out, const Position& position);
void from_json(const Json& in, Position& position);

struct Continuation {
  std::string text;
  int64_t prompt_tokens = 0;        // As the server counted them.
  std::vector<Position> positions;  // Empty without log-probabilities.
  bool broken = false;              // They came, but were null or positive.
};
BOOST_DESCRIBE_STRUCT(Continuation, (), (text, prompt_tokens, positions, broken))

// A continuation is absent where the response was invalid.
struct Sample {
  std::string id;  // A hash of the prompt.
  int document_tokens = 0;
  std::string ending;                    // Of the prompt.
  std::optional<Continuation> alone;     // With no other request of ours.
  std::optional<Continuation> repeated;  // With all the others at once, and from the cache.
};
BOOST_DESCRIBE_STRUCT(Sample, (), (id, document_tokens, ending, alone, repeated))

struct Fidelity {
  int output_tokens = 0;
  std::vector<Sample> samples;
  std::vector<int> skipped;  // Sizes of documents that the context does not hold.
};
BOOST_DESCRIBE_STRUCT(Fidelity, (), (output_tokens, samples, skipped))

}  // namespace relayout::results
