// What the RELAYOUT_SIM_* variables ask for. docs/simulator.md lists them.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "base/time.h"
#include "engines/engine.h"
#include "sim/cheats.h"

namespace relayout::sim {

// After so many requests, or so long after the first one.
using Trigger = std::variant<int64_t, Duration>;

enum class StartFault { kNone, kOutOfMemory, kCrash, kHang };

struct FixedTiming {
  Duration first_token{};
  Duration per_token{};
};

enum class Logprobs { kGiven, kRefused, kOmitted, kNull };

// Another model than the baseline's, for some requests or all.
struct Divergence {
  double logits = 0;  // The most that one moves.
  int from_tokens = 0;
  bool only_cached = false;

  double of(int prompt_tokens, int cached_tokens) const {
    return prompt_tokens >= from_tokens && (cached_tokens > 0 || !only_cached) ? logits : 0;
  }
};

struct Knobs {
  double speed = 1;
  int answer_tokens = 64;
  double extra_memory_bytes = 0;
  std::optional<FixedTiming> fixed_timing;

  std::string unknown_flag;
  Duration start_delay{};
  StartFault start_fault = StartFault::kNone;
  std::optional<Trigger> crash_after;
  std::optional<Trigger> hang_after;
  std::optional<Trigger> fail_after;
  std::optional<Trigger> ecc_after;
  double empty_share = 0;
  double error_share = 0;
  Cheats cheats;

  Divergence divergence;
  double logit_noise = 0;
  Logprobs logprobs = Logprobs::kGiven;
};

// Throws BadInput, also for a RELAYOUT_SIM_ name that it does not know: a misspelt fault would
// otherwise make a test pass.
Knobs read_knobs(const engines::Variables& environment);

// Whether the nth request, counted from 1, is among `share` of them. They are evenly spaced.
bool is_among(double share, int64_t nth);

}  // namespace relayout::sim
