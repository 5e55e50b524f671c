#include "kube/work_queue.h"

#include <algorithm>

namespace relayout::kube {
namespace {

constexpr Duration kFirstRetry = std::chrono::milliseconds(5);
// Far below client-go's 1,000 s: GPUs stand idle while a sweep waits for its next step.
constexpr Duration kLongestRetry = std::chrono::minutes(1);
constexpr Duration kRetrySpacing = std::chrono::milliseconds(100);
constexpr int kRetryBurst = 100;

}  // namespace

void WorkQueue::add(const std::string& key) {
  const Lock lock(mutex_);
  enqueue(key);
}

std::optional<std::string> WorkQueue::take(const std::stop_token& stop) {
  const Lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (auto key = dequeue(Clock::now())) return key;
    const auto anything_changed = [this, seen = changes_]()
                                      REQUIRES(mutex_) { return changes_ != seen; };
    if (alarms_.empty()) {
      changed_.wait(mutex_, stop, anything_changed);
    } else {
      changed_.wait_until(mutex_, stop, Instant(alarms_.begin()->first), anything_changed);
    }
  }
  return std::nullopt;
}

std::optional<std::string> WorkQueue::try_take(Instant now) {
  const Lock lock(mutex_);
  return dequeue(now);
}

void WorkQueue::finish(const std::string& key, std::optional<Duration> wake, Instant now) {
  const Lock lock(mutex_);
  failures_.erase(key);
  release(key, wake, now);
}

Duration WorkQueue::fail(const std::string& key, Instant now) {
  const Lock lock(mutex_);
  next_retry_slot_ = std::max(next_retry_slot_, now - kRetryBurst * kRetrySpacing) + kRetrySpacing;
  // A key that is added again leaves its slot unused, so the debt needs a limit.
  next_retry_slot_ = std::min(next_retry_slot_, now + kLongestRetry);
  const Duration delay = std::max(back_off(failures_[key]++, kFirstRetry, kLongestRetry),
                                  std::chrono::ceil<Duration>(next_retry_slot_ - now));
  release(key, delay, now);
  return delay;
}

size_t WorkQueue::depth() const {
  const Lock lock(mutex_);
  return ready_.size();
}

void WorkQueue::enqueue(const std::string& key) {
  if (const auto alarm = alarm_of_.extract(key)) alarms_.erase({alarm.mapped(), key});
  if (!wanted_.insert(key).second || in_work_.contains(key)) return;
  ready_.push_back(key);
  ++changes_;
  changed_.notify_all();
}

std::optional<std::string> WorkQueue::dequeue(Instant now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    enqueue(std::string(alarms_.begin()->second));
  }
  if (ready_.empty()) return std::nullopt;
  std::string key = std::move(ready_.front());
  ready_.pop_front();
  wanted_.erase(key);
  in_work_.insert(key);
  return key;
}

void WorkQueue::release(const std::string& key, std::optional<Duration> wake, Instant now) {
  in_work_.erase(key);
  if (wanted_.contains(key)) {
    ready_.push_back(key);
  } else if (wake) {
    alarms_.emplace(now + *wake, key);
    alarm_of_[key] = now + *wake;
  }
  ++changes_;
  changed_.notify_all();
}

}  // namespace relayout::kube
