#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "base/mutex.h"
#include "kube/timing.h"

namespace relayout::kube {

// Keys that need work, first come first served. It holds each key once, and a key added while in
// work is handed out again afterwards, never to two workers at a time. Thread-safe.
class WorkQueue {
 public:
  void add(const std::string& key);

  // Waits for a key; empty on `stop`. Every key taken must go to finish() or fail().
  std::optional<std::string> take(const std::stop_token& stop);
  // The same without waiting.
  std::optional<std::string> try_take(Instant now);

  // The key returns after `wake`, unless it is added sooner.
  void finish(const std::string& key, std::optional<Duration> wake, Instant now = Clock::now());
  // The key returns after the delay that this gives: longer with each failure in a row, and when
  // many keys fail at once.
  Duration fail(const std::string& key, Instant now = Clock::now());

  // Keys that wait for a worker.
  size_t depth() const;

 private:
  void enqueue(const std::string& key) REQUIRES(mutex_);
  std::optional<std::string> dequeue(Instant now) REQUIRES(mutex_);
  void release(const std::string& key, std::optional<Duration> wake, Instant now) REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t changes_ GUARDED_BY(mutex_) = 0;
  std::deque<std::string> ready_ GUARDED_BY(mutex_);
  std::set<std::string> wanted_ GUARDED_BY(mutex_);  // Ready, or added while in work.
  std::set<std::string> in_work_ GUARDED_BY(mutex_);
  std::set<std::pair<Instant, std::string>> alarms_ GUARDED_BY(mutex_);
  std::map<std::string, Instant> alarm_of_ GUARDED_BY(mutex_);
  std::map<std::string, int> failures_ GUARDED_BY(mutex_);
  Instant next_retry_slot_ GUARDED_BY(mutex_);
};

}  // namespace relayout::kube
