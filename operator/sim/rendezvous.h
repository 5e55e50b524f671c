// How the processes of a replica on several nodes meet. Each follower holds a request to the leader
// open, so either side sees the other's end, as the ranks of a real engine do.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "http/client.h"
#include "http/server.h"

namespace relayout::sim {

class Leader {
 public:
  struct Events {
    std::function<void()> complete;  // the last follower has joined
    std::function<void()> follower_lost;
  };

  // Listens at once.
  Leader(http::Loop& loop, const HostPort& address, int followers, Events events);

  uint16_t port() const { return server_.port(); }

  // Tells the followers to exit.
  void dismiss();

 private:
  void admit(const std::shared_ptr<http::Exchange>& exchange);

  const int followers_;
  const Events events_;
  std::map<int, std::shared_ptr<http::Exchange>> joined_;  // by rank
  http::Server server_;
};

class Follower {
 public:
  enum class End { kDismissed, kLeaderLost, kRefused };

  // Tries until the leader's name resolves and it listens.
  Follower(http::Loop& loop, const HostPort& leader, int rank, std::function<void(End)> on_end);

 private:
  void join();

  const int rank_;
  const std::function<void(End)> on_end_;
  int status_ = 0;  // of the leader's answer
  http::Client client_;
  http::Timer retry_;
};

}  // namespace relayout::sim
