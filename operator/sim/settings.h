// One simulated worker: what its command line and environment say, with the defaults filled in.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "api/spec.h"
#include "base/url.h"
#include "engines/engine.h"
#include "sim/knobs.h"

namespace relayout::sim {

struct Speculation {
  int draft_tokens = 0;    // proposed in each step; 0 is off
  double acceptance = 0;   // the chance of each, once those before it are accepted
  bool has_model = false;  // n-gram lookup needs none
};

// What speed and memory depend on. Slots, chunks and pools are those of one rank.
struct Shape {
  int tensor_parallel = 1;
  int ranks = 1;
  int stages = 1;
  int slots = 256;
  int prefill_chunk = 8192;
  int graph_batch = 256;
  bool prefix_cache = true;
  double memory_fraction = 0.88;
  std::optional<int64_t> max_pool_tokens;
  bool narrow_kv_cache = false;
  bool engram_on_device = false;
  Speculation speculation;

  int gpus_per_stage() const { return tensor_parallel * ranks; }
};

Shape shape_of(const api::Layout& layout);

// A process's place in a replica on several nodes.
struct Place {
  int nodes = 1;
  int rank = 0;
  HostPort leader;
};

struct Settings {
  api::EngineType engine = api::EngineType::kSGLang;
  HostPort address;
  std::string model;
  std::string served_name;
  std::string api_key;
  int context_length = 1'048'576;
  Shape shape;
  int gpus_in_pod = 1;
  Place place;

  bool metrics = false;
  bool reports_cached_tokens = false;
  bool parses_reasoning = false;
  bool parses_tool_calls = false;
  // How long open requests may run on after SIGTERM. Absent: until they end.
  std::optional<Duration> shutdown_timeout;
  Knobs knobs;

  bool is_sglang() const { return engine == api::EngineType::kSGLang; }
};

// `args` are the words after the engine's command. Throws BadInput where the engine would exit.
Settings read_settings(api::EngineType engine, std::span<const std::string> args,
                       const engines::Variables& environment);

}  // namespace relayout::sim
