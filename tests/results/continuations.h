#pragma once

#include <functional>

#include "results/run.h"

namespace relayout::fixtures {

// Ten tokens, each of which has 60% less `moved`, and a rival that has 20% and the rest.
inline results::Continuation continuation(double moved = 0) {
  results::Continuation made{.prompt_tokens = 100};
  for (uint16_t token = 0; token < 10; ++token) {
    made.text += fmt::format(" w{}", token);
    const double chosen = 0.6 - token * 0.001;
    made.positions.push_back({{{token, chosen - moved},
                               {static_cast<uint16_t>(100 + token), 0.2 + moved},
                               {999, 0.01}}});
  }
  return made;
}

using SampleEdit = std::function<void(results::Sample&)>;

// One round of the suite "fidelity": four prompts each of 128, 1,024 and 8,192 tokens.
inline results::Run fidelity_run(const SampleEdit& edit = [](auto&) {}) {
  results::Round round;
  round.requests = round.valid = 24;
  round.fingerprint = "f1de";
  round.fidelity = {.output_tokens = 10};
  for (const int tokens : {128, 1024, 8192}) {
    for (int nth = 0; nth < 4; ++nth) {
      edit(round.fidelity->samples.emplace_back(results::Sample{
          fmt::format("{}-{}", tokens, nth), tokens, "the baker", continuation(), continuation()}));
    }
  }
  return {.cases = {{"fidelity", "fidelity", api::SuiteKind::kFidelity, {round}}}};
}

inline SampleEdit moved_by(double share, int from_tokens = 0) {
  return [=](results::Sample& sample) {
    if (sample.document_tokens >= from_tokens) sample.alone = sample.repeated = continuation(share);
  };
}

inline SampleEdit on_both(const std::function<void(results::Continuation&)>& edit) {
  return [=](results::Sample& sample) {
    edit(*sample.alone);
    edit(*sample.repeated);
  };
}

}  // namespace relayout::fixtures
