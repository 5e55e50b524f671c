#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "results/run.h"

namespace relayout::fixtures {

inline constexpr double kGiB = 1 << 30;

// A minute with 1,000 valid responses.
inline results::Round round_at(double tokens_per_second) {
  results::Round round;
  round.requests = round.valid = 1000;
  round.duration_seconds = 60;
  round.output_tokens_per_second = tokens_per_second;
  round.ttft_ms = round.answer_start_ms = results::Percentiles{500, 1000, 2000};
  round.fingerprint = "9f2c";
  return round;
}

inline void spoil(results::Round& round, int responses, const char* reason = "emptyText") {
  round.valid -= responses;
  round.invalid[reason] += responses;
}

// Of 1,000 responses, whose lengths vary by about half.
inline results::Work work_of(double answer_tokens, double prompt_tokens = 1000, int64_t cut = 0) {
  const auto around = [](double mean) { return results::Lengths{mean, std::log(mean), 0.25}; };
  return {1000, around(prompt_tokens), around(answer_tokens), cut};
}

inline void add_gpus(results::Round& round, int count, double free_gib) {
  for (int i = 0; i < count; ++i) {
    round.gpus.push_back(
        {.uuid = fmt::format("GPU-{}", i), .min_free_bytes = free_gib * kGiB, .ecc_errors = 0});
  }
}

inline results::Case case_at(const std::vector<double>& rates, std::string name = "users=32",
                             std::string suite = "chat") {
  results::Case one{.suite = std::move(suite), .name = std::move(name)};
  for (const double rate : rates) one.rounds.push_back(round_at(rate));
  return one;
}

inline results::Run run_at(const std::vector<double>& rates) { return {.cases = {case_at(rates)}}; }

}  // namespace relayout::fixtures
