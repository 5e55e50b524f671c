#include "gateway/peers.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace relayout::gateway {
namespace {

// An update goes out at once when things are quiet, and in batches when they are not.
constexpr auto kShortestGossipGap = std::chrono::milliseconds(2);
constexpr auto kHeartbeat = std::chrono::seconds(1);
constexpr http::Timeouts kPeerTimeouts{.connect = std::chrono::seconds(1),
                                       .total = std::chrono::seconds(5)};

}  // namespace

void Peers::set(const std::vector<HostPort>& addresses) {
  std::erase_if(peers_, [&](const auto& entry) {
    return std::ranges::count(addresses, entry.second.client.url().address) == 0;
  });
  for (const auto& address : addresses) peers_.try_emplace(address.to_string(), loop_, address);
  finish_learning_if_done();
}

void Peers::learn(std::function<void()> on_done) {
  on_learned_ = std::move(on_done);
  for (auto& [name, peer] : peers_) {
    peer.asked = true;
    peer.client.fetch(request("GET", ""), kPeerTimeouts, [&](const auto& failure, auto response) {
      peer.asked = false;
      try {
        if (succeeded(peer, failure, response.status)) {
          const Gossip snapshot = decode_gossip(response.body);
          shared_.fleet.restore(snapshot);
          spdlog::info("learned {} placements from {}", snapshot.placements.size(), name);
        }
      } catch (const BadInput& error) {
        spdlog::warn("peer {}: {}", name, error.what());
      }
      finish_learning_if_done();
    });
  }
  finish_learning_if_done();
}

void Peers::finish_learning_if_done() {
  const bool waiting = std::ranges::any_of(peers_, [](auto& entry) { return entry.second.asked; });
  if (on_learned_ && !waiting) std::exchange(on_learned_, nullptr)();
}

void Peers::share_soon() {
  timer_.at(shared_at_ + kShortestGossipGap, [this] { share(); });
}

void Peers::share() {
  shared_at_ = Clock::now();
  latest_ = shared_.fleet.take_update(shared_at_);
  const auto placements = std::exchange(latest_.placements, {});
  for (auto& [name, peer] : peers_) {
    if (peer.unsent.size() < PlacementTable::kDefaultCapacity) {
      peer.unsent.insert(peer.unsent.end(), placements.begin(), placements.end());
    }
    peer.behind = true;
    send(peer);
  }
  share_ejections();
  timer_.after(kHeartbeat, [this] { share(); });
}

// A new one at once, and all of them with each heartbeat, for a replica that missed one.
void Peers::share_ejections() {
  Ejections ejections = shared_.fleet.ejections(shared_at_);
  const bool has_news = std::ranges::any_of(ejections, [&](const auto& entry) {
    return ejections_[entry.first].round != entry.second.round;
  });
  ejections_ = std::move(ejections);
  if (ejections_.empty() || (!has_news && shared_at_ - ejections_shared_at_ < kHeartbeat)) return;
  ejections_shared_at_ = shared_at_;
  for (auto& [name, peer] : peers_) {
    peer.client.send(request("POST", encode(ejections_), kEjectionsPath), kPeerTimeouts, {});
  }
}

// One message at a time, so that they arrive in order.
void Peers::send(Peer& peer) {
  if (peer.sending || !std::exchange(peer.behind, false)) return;
  peer.sending = true;
  const Gossip update{latest_.sender, latest_.loads, std::exchange(peer.unsent, {})};
  peer.client.fetch(request("POST", encode(update)), kPeerTimeouts,
                    [this, &peer](const auto& failure, const auto& response) {
                      peer.sending = false;
                      succeeded(peer, failure, response.status);
                      send(peer);
                    });
}

bool Peers::succeeded(Peer& peer, const std::optional<http::Failure>& failure, int status) {
  const bool failed = failure || status != 200;
  failures_ += failed;
  if (std::exchange(peer.failing, failed) == failed) return !failed;
  const std::string name = peer.client.url().authority();
  if (!failed) {
    spdlog::info("peer {} answers", name);
  } else if (failure) {
    spdlog::warn("peer {}", failure->message);
  } else {
    spdlog::warn("peer {} answered {}; is that its admin port, and the same key?", name, status);
  }
  return !failed;
}

http::Request Peers::request(std::string method, std::string body, std::string path) const {
  return {std::move(method),
          std::move(path),
          {{"Authorization", "Bearer " + shared_.admin_keys.first()}},
          std::move(body)};
}

}  // namespace relayout::gateway
