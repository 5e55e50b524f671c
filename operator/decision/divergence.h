// How far two continuations of one prompt are apart. docs/benchmarks.md defines both measures.
#pragma once

#include <cstddef>

#include "results/fidelity.h"

namespace relayout::decision {

// The least share of probability that must move to turn one step into the other: a lower bound of
// their total variation distance, from the tokens that are listed.
double moved_probability(const results::Position& a, const results::Position& b);

// Over the tokens up to the first that differs, since later ones continue different texts.
struct ProbabilityGap {
  double mean = 0;
  double peak = 0;
  size_t peak_position = 0;
};

// Both must have positions. Where the reference's probabilities are `constant`, they cannot excuse
// another token as a near tie.
ProbabilityGap probability_gap(const results::Continuation& reference,
                               const results::Continuation& other, bool constant);

// They wrote the same text, yet name one of its tokens differently: " the" and "Ġthe".
bool spells_tokens_otherwise(const results::Continuation& a, const results::Continuation& b);

struct TextGap {
  bool parted = false;
  double tokens = 0;  // Up to the first that differs, estimated from the bytes.
};

TextGap text_gap(const results::Continuation& reference, const results::Continuation& other,
                 int output_tokens);

}  // namespace relayout::decision
