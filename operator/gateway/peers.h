// Keeps the other replicas informed. Best effort: a lost message costs a cache miss.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gateway/context.h"
#include "http/client.h"

namespace relayout::gateway {

// Lives on the control loop.
class Peers {
 public:
  Peers(http::Loop& loop, Shared& shared) : loop_(loop), shared_(shared), timer_(loop) {}

  // The addresses of their admin ports.
  void set(const std::vector<HostPort>& addresses);
  // Asks each for all that it knows, and calls back when all have answered or failed. Call it once.
  void learn(std::function<void()> on_done);
  // The fleet has an update.
  void share_soon();

  uint64_t failures() const { return failures_; }

 private:
  struct Peer {
    Peer(http::Loop& loop, const HostPort& address) : client(loop, {.address = address}) {}

    http::Client client;
    std::vector<Placement> unsent;
    bool behind = false;
    bool asked = false;
    bool sending = false;
    bool failing = false;
  };

  void share();
  void share_ejections();
  void send(Peer& peer);
  bool succeeded(Peer& peer, const std::optional<http::Failure>& failure, int status);
  void finish_learning_if_done();
  http::Request request(std::string method, std::string body, std::string path = kGossipPath) const;

  http::Loop& loop_;
  Shared& shared_;
  std::map<std::string, Peer> peers_;
  std::function<void()> on_learned_;
  Gossip latest_;  // without placements
  Clock::time_point shared_at_;
  Ejections ejections_;  // as last told
  Clock::time_point ejections_shared_at_;
  http::Timer timer_;
  uint64_t failures_ = 0;
};

}  // namespace relayout::gateway
