// Whether two layouts compute the same model. docs/decision.md gives the rule.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/run.h"

namespace relayout::decision {

// The limit is this many times the reference's divergence from itself, which counts as at least the
// second. docs/benchmarks.md derives both.
inline constexpr double kDefaultMaxDivergence = 3;
inline constexpr double kLeastNoisePercent = 0.5;
// Past this, the limit would let a broken model through.
inline constexpr double kMostNoisePercent = 10;

// From best to worst. kWithheld: the data allow neither of the others.
BOOST_DEFINE_ENUM_CLASS(Sameness, kSame, kWithheld, kDiverged)

// The figures are of the size that is furthest over its limit, or nearest to it.
struct FidelityVerdict {
  Sameness verdict = Sameness::kWithheld;
  std::optional<double> divergence_percent;
  std::optional<double> limit_percent;
  std::optional<double> noise_percent;  // The reference's divergence from itself.
  std::optional<int> begins_at_tokens;  // The shortest size that diverged.
  bool text_only = false;               // For some prompts or all.
  // Fewer of its log-probabilities could be used than the reference gave, so the test was weaker.
  bool weakened = false;
  std::string message;  // A clause with the figures.
};
BOOST_DESCRIBE_STRUCT(FidelityVerdict, (),
                      (verdict, divergence_percent, limit_percent, noise_percent, begins_at_tokens,
                       text_only, weakened, message))

// One size of document.
struct SizeDivergence {
  int document_tokens = 0;
  int prompts = 0;  // That were compared.
  Sameness verdict = Sameness::kWithheld;
  std::optional<double> divergence_percent;
  std::optional<double> limit_percent;
  std::optional<double> noise_percent;
  bool text_only = false;
  std::string note;  // Why it is withheld, as a clause.
};
BOOST_DESCRIBE_STRUCT(SizeDivergence, (),
                      (document_tokens, prompts, verdict, divergence_percent, limit_percent,
                       noise_percent, text_only, note))

// One prompt, and what each side made of it.
struct Example {
  int document_tokens = 0;
  std::string prompt_ending;
  bool repeated = false;
  std::string before;
  std::string after;
  // Where most probability moved, counted from 1, and what each side gave the reference's token.
  std::optional<int> position;
  std::optional<double> before_percent;
  std::optional<double> after_percent;  // Absent also where that side did not list it.
};
BOOST_DESCRIBE_STRUCT(Example, (),
                      (document_tokens, prompt_ending, repeated, before, after, position,
                       before_percent, after_percent))

struct FidelityComparison : FidelityVerdict {
  std::vector<SizeDivergence> sizes;  // Those that the reference answered, from the shortest.
  std::optional<Example> worst;       // Absent where nothing differs.
};
BOOST_DESCRIBE_STRUCT(FidelityComparison, (FidelityVerdict), (sizes, worst))

// Takes the rounds of all launches. A run against itself shows its noise. Without `max_divergence`
// the default holds.
FidelityComparison compare_fidelity(const std::vector<results::Round>& reference,
                                    const std::vector<results::Round>& other,
                                    std::optional<double> max_divergence);

// "1.53%".
std::string format_divergence(double percent);

}  // namespace relayout::decision
