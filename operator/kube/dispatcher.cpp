#include "kube/dispatcher.h"

#include <spdlog/spdlog.h>

#include <future>
#include <list>
#include <system_error>

namespace relayout::kube {

void Dispatcher::run(const std::function<void(const std::string&)>& handle,
                     const std::stop_token& stop) {
  std::list<std::future<void>> handlers;  // Each one's destructor waits for it.
  while (await_free_slot(stop)) {
    const std::optional<std::string> key = queue_.take(stop);
    if (!key) return;
    handlers.remove_if([](const std::future<void>& handler) {
      return handler.wait_for(Duration::zero()) == std::future_status::ready;
    });
    add_slots(-1);
    try {
      handlers.push_back(std::async(std::launch::async, [this, &handle, key] {
        handle(*key);
        add_slots(1);
      }));
    } catch (const std::system_error& error) {
      add_slots(1);
      spdlog::warn("{}: cannot start a thread: {}; trying again in {}", *key, error.what(),
                   format_duration(queue_.fail(*key)));
    }
  }
}

void Dispatcher::step_aside(const std::function<void()>& wait) {
  add_slots(1);
  try {
    wait();
  } catch (...) {
    add_slots(-1);
    throw;
  }
  add_slots(-1);
}

bool Dispatcher::await_free_slot(const std::stop_token& stop) {
  const Lock lock(mutex_);
  return slot_freed_.wait(mutex_, stop, [this]() REQUIRES(mutex_) { return free_slots_ > 0; });
}

void Dispatcher::add_slots(int count) {
  const Lock lock(mutex_);
  free_slots_ += count;
  slot_freed_.notify_one();
}

}  // namespace relayout::kube
