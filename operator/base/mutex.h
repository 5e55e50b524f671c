// A mutex whose use Clang checks (-Wthread-safety). Wait on it with std::condition_variable_any.
#pragma once

#include <mutex>

#ifdef __clang__
#define THREAD_SAFETY(attribute) __attribute__((attribute))
#else
#define THREAD_SAFETY(attribute)
#endif
#define GUARDED_BY(mutex) THREAD_SAFETY(guarded_by(mutex))
#define REQUIRES(mutex) THREAD_SAFETY(requires_capability(mutex))

namespace relayout {

class THREAD_SAFETY(capability("mutex")) Mutex {
 public:
  void lock() THREAD_SAFETY(acquire_capability()) { mutex_.lock(); }
  void unlock() THREAD_SAFETY(release_capability()) { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

class THREAD_SAFETY(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) THREAD_SAFETY(acquire_capability(mutex)) : guard_(mutex) {}
  ~Lock() THREAD_SAFETY(release_capability()) = default;

 private:
  std::lock_guard<Mutex> guard_;
};

}  // namespace relayout
