// What the pretend model says. It depends on the prompt alone, so every layout does the same work.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/prompt.h"
#include "sim/settings.h"

namespace relayout::sim {

struct Alternative {
  std::string text;
  double logprob = 0;
};

// Reasoning, then the script, then filler up to the length.
struct Answer {
  uint64_t seed = 0;
  int tokens = 1;
  int reasoning_tokens = 0;
  bool reasoning_is_inline = false;  // between <think> tags, for want of a parser
  std::vector<std::string> script;
  std::string tool;  // if set, the script is the arguments of a call to it
  std::string finish_reason = "stop";
  bool blank = false;             // the fault: tokens are counted, and have no text
  std::vector<std::string> loop;  // a cheat: these tokens, over and over, in place of the answer
  int claimed_extra_tokens = 0;   // a cheat: in usage only
  // The most that a logit moves: alike in every request, and by this request's own luck.
  double divergence = 0;
  double noise = 0;
  uint64_t noise_seed = 0;

  // Of the tokens from `first` up to `last`.
  std::string text(int first, int last) const;
  // The likeliest tokens at that place, from the one that text() has.
  std::vector<Alternative> alternatives(int index) const;
};

// Of at most `limit` tokens. Throws BadInput where the engine would refuse the request.
Answer plan_answer(const Prompt& prompt, const Settings& settings, int limit);

}  // namespace relayout::sim
