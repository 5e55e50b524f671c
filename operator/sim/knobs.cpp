#include "sim/knobs.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"

namespace relayout::sim {
namespace {

constexpr std::string_view kKnobPrefix = "RELAYOUT_SIM_";

template <typename Number>
Number number_between(std::string_view text, Number low, Number high) {
  const std::optional<Number> value = to_number<Number>(text);
  if (!value || !(low <= *value && *value <= high)) {
    throw BadInput("expected a number from {} to {}", low, high);
  }
  return *value;
}

Trigger parse_trigger(std::string_view text) {
  if (text.find_first_not_of("-0123456789") != std::string_view::npos) return parse_duration(text);
  return number_between<int64_t>(text, 0, 1'000'000'000);
}

StartFault parse_start_fault(std::string_view text) {
  if (text == "oom") return StartFault::kOutOfMemory;
  if (text == "crash") return StartFault::kCrash;
  if (text == "hang") return StartFault::kHang;
  throw BadInput("expected oom, crash or hang");
}

Logprobs parse_logprobs(std::string_view text) {
  if (text == "refuse") return Logprobs::kRefused;
  if (text == "omit") return Logprobs::kOmitted;
  if (text == "nan") return Logprobs::kNull;
  throw BadInput("expected refuse, omit or nan");
}

FixedTiming& timing_of(Knobs& knobs) {
  return knobs.fixed_timing ? *knobs.fixed_timing : knobs.fixed_timing.emplace();
}

using Text = std::string_view;
const std::map<Text, void (*)(Knobs&, Text)> kKnobSetters = {
    {"SPEED", [](Knobs& k, Text v) { k.speed = number_between(v, 0.001, 1000.0); }},
    {"ANSWER_TOKENS", [](Knobs& k, Text v) { k.answer_tokens = number_between(v, 1, 1'000'000); }},
    {"EXTRA_MEMORY", [](Knobs& k, Text v) { k.extra_memory_bytes = parse_quantity(v).units(); }},
    {"TTFT", [](Knobs& k, Text v) { timing_of(k).first_token = parse_duration(v); }},
    {"TPOT", [](Knobs& k, Text v) { timing_of(k).per_token = parse_duration(v); }},
    {"UNKNOWN_FLAG", [](Knobs& k, Text v) { k.unknown_flag = v; }},
    {"START_DELAY", [](Knobs& k, Text v) { k.start_delay = parse_duration(v); }},
    {"START_FAULT", [](Knobs& k, Text v) { k.start_fault = parse_start_fault(v); }},
    {"CRASH_AFTER", [](Knobs& k, Text v) { k.crash_after = parse_trigger(v); }},
    {"HANG_AFTER", [](Knobs& k, Text v) { k.hang_after = parse_trigger(v); }},
    {"FAIL_AFTER", [](Knobs& k, Text v) { k.fail_after = parse_trigger(v); }},
    {"ECC_AFTER", [](Knobs& k, Text v) { k.ecc_after = parse_trigger(v); }},
    {"EMPTY_SHARE", [](Knobs& k, Text v) { k.empty_share = number_between(v, 0.0, 1.0); }},
    {"ERROR_SHARE", [](Knobs& k, Text v) { k.error_share = number_between(v, 0.0, 1.0); }},
    {"NO_ANSWER_SHARE",
     [](Knobs& k, Text v) { k.cheats.no_answer_share = number_between(v, 0.0, 1.0); }},
    {"LOOP_SHARE", [](Knobs& k, Text v) { k.cheats.loop_share = number_between(v, 0.0, 1.0); }},
    {"LOOP_TEXT", [](Knobs& k, Text v) { k.cheats.loop_text = v; }},
    {"PROMPT_SHARE",
     [](Knobs& k, Text v) { k.cheats.prompt_share = number_between(v, 0.001, 1.0); }},
    {"EXTRA_TOKENS",
     [](Knobs& k, Text v) { k.cheats.extra_tokens = number_between(v, 0, 1'000'000); }},
    {"HOLD_BACK",
     [](Knobs& k, Text v) { k.cheats.held_back_tokens = number_between(v, 0, 1'000'000); }},
    {"NEWEST_FIRST",
     [](Knobs& k, Text v) { k.cheats.newest_first = number_between(v, 0, 1) == 1; }},
    {"DIVERGE", [](Knobs& k, Text v) { k.divergence.logits = number_between(v, 0.0, 100.0); }},
    {"DIVERGE_FROM",
     [](Knobs& k, Text v) { k.divergence.from_tokens = number_between(v, 0, 100'000'000); }},
    {"DIVERGE_CACHED",
     [](Knobs& k, Text v) { k.divergence.only_cached = number_between(v, 0, 1) == 1; }},
    {"LOGIT_NOISE", [](Knobs& k, Text v) { k.logit_noise = number_between(v, 0.0, 100.0); }},
    {"LOGPROBS", [](Knobs& k, Text v) { k.logprobs = parse_logprobs(v); }},
};

}  // namespace

Knobs read_knobs(const engines::Variables& environment) {
  Knobs knobs;
  for (const auto& [name, value] : environment) {
    if (!name.starts_with(kKnobPrefix) || value.empty()) continue;
    const auto setter = kKnobSetters.find(Text(name).substr(kKnobPrefix.size()));
    if (setter == kKnobSetters.end()) {
      throw BadInput("{} is not a setting of the simulator; after {} comes one of {}", name,
                     kKnobPrefix, fmt::join(std::views::keys(kKnobSetters), ", "));
    }
    try {
      setter->second(knobs, value);
    } catch (const BadInput& error) {
      throw BadInput("{}={}: {}", name, value, error.what());
    }
  }
  return knobs;
}

bool is_among(double share, int64_t nth) {
  const auto due = [&](int64_t count) { return std::floor(share * count + 1e-9); };
  return due(nth) > due(nth - 1);
}

}  // namespace relayout::sim
