#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "http/loop.h"
#include "protocol/gateway_status.h"

namespace relayout::gateway {

// Who has been sending requests, which decides whether a sweep may start and was disturbed.
// Thread-safe.
class Traffic {
 public:
  void count_request(bool from_bench, http::Clock::time_point now) {
    const Lock lock(mutex_);
    ++(from_bench ? counts_.bench_requests : counts_.outside_requests);
    if (!from_bench) last_outside_ = now;
  }

  void count_refusal(std::string_view code) {
    const Lock lock(mutex_);
    ++refusals_[std::string(code)];
  }

  void refuse_outside(bool refuse) { refusing_outside_ = refuse; }
  bool refusing_outside() const { return refusing_outside_; }

  std::map<std::string, uint64_t> refusals() const {
    const Lock lock(mutex_);
    return refusals_;
  }

  // Without the workers.
  protocol::GatewayStatus report() const {
    const Lock lock(mutex_);
    protocol::GatewayStatus report = counts_;
    report.refusing_outside = refusing_outside_;
    if (last_outside_) {
      report.seconds_since_outside_request =
          std::chrono::duration<double>(http::Clock::now() - *last_outside_).count();
    }
    return report;
  }

 private:
  std::atomic<bool> refusing_outside_ = false;

  mutable Mutex mutex_;
  protocol::GatewayStatus counts_ GUARDED_BY(mutex_);
  std::map<std::string, uint64_t> refusals_ GUARDED_BY(mutex_);
  std::optional<http::Clock::time_point> last_outside_ GUARDED_BY(mutex_);
};

}  // namespace relayout::gateway
