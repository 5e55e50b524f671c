// The gateway: a streaming HTTP proxy that returns each conversation to the worker with its cache.
//
//   Listener ─► Lane (a thread) ─► Session (client) ─► Relay (request) ─► Fleet ─► route()
//                                                        ├─► Attempt (worker)
//                                                        └─► Answer (what the client has)
//   control loop: HealthChecks or SliceWatch, Watchdog, Peers, the admin port, key reloads,
//   shutdown
#pragma once

#include <cstdint>
#include <memory>

#include "gateway/options.h"

namespace relayout::kube {
class Client;
}

namespace relayout::gateway {

class Gateway {
 public:
  // Listens at once. `cluster` is needed with a workers_service, and must outlive the gateway.
  // Throws BadInput or Error.
  explicit Gateway(const Options& options, kube::Client* cluster = nullptr);
  // Ends the requests that are left with an error.
  ~Gateway();

  uint16_t port() const;
  uint16_t admin_port() const;

  // Returns after shut_down(), once running requests have finished or their time is up.
  void run();
  // From any thread. A second call stops waiting.
  void shut_down();
  // Call it before run().
  void shut_down_on_signal();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace relayout::gateway
