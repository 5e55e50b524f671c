#include "sim/gpu.h"

#include <fmt/format.h>

#include <algorithm>

namespace relayout::sim {
namespace {

constexpr double kWeightBytes = 160 * kGibibyte;
constexpr double kEngramBytes = 189 * kGibibyte;
constexpr double kDraftModelBytes = 8 * kGibibyte;
constexpr double kKvBytesPerToken = 32 * 1024;  // on each GPU of a rank, as with latent attention

// Outside the memory fraction.
constexpr double kRuntimeBytes = 2 * kGibibyte;
constexpr double kActivationBytesPerToken = 0.5 * kMebibyte;
constexpr double kGraphBytesPerSequence = 8 * kMebibyte;

MemoryPlan out_of_memory(double wanted, double free) {
  return {.failure = fmt::format("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate "
                                 "{:.2f} GiB. GPU 0 has a total capacity of {:.2f} GiB of which "
                                 "{:.2f} GiB is free.",
                                 wanted / kGibibyte, kGpuBytes / kGibibyte, free / kGibibyte)};
}

}  // namespace

MemoryPlan plan_memory(const Shape& shape, double extra_bytes) {
  const double weights = (kWeightBytes + (shape.engram_on_device ? kEngramBytes : 0) +
                          (shape.speculation.has_model ? kDraftModelBytes : 0)) /
                         shape.gpus_per_stage() / shape.stages;
  if (weights > kGpuBytes) return out_of_memory(weights, kGpuBytes);

  const double token_bytes = kKvBytesPerToken / (shape.narrow_kv_cache ? 2 : 1) / shape.stages;
  const double room = shape.memory_fraction * kGpuBytes - weights;
  if (room < token_bytes) {
    return {.failure =
                "RuntimeError: Not enough memory. No available memory for the cache blocks: "
                "try to increase the memory fraction."};
  }
  const auto fitting = static_cast<int64_t>(room / token_bytes);
  const int64_t pool_tokens = std::min(fitting, shape.max_pool_tokens.value_or(fitting));

  const double fixed = weights + pool_tokens * token_bytes;
  const double working = kRuntimeBytes + shape.prefill_chunk * kActivationBytesPerToken +
                         shape.graph_batch * kGraphBytesPerSequence + extra_bytes;
  if (fixed + working > kGpuBytes) return out_of_memory(working, kGpuBytes - fixed);
  return {.pool_tokens = pool_tokens, .used_bytes = fixed + working};
}

}  // namespace relayout::sim
