// When each request gets its tokens, in virtual time. No clock is read here: a caller that wakes
// late gets all that was due, and later tokens keep their planned times.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/cost_model.h"
#include "sim/prefix_cache.h"

namespace relayout::sim {

struct Job {
  uint64_t id = 0;
  uint64_t seed = 0;
  int prompt_tokens = 1;
  std::vector<Block> blocks;  // the prompt's whole blocks
  int output_tokens = 1;
  bool jumps_queue = false;
};

// One chunk of a stream.
struct Progress {
  uint64_t id = 0;
  int generated = 0;  // so far
  int cached_tokens = 0;
};

struct Load {
  int running = 0;
  int waiting = 0;
  int64_t used_tokens = 0;
  // Of the step in progress. A GPU counts as busy during collectives, but draws little power.
  double compute_share = 0;
  double busy_share = 0;

  // Since the start.
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t drafts = 0;
  int64_t accepted_tokens = 0;
};

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Call advance(now) first, or the job may join steps that began before it came.
  virtual void submit(Job job, Seconds now) = 0;
  virtual void cancel(uint64_t id) = 0;

  // Absent while there is no work.
  virtual std::optional<Seconds> next_event() const = 0;
  // All that happened up to `now`, in order.
  virtual std::vector<Progress> advance(Seconds now) = 0;

  virtual Load load() const = 0;
  virtual void flush_cache() = 0;
};

}  // namespace relayout::sim
