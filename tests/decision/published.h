// vLLM 0.32.0 against 0.33.0 on eight H20-3e, from runzhliu/aik8s. The table gives the median of
// three rounds, so each round here has that figure.
#pragma once

#include <string>

#include "results/run.h"

namespace relayout::fixtures {

struct PublishedCase {
  int input_tokens;
  int output_tokens;
  int concurrency;
  double tokens_per_second[2];
  int valid[2];
  int requests;
};

inline constexpr PublishedCase kPublishedTable[] = {
    {1024, 128, 32, {1015.77, 1322.74}, {190, 191}, 192},
    {8192, 128, 1, {82.94, 92.22}, {24, 24}, 24},
    {8192, 128, 8, {217.46, 291.74}, {48, 48}, 48},
    {8192, 128, 32, {263.14, 375.20}, {190, 190}, 192},
    {1024, 512, 1, {113.69, 115.32}, {24, 24}, 24},
    {1024, 512, 8, {676.93, 760.58}, {48, 47}, 48},
    {1024, 512, 32, {1576.39, 1933.22}, {190, 190}, 192},
    {24576, 128, 1, {52.25, 63.37}, {23, 23}, 24},
    {24576, 128, 8, {87.57, 123.56}, {47, 47}, 48},
    {24576, 128, 32, {94.78, 137.79}, {189, 190}, 192}};

// Version 0 is 0.32.0, and 1 is 0.33.0.
inline results::Run published_run(int version) {
  results::Run run;
  for (const PublishedCase& row : kPublishedTable) {
    results::Case one{.suite = "matrix",
                      .name = fmt::format("in={},out={},c={}", row.input_tokens, row.output_tokens,
                                          row.concurrency)};
    for (int i = 0; i < 3; ++i) {
      results::Round round;
      const int invalid = i == 0 ? row.requests - row.valid[version] : 0;
      round.requests = row.requests / 3;
      round.valid = round.requests - invalid;
      if (invalid > 0) round.invalid["emptyText"] = invalid;
      round.output_tokens_per_second = row.tokens_per_second[version];
      round.fingerprint = one.name;
      one.rounds.push_back(round);
    }
    run.cases.push_back(one);
  }
  return run;
}

}  // namespace relayout::fixtures
