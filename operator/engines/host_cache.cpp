#include "engines/host_cache.h"

#include <algorithm>
#include <cmath>

#include "api/names.h"
#include "engines/writer.h"

namespace relayout::engines {
namespace {

// SGLang's own rule: twice the GPU's pool, within 80% of the memory that is left after a reserve.
constexpr double kUsualRatio = 2;
constexpr double kUsableShare = 0.8;
constexpr double kReservedGiB = 10;
// About the most that a GPU of 288 GB leaves for its pool.
constexpr double kLargestPoolGiB = 256;
// DeepSeek V4.1's tables, once for a worker.
constexpr double kEngramGiB = 189;

std::optional<Quantity> memory_limit(const api::WorkerSpec& workers) {
  for (const Json& container : dig(workers.pod_template, {"spec", "containers"})) {
    const Json& limit = dig(container, {"resources", "limits", "memory"});
    if (dig(container, {"name"}) == api::kEngineContainer && !limit.is_null()) {
      return limit.get<Quantity>();
    }
  }
  const auto& share = workers.gpus.resources_per_gpu.memory;
  return share ? std::optional{*share * workers.topology().gpus_per_pod} : std::nullopt;
}

bool needs_a_size(const api::WorkerSpec& workers) {
  if (workers.engine.type != api::EngineType::kSGLang) return false;
  const Writer line(engine_for(workers.engine.type), workers.engine);
  for (const char* flag : {"--hicache-ratio", "--hicache-size", "--hicache-host-memory-fraction",
                           "--hicache-host-memory-mode"}) {
    if (line.given(flag)) return false;
  }
  return workers.layout.hierarchical_cache == true || line.given("--enable-hierarchical-cache");
}

}  // namespace

std::optional<HostCache> host_cache_of(const api::WorkerSpec& workers) {
  if (!needs_a_size(workers)) return std::nullopt;
  const std::optional<Quantity> limit = memory_limit(workers);
  if (!limit) return HostCache{kUsualRatio};

  const bool has_engram = workers.layout.engram == api::Engram::kHost;
  const double spare = limit->mebibytes() / 1024 - kReservedGiB - (has_engram ? kEngramGiB : 0);
  const double fitting = kUsableShare * spare / workers.topology().gpus_per_pod / kLargestPoolGiB;
  const double ratio = std::clamp(std::floor(fitting * 100) / 100, 0.01, kUsualRatio);
  return HostCache{
      ratio, fmt::format("the host cache gets --hicache-ratio {} to fit the memory limit, on the "
                         "assumption that a GPU's KV cache takes {} GiB{}; on smaller GPUs, give a "
                         "larger --hicache-ratio in engine.args",
                         ratio, kLargestPoolGiB,
                         has_engram ? fmt::format(" and Engram {} GiB", kEngramGiB) : "")};
}

}  // namespace relayout::engines
