#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "telemetry/series.h"

namespace relayout::telemetry {

using PollClock = std::chrono::steady_clock;

// Reads one source on a thread of its own, so that a source that hangs holds up nothing else. It
// reads once at the start, and then only while a window is open. Thread-safe.
template <typename Reading>
class Poller {
 public:
  struct Log {
    // The last reading of the window before, or else the first ever.
    std::optional<Reading> earlier;
    std::vector<Timed<Reading>> readings;
    std::string failure;  // the latest in this window
  };

  // `read` may block and throw.
  explicit Poller(std::function<Reading()> read)
      : read_(std::move(read)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

  void open(PollClock::time_point start) {
    const Lock lock(mutex_);
    log_ = {.earlier = log_.readings.empty() ? log_.earlier : log_.readings.back().value};
    start_ = start;
    changed_.notify_all();
  }

  void close() {
    const Lock lock(mutex_);
    start_.reset();
  }

  // Lets several pollers wind down at once, before each is destroyed.
  void request_stop() { thread_.request_stop(); }

  Log log() const {
    const Lock lock(mutex_);
    return log_;
  }

 private:
  // A round may last two seconds or an hour, and its length is not always known beforehand.
  static PollClock::duration interval(PollClock::duration elapsed) {
    return std::clamp<PollClock::duration>(elapsed / 10, std::chrono::milliseconds(150),
                                           std::chrono::seconds(5));
  }

  void run(const std::stop_token& stop) {
    const Lock lock(mutex_);
    while (!stop.stop_requested()) {
      const auto window = start_;
      poll();
      if (window && start_ == window) {
        changed_.wait_for(mutex_, stop, interval(PollClock::now() - *window),
                          [&]() REQUIRES(mutex_) { return start_ != window; });
      }
      changed_.wait(mutex_, stop, [&]() REQUIRES(mutex_) { return start_.has_value(); });
    }
  }

  // Lets go of the lock while it reads.
  void poll() REQUIRES(mutex_) {
    const auto window = start_;
    std::optional<Reading> reading;
    std::string failure;
    mutex_.unlock();
    try {
      reading = read_();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    mutex_.lock();

    if (!window) {
      if (!log_.earlier) log_.earlier = std::move(reading);
    } else if (window == start_ && reading) {
      const std::chrono::duration<double> elapsed = PollClock::now() - *window;
      log_.readings.push_back({elapsed.count(), std::move(*reading)});
    } else if (window == start_) {
      log_.failure = std::move(failure);
    }
  }

  const std::function<Reading()> read_;
  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<PollClock::time_point> start_ GUARDED_BY(mutex_);
  Log log_ GUARDED_BY(mutex_);
  std::jthread thread_;  // Last, so that it stops first.
};

}  // namespace relayout::telemetry
