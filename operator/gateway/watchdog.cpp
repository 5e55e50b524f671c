#include "gateway/watchdog.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "gateway/attempt.h"

namespace relayout::gateway {
namespace {

// One connection may fail by chance. A whole timeout of silence counts as both.
constexpr int kMissesToBeDown = 2;
constexpr int kChecksPerInterval = 3;

}  // namespace

Watchdog::Watchdog(http::Loop& loop, Shared& shared) : loop_(loop), shared_(shared), timer_(loop) {
  check_workers();
}

void Watchdog::check_workers() {
  const Duration rest = shared_.options.probe_after;
  const auto targets = shared_.fleet.targets();
  std::erase_if(probes_, [&](const Probe& probe) {
    const bool is_cleared = !probe.is_open && probe.misses == 0;
    return (is_cleared && Clock::now() - probe.answered >= rest) ||
           std::ranges::count(targets, probe.target) == 0;
  });
  for (Probe& probe : probes_) {
    if (!probe.is_open && probe.misses > 0) send(probe);
  }
  for (const auto& target : targets) {
    if (target->needs_probe.exchange(false) &&
        std::ranges::count(probes_, target, &Probe::target) == 0) {
      send(probes_.emplace_back(loop_, target));
    }
  }
  timer_.after(rest / kChecksPerInterval, [this] { check_workers(); });
}

void Watchdog::send(Probe& probe) {
  probe.is_open = true;
  const http::Timeouts timeouts{.connect = {}, .total = shared_.options.health_timeout};
  probe.client.fetch({.target = "/health"}, timeouts, [&probe](const auto& failure, const auto&) {
    probe.is_open = false;
    if (!failure) {
      probe.misses = 0;
      probe.answered = Clock::now();
    } else if (!is_own_shortage(failure->message)) {
      probe.misses += failure->kind == http::Failure::Kind::kTimeout ? kMissesToBeDown : 1;
    }
    const bool down = probe.misses >= kMissesToBeDown;
    if (probe.target->down.exchange(down) == down) return;
    if (down) {
      spdlog::warn("worker {} is down: {}", probe.target->name, failure ? failure->message : "");
    } else {
      spdlog::info("worker {} answers again", probe.target->name);
    }
  });
}

}  // namespace relayout::gateway
