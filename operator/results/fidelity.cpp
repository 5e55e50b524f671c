#include "results/fidelity.h"

#include <algorithm>
#include <cmath>

#include "base/encoding.h"
#include "base/text.h"

namespace relayout::results {
namespace {

constexpr unsigned kCertain = 10'000;
constexpr size_t kLongestPosition = 256;  // Bytes.

TokenChance parse_chance(std::string_view word) {
  const size_t sign = word.find('=');
  const auto token = to_number<uint16_t>(word.substr(0, sign), 16);
  const auto parts = to_number<unsigned>(word.substr(sign + 1));
  if (sign == std::string_view::npos || !token || !parts || *parts > kCertain) {
    throw BadInput("\"{}\" is not a token and its probability, like 3fa2=6213", word);
  }
  return {*token, static_cast<double>(*parts) / kCertain};
}

}  // namespace

uint16_t token_hash(std::string_view token) {
  return to_number<uint16_t>(short_hash(token, 4), 16).value();
}

std::optional<double> Position::probability_of(uint16_t token) const {
  const auto found = std::ranges::find(tokens, token, &TokenChance::token);
  return found == tokens.end() ? std::nullopt : std::optional(found->probability);
}

void to_json(Json& out, const Position& position) {
  std::string text;
  for (const auto& [token, probability] : position.tokens) {
    text += fmt::format("{}{:04x}={}", text.empty() ? "" : " ", token,
                        std::lround(probability * kCertain));
  }
  out = std::move(text);
}

void from_json(const Json& in, Position& position) {
  const auto text = in.get<std::string>();
  if (text.empty() || text.size() > kLongestPosition) {
    throw BadInput("a position has 1 to {} characters, not {}", kLongestPosition, text.size());
  }
  position = {};
  for (const std::string_view word : split(text, ' ')) {
    position.tokens.push_back(parse_chance(word));
  }
}

}  // namespace relayout::results
