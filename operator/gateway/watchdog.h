// Finds out whether a worker that has gone silent is down. One that answers anything at all is not:
// an engine that drains fails its health check, and still finishes its requests.
#pragma once

#include <list>
#include <memory>

#include "gateway/context.h"
#include "http/client.h"

namespace relayout::gateway {

// Lives on the control loop.
class Watchdog {
 public:
  Watchdog(http::Loop& loop, Shared& shared);

 private:
  struct Probe {
    Probe(http::Loop& loop, std::shared_ptr<Target> probed)
        : target(std::move(probed)), client(loop, {.address = target->address}) {}

    std::shared_ptr<Target> target;
    http::Client client;
    bool is_open = false;
    int misses = 0;  // in a row
    Clock::time_point answered;
  };

  void check_workers();
  void send(Probe& probe);

  http::Loop& loop_;
  Shared& shared_;
  std::list<Probe> probes_;
  http::Timer timer_;
};

}  // namespace relayout::gateway
