// The ways in which a broken engine looks faster than a sound one. docs/simulator.md lists them.
#pragma once

#include <cstdint>
#include <string>

namespace relayout::sim {

struct Answer;
struct Prompt;

struct Cheats {
  double no_answer_share = 0;
  double loop_share = 0;
  std::string loop_text = "!";
  double prompt_share = 1;
  int extra_tokens = 0;
  int held_back_tokens = 0;
  bool newest_first = false;
};

// The prompt as far as the engine reads it.
Prompt as_read(Prompt prompt, const Cheats& cheats);

// Spoils the answer to the nth request, counted from 1. A loop runs to `limit` tokens.
void cheat(Answer& answer, const Prompt& prompt, const Cheats& cheats, int64_t nth, int limit);

}  // namespace relayout::sim
