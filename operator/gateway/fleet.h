// The workers, their load and the placements: the one state that all threads share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/url.h"
#include "gateway/gossip.h"
#include "gateway/metrics.h"
#include "http/loop.h"

namespace relayout::gateway {

using http::Clock;

struct Endpoint {
  std::string name;
  HostPort address;
  bool ready = true;

  bool operator==(const Endpoint&) const = default;
};

// Where one request goes. It counts as in flight until it is given to Fleet::release().
struct Assignment {
  struct Target {
    WorkerId id;
    std::string name;
    HostPort address;
    std::string authority;
  };
  std::shared_ptr<const Target> target;
  Affinity affinity;
};

// Thread-safe. Does no I/O, and reads no clock.
class Fleet {
 public:
  // `on_news` is called, on any thread, when take_news() has something new to give; it must not
  // call back. Leave it empty if there are no other replicas.
  explicit Fleet(std::function<void()> on_news = {});

  void set_workers(const std::vector<Endpoint>& endpoints);

  // `is_work` is false for a request that is no conversation, such as a GET.
  std::optional<Assignment> assign(const Conversation& conversation, bool is_work,
                                   std::span<const WorkerId> avoid, Clock::time_point now);
  void release(const Assignment& assignment, const Outcome& outcome, Clock::time_point now);
  void remember(const Placement& placement);
  // Whether the key is unknown here, while another replica could be about to report it.
  bool may_hear_of(Key key, Clock::time_point now) const;

  // The placements since the last call, with this replica's share of the load.
  Gossip take_news(Clock::time_point now);
  void hear(const Gossip& news, Clock::time_point now);
  Gossip snapshot() const;
  void restore(const Gossip& snapshot);

  std::vector<WorkerReport> report() const;

 private:
  struct Worker {
    std::shared_ptr<const Assignment::Target> target;
    bool listed = false;
    bool ready = false;
    int in_flight = 0;
    double recent_conversations = 0;
    Clock::time_point shunned_until;
    WorkerCounters counters;
  };
  struct Peer {
    std::vector<Load> loads;
    Clock::time_point heard;
  };

  // These need the mutex held.
  Worker& worker_with(WorkerId id);
  Load load_of(const Worker& worker) const;
  void apply(const Placement& placement);
  void age(Clock::time_point now);
  void forget_departed();
  void announce();

  const uint64_t id_;
  const std::function<void()> on_news_;

  mutable std::mutex mutex_;
  std::vector<Worker> workers_;
  PlacementTable table_;
  std::map<uint64_t, Peer> peers_;
  std::vector<Placement> news_;
  bool announced_ = false;
  Clock::time_point aged_;
  std::vector<Load> candidates_;  // only to save an allocation a request
};

}  // namespace relayout::gateway
