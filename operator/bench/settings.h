#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "api/spec.h"
#include "results/run.h"
#include "telemetry/sampler.h"

namespace relayout::bench {

// What holds for all the suites of a run.
struct Settings {
  uint64_t seed = 0;  // Decides the requests.
  std::string salt;   // Decides their cold prefixes: never use one twice.
  api::Gates gates;
  bool stop_early = false;  // Once a gate is certainly failed.
  bool soak = false;
  std::string mounts;                     // See PromptSources.
  telemetry::Sampler* sampler = nullptr;  // May be null.
  int gpu_count = 0;
  results::Provenance provenance;
};

struct Progress {
  std::string_view title;  // "chat users=32, round 2 of 3"
  std::string_view stage;  // "warming up", "measuring" or "draining"
  double share = 0;        // Of this case's round.
  int64_t responses = 0;
  int64_t invalid = 0;
};

// `progress` and, in a soak, `save` are called under load, so they must not block.
struct Observer {
  std::function<void(const Progress&)> progress = [](const Progress&) {};
  std::function<void(std::string_view)> say = [](std::string_view) {};
  // After each round but the last, and now and then in a soak.
  std::function<void(const results::Run&)> save = [](const results::Run&) {};
};

}  // namespace relayout::bench
