// An event loop for one thread. Everything made on a Loop (Timer, Server, Client) is used and
// destroyed on that thread, or while the loop is not running, and must not outlive the Loop.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

namespace boost::asio {
class io_context;
}

namespace relayout::http {

using Clock = std::chrono::steady_clock;

class Loop {
 public:
  Loop();
  ~Loop();

  // Runs until stop(), and may be called again after that. A callback's exception leaves through
  // it.
  void run();

  // These two may be called from any thread. A stop() before run() ends that run().
  void stop();
  void post(std::function<void()> task);

  // Cannot be cancelled: see Timer.
  void after(Clock::duration delay, std::function<void()> task);

  // Takes over SIGINT and SIGTERM, and calls back for each one that arrives.
  void on_termination(std::function<void()> task);

  boost::asio::io_context& context();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// Calls back once. Starting it again, cancelling or destroying it drops the pending call for
// certain.
class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void at(Clock::time_point when, std::function<void()> task);
  void after(Clock::duration delay, std::function<void()> task) {
    at(Clock::now() + delay, std::move(task));
  }
  void cancel();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// Runs a loop on its own thread until destroyed. Declare it after the things that use the loop.
class LoopThread {
 public:
  explicit LoopThread(Loop& loop) : loop_(loop), thread_([&loop] { loop.run(); }) {}
  ~LoopThread() {
    loop_.stop();
    thread_.join();
  }

 private:
  Loop& loop_;
  std::thread thread_;
};

// Raises the limit on open files to the most that this process is allowed.
void raise_open_file_limit();
int64_t open_file_limit();

}  // namespace relayout::http
