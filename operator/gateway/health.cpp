#include "gateway/health.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace relayout::gateway {
namespace {

// SGLang's check generates a token, which takes from one to twenty seconds.
constexpr auto kHealthTimeout = std::chrono::seconds(30);
// A busy worker misses a check now and then, and unrouting it moves its conversations for good.
constexpr int kMissesToUnroute = 3;
constexpr auto kFirstHealthReport = std::chrono::seconds(2);

}  // namespace

HealthChecks::HealthChecks(http::Loop& loop, const Options& options, OnMembership on_change)
    : options_(options), on_change_(std::move(on_change)), first_report_(loop) {
  for (const Url& url : options.workers) run(checks_.emplace_back(loop, url));
  first_report_.after(kFirstHealthReport, [this] { report(); });
}

void HealthChecks::run(Check& check) {
  const http::Timeouts timeouts{.connect = options_.limits.connect_timeout,
                                .total = kHealthTimeout};
  check.client.fetch({.target = "/health"}, timeouts, [&](const auto& failure, auto response) {
    check.timer.after(options_.health_interval, [&] { run(check); });
    const bool healthy = !failure && response.status == 200;
    check.misses = healthy ? 0 : check.misses + 1;
    if (!healthy && check.healthy.value_or(reported_) && check.misses < kMissesToUnroute) return;
    if (std::exchange(check.healthy, healthy) == healthy) return;
    if (failure) {
      spdlog::warn("worker {}", failure->message);
    } else if (!healthy) {
      spdlog::warn("worker {}: /health answered {}", check.client.url().authority(),
                   response.status);
    }
    const auto is_heard = [](const Check& other) { return other.healthy.has_value(); };
    if (reported_ || std::ranges::all_of(checks_, is_heard)) report();
  });
}

void HealthChecks::report() {
  reported_ = true;
  first_report_.cancel();
  Membership membership;
  for (const Check& check : checks_) {
    const HostPort& address = check.client.url().address;
    membership.workers.push_back({address.to_string(), address, check.healthy.value_or(true)});
  }
  for (const Url& peer : options_.peers) membership.peers.push_back(peer.address);
  on_change_(membership);
}

}  // namespace relayout::gateway
