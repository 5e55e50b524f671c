#include "http/loop.h"

#include <sys/resource.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <optional>
#include <utility>

namespace relayout::http {

struct Loop::Impl {
  void await_signal() {
    signals->async_wait([this](boost::system::error_code error, int) {
      if (error) return;
      await_signal();
      on_signal();
    });
  }

  boost::asio::io_context context{1};
  std::optional<boost::asio::signal_set> signals;
  std::function<void()> on_signal;
};

Loop::Loop() : impl_(std::make_unique<Impl>()) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = boost::asio::make_work_guard(impl_->context);
  impl_->context.run();
  impl_->context.restart();
}

void Loop::stop() { impl_->context.stop(); }

void Loop::post(std::function<void()> task) { boost::asio::post(impl_->context, std::move(task)); }

void Loop::after(Clock::duration delay, std::function<void()> task) {
  auto timer = std::make_shared<boost::asio::steady_timer>(impl_->context, delay);
  timer->async_wait([timer, task = std::move(task)](boost::system::error_code) { task(); });
}

void Loop::on_termination(std::function<void()> task) {
  impl_->on_signal = std::move(task);
  impl_->signals.emplace(impl_->context, SIGINT, SIGTERM);
  impl_->await_signal();
}

boost::asio::io_context& Loop::context() { return impl_->context; }

struct Timer::Impl {
  boost::asio::steady_timer timer;
  std::function<void()> task;
  // Asio cannot recall a wait that has already expired, so each one says which start it is from.
  uint64_t generation = 0;
};

Timer::Timer(Loop& loop)
    : impl_(std::make_shared<Impl>(Impl{boost::asio::steady_timer(loop.context())})) {}

Timer::~Timer() { cancel(); }

void Timer::at(Clock::time_point when, std::function<void()> task) {
  impl_->task = std::move(task);
  impl_->timer.expires_at(when);
  impl_->timer.async_wait([impl = impl_, mine = ++impl_->generation](boost::system::error_code) {
    if (impl->generation == mine) std::exchange(impl->task, nullptr)();
  });
}

void Timer::cancel() {
  ++impl_->generation;
  impl_->timer.cancel();
  // The task may own this timer, so it goes last.
  const auto dropped = std::exchange(impl_->task, nullptr);
}

void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int64_t open_file_limit() {
  constexpr rlim_t kPlenty = rlim_t{1} << 30;
  rlimit limit{.rlim_cur = kPlenty};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(limit.rlim_cur < kPlenty ? limit.rlim_cur : kPlenty);
}

}  // namespace relayout::http
