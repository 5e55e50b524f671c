#include "sim/cost_model.h"

#include <algorithm>
#include <cmath>

namespace relayout::sim {
namespace {

using namespace std::chrono_literals;

// Divided among the GPUs.
constexpr Seconds kReadWeights = 12ms;
constexpr Seconds kComputeToken = 64us;

// Repeated on every GPU, so a wider replica does not shorten them: attention and sampling.
constexpr Seconds kDecodeSequence = 320us;
constexpr Seconds kAttendToToken = 1.2ns;
constexpr double kVerifyShare = 0.5;  // of a sequence's cost, for each draft token
constexpr Seconds kDraftToken = 1.2ms;

// All-reduce: a latency for each doubling of the width, and a ring's share of each token.
constexpr Seconds kCollectiveHop = 900us;
constexpr Seconds kCollectiveToken = 12us;

constexpr Seconds kStageHop = 300us;

constexpr Seconds kLaunchGraph = 1ms;
constexpr Seconds kLaunchKernels = 4ms;  // for a batch that no CUDA graph covers

}  // namespace

StepCost step_cost(const Shape& shape, const Batch& batch) {
  const double width = shape.gpus_per_stage();
  const int drafts = batch.decoding > 0 ? shape.speculation.draft_tokens : 0;
  const double tokens = batch.prefill_tokens + batch.decoding * (1.0 + drafts);

  // The ranks share the weights, and the others are taken to bring as many tokens as this one.
  const Seconds weights = kReadWeights / width;
  const Seconds shared = tokens * kComputeToken / shape.tensor_parallel;
  const Seconds repeated = batch.decoding * (1 + kVerifyShare * drafts) * kDecodeSequence +
                           batch.context_tokens * kAttendToToken;
  const Seconds drafting = shape.speculation.has_model ? drafts * kDraftToken : Seconds{};
  // A token passes through every stage, and stages overlap only on different sequences.
  const int sequences = batch.decoding + (batch.prefill_tokens > 0 ? 1 : 0);
  const double overlap = std::clamp(sequences, 1, shape.stages);
  return {.compute = weights + (shared + repeated) / overlap + drafting,
          .collectives = std::log2(width) * kCollectiveHop + (shape.stages - 1) * kStageHop +
                         tokens * (1 - 1 / width) * kCollectiveToken / overlap,
          .launch = batch.decoding <= shape.graph_batch ? kLaunchGraph : kLaunchKernels};
}

}  // namespace relayout::sim
