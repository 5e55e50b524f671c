#pragma once

#include <condition_variable>
#include <functional>
#include <stop_token>
#include <string>

#include "base/mutex.h"
#include "kube/work_queue.h"

namespace relayout::kube {

// Handles a queue's keys a few at a time, each on a thread of its own. A handler that steps aside
// to wait is not counted, so however many wait, the other keys are handled as usual.
class Dispatcher {
 public:
  Dispatcher(WorkQueue& queue, int concurrency) : queue_(queue), free_slots_(concurrency) {}

  // Returns after `stop`, once all handlers have. A handler must not throw, and must end by giving
  // its key back to the queue.
  void run(const std::function<void(const std::string& key)>& handle, const std::stop_token& stop);

  // For a handler: gives up its slot while `wait` runs.
  void step_aside(const std::function<void()>& wait);

 private:
  bool await_free_slot(const std::stop_token& stop);
  void add_slots(int count);

  WorkQueue& queue_;
  Mutex mutex_;
  std::condition_variable_any slot_freed_;
  int free_slots_ GUARDED_BY(mutex_);  // Below zero while those that came back are too many.
};

}  // namespace relayout::kube
