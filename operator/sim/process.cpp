#include "sim/process.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <optional>

#include "sim/worker.h"

namespace relayout::sim {
namespace {

engines::Variables process_environment() {
  engines::Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

MemoryPlan load_model(const Settings& settings) {
  const Knobs& knobs = settings.knobs;
  if (knobs.start_fault == StartFault::kCrash) {
    return {.failure = "RuntimeError: CUDA error: unspecified launch failure"};
  }
  return plan_memory(settings.shape, knobs.start_fault == StartFault::kOutOfMemory
                                         ? kGpuBytes
                                         : knobs.extra_memory_bytes);
}

int serve(const Settings& settings) {
  http::raise_open_file_limit();
  http::Loop loop;
  std::optional<Worker> worker;
  int status = 0;
  const auto leave = [&](int with) {
    status = with;
    loop.stop();
  };
  const auto handle_sigterm = [&] {
    loop.on_termination([&] {
      if (!worker) return leave(0);
      worker->terminate();
    });
  };
  const Duration warm_up = settings.is_sglang() ? settings.knobs.start_delay / 4 : Duration{};
  const auto finish_loading = [&] {
    const MemoryPlan memory = load_model(settings);
    if (!memory.failure.empty()) {
      fmt::print(stderr, "Traceback (most recent call last):\n{}\n", memory.failure);
      return leave(1);
    }
    spdlog::info("KV Cache is allocated. #tokens: {}, avail mem={:.2f} GB", memory.pool_tokens,
                 (kGpuBytes - memory.used_bytes) / kGibibyte);
    worker.emplace(loop, settings, memory, leave);
    if (settings.is_sglang()) handle_sigterm();
    if (warm_up > Duration{}) {
      worker->set_warming_up(true);
      loop.after(warm_up, [&] { worker->set_warming_up(false); });
    }
    spdlog::info("Uvicorn running on http://{}",
                 HostPort{settings.address.host, worker->port()}.to_string());
  };

  // SGLang has no handler while it loads, so as process 1 it would ignore the signal.
  if (!settings.is_sglang()) handle_sigterm();
  spdlog::info("Loading {} at TP{}. This is relayout's simulator: no GPU and no model are used.",
               settings.model, settings.shape.tensor_parallel);
  if (settings.knobs.start_fault != StartFault::kHang) {
    loop.after(settings.knobs.start_delay - warm_up, finish_loading);
  }
  loop.run();
  return status;
}

}  // namespace

int run_engine(api::EngineType engine, std::span<const std::string> args) {
  Settings settings;
  try {
    settings = read_settings(engine, args, process_environment());
  } catch (const BadInput& error) {
    // As argparse does, since that is what the operator looks for in a worker's log.
    fmt::print(stderr, "{}: error: {}\n",
               engine == api::EngineType::kSGLang ? "sglang serve" : "vllm serve", error.what());
    return 2;
  }
  return serve(settings);
}

}  // namespace relayout::sim
