// Asks each ready worker how many data-parallel ranks it has. Until it says, it counts as one, and
// the engine chooses among them.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "gateway/context.h"
#include "http/client.h"

namespace relayout::gateway {

// Lives on the control loop.
class RankWatch {
 public:
  RankWatch(http::Loop& loop, Shared& shared) : loop_(loop), shared_(shared), timer_(loop) {}

  // Call it when the fleet has new workers.
  void ask_those_due();

 private:
  struct Inquiry {
    Inquiry(http::Loop& loop, std::shared_ptr<Target> asked)
        : target(std::move(asked)), client(loop, {.address = target->address}) {}

    std::shared_ptr<Target> target;
    http::Client client;
    bool is_open = false;
    bool is_vllm = false;
    std::optional<bool> may_lose_ranks;
    Clock::time_point due;
    int intervals = 1;          // from the next question to the one after it
    std::string authorization;  // of a request that the worker has accepted

    http::Request question(std::string path) const;
  };

  void ask_for_loads(Inquiry& inquiry);
  void confirm(Inquiry& inquiry, int ranks);
  // `loads_status` is zero if that was not asked for.
  void ask_for_metrics(Inquiry& inquiry, int loads_status);
  void finish(Inquiry& inquiry, std::optional<int> ranks);

  http::Loop& loop_;
  Shared& shared_;
  std::list<Inquiry> inquiries_;
  http::Timer timer_;
};

}  // namespace relayout::gateway
