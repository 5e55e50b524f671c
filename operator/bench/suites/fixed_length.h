#pragma once

#include <cstdint>
#include <memory>

#include "bench/plan.h"
#include "bench/prompt_sources.h"
#include "bench/rig.h"

namespace relayout::bench {

// Completions of fixed lengths, for the matrix and arrival suites. Prompts are token ids, and so
// exact, where the server has a tokenize route; otherwise they are text of about that size.
class FixedLength {
 public:
  FixedLength(PromptSources& sources, int input_tokens, int output_tokens);

  // The prompts of a load. `*this` must outlive them.
  std::function<Prompt(const Turn&)> prompts(Salt salt) const;
  Json plan() const;
  // Warns if the server counted more than 5% more or fewer prompt tokens than were meant.
  void check_size(Measured& measured) const;

 private:
  std::string as_text(uint64_t position, Salt salt, std::string_view ending) const;
  std::string as_token_ids(uint64_t position, Salt salt) const;

  std::shared_ptr<const SizedCorpus> sized_;
  uint64_t seed_;
  int input_tokens_;
  int output_tokens_;
};

}  // namespace relayout::bench
