#include "sim/rendezvous.h"

#include <spdlog/spdlog.h>

#include "base/text.h"

namespace relayout::sim {

Leader::Leader(http::Loop& loop, const HostPort& address, int followers, Events events)
    : followers_(followers),
      events_(std::move(events)),
      server_(loop, address, [this](const auto& exchange) { admit(exchange); }) {}

void Leader::admit(const std::shared_ptr<http::Exchange>& exchange) {
  const int rank = to_number<int>(exchange->request().body).value_or(0);
  if (rank < 1 || rank > followers_ || !joined_.emplace(rank, exchange).second) {
    return exchange->reply({.status = 409});
  }
  spdlog::info("Rank {} has joined.", rank);
  exchange->begin(200, {});
  exchange->write("joined\n");
  exchange->on_leave(events_.follower_lost);
  if (std::ssize(joined_) == followers_) events_.complete();
}

void Leader::dismiss() {
  for (const auto& [rank, exchange] : joined_) exchange->end();
}

Follower::Follower(http::Loop& loop, const HostPort& leader, int rank,
                   std::function<void(End)> on_end)
    : rank_(rank), on_end_(std::move(on_end)), client_(loop, Url{.address = leader}), retry_(loop) {
  join();
}

void Follower::join() {
  const auto on_done = [this](const std::optional<http::Failure>& failure) {
    if (status_ == 0) return retry_.after(std::chrono::milliseconds{200}, [this] { join(); });
    if (status_ != 200) return on_end_(End::kRefused);
    on_end_(failure ? End::kLeaderLost : End::kDismissed);
  };
  client_.send({.method = "POST", .target = "/join", .body = std::to_string(rank_)},
               {.connect = std::chrono::seconds{2}},
               {.on_head = [this](int status, const http::Headers&) { status_ = status; },
                .on_done = on_done});
}

}  // namespace relayout::sim
