// Keeps a few invalid responses, and tries to tell what brought them about.
#pragma once

#include <vector>

#include "bench/target.h"
#include "results/run.h"

namespace relayout::bench {

results::Evidence evidence_of(const Prompt& prompt, const Reply& reply);

class EvidenceLog {
 public:
  // Keeps the first three, and the first of each further reason.
  void offer(const Prompt& prompt, const Reply& reply);

  // Sends the first three again, but for timeouts and lapses: unstreamed and, where that is a
  // change, with natural text and without ignore_eos. Call it outside any measurement.
  void replay(Target& target, const RequestOptions& options);

  const std::vector<results::Evidence>& evidence() const { return evidence_; }

 private:
  std::vector<results::Evidence> evidence_;
  std::vector<std::pair<size_t, Prompt>> to_replay_;  // With an index into `evidence_`.
};

}  // namespace relayout::bench
