#include "kube/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <random>

#include "base/mutex.h"

namespace relayout::kube {

bool sleep_for(Duration duration, const std::stop_token& stop) {
  Mutex mutex;
  const Lock lock(mutex);
  std::condition_variable_any().wait_for(mutex, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

Duration back_off(int earlier_failures, Duration first, Duration limit) {
  return std::min(first * (int64_t{1} << std::min(earlier_failures, 30)), limit);
}

Duration jittered(Duration duration) {
  thread_local std::minstd_rand random{std::random_device{}()};
  return duration +
         Duration{std::uniform_int_distribution<int64_t>(0, duration.count() / 5)(random)};
}

std::string format_micro_time(Time time) {
  std::string text = format_time(time);
  const Duration fraction = time - std::chrono::floor<std::chrono::seconds>(time);
  return text.insert(text.size() - 1, fmt::format(".{:03}000", fraction.count()));
}

}  // namespace relayout::kube
