#include "decision/divergence.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace relayout::decision {
namespace {

using results::Continuation;
using results::Position;

// A token that is not listed is no likelier than any that is.
double at_most(const Position& position, uint16_t token) {
  return position.probability_of(token).value_or(
      std::ranges::min(position.tokens, {}, &results::TokenChance::probability).probability);
}

double surplus(const Position& of, const Position& over) {
  double sum = 0;
  for (const auto& [token, probability] : of.tokens) {
    sum += std::max(0.0, probability - at_most(over, token));
  }
  return sum;
}

// A server that drops part of a prompt can still continue its end alike.
bool read_less(const Continuation& reference, const Continuation& other) {
  constexpr double kLeastShare = 0.8;
  return static_cast<double>(other.prompt_tokens) <
         kLeastShare * static_cast<double>(reference.prompt_tokens);
}

}  // namespace

double moved_probability(const Position& a, const Position& b) {
  const bool overlap = std::ranges::any_of(
      a.tokens, [&](const auto& one) { return b.probability_of(one.token).has_value(); });
  if (!overlap) return 1;
  // For the choice to change, half its lead must have moved, whatever the other side reports.
  const double lead = a.chosen().probability - at_most(a, b.chosen().token);
  return std::min(1.0, std::max({surplus(a, b), surplus(b, a), lead / 2}));
}

ProbabilityGap probability_gap(const Continuation& reference, const Continuation& other,
                               bool constant) {
  if (read_less(reference, other)) return {.mean = 1, .peak = 1};
  ProbabilityGap gap;
  double sum = 0;
  size_t count = 0;
  const auto add = [&](double moved) {
    if (moved > gap.peak) gap = {.peak = moved, .peak_position = count};
    sum += moved;
    ++count;
  };
  const size_t length = std::min(reference.positions.size(), other.positions.size());
  bool parted = false;
  while (!parted && count < length) {
    const Position& a = reference.positions[count];
    const Position& b = other.positions[count];
    parted = a.chosen().token != b.chosen().token;
    add(parted && constant ? 1 : moved_probability(a, b));
  }
  // The tokens that were reported are not those that were sent.
  if (!parted && trim(reference.text) != trim(other.text)) add(1);
  gap.mean = sum / static_cast<double>(count);
  return gap;
}

bool spells_tokens_otherwise(const Continuation& a, const Continuation& b) {
  const auto token = [](const Position& position) { return position.chosen().token; };
  const auto [ours, theirs] = std::ranges::mismatch(a.positions, b.positions, {}, token, token);
  return trim(a.text) == trim(b.text) && ours != a.positions.end() && theirs != b.positions.end() &&
         !theirs->probability_of(token(*ours));
}

TextGap text_gap(const Continuation& reference, const Continuation& other, int output_tokens) {
  if (read_less(reference, other)) return {.parted = true, .tokens = 1};
  const std::string_view a = trim(reference.text);
  const std::string_view b = trim(other.text);
  const double tokens = std::max(output_tokens, 1);
  if (a == b) return {.tokens = tokens};
  const auto shared = static_cast<double>(std::ranges::mismatch(a, b).in1 - a.begin());
  const double share = shared / static_cast<double>(std::max<size_t>(a.size(), 1));
  return {.parted = true, .tokens = std::min(std::floor(share * tokens) + 1, tokens)};
}

}  // namespace relayout::decision
