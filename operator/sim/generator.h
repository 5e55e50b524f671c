// Plays each rank's scheduler in real time, and sends each request its tokens.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "http/loop.h"
#include "http/server.h"
#include "sim/reply.h"
#include "sim/scheduler.h"

namespace relayout::sim {

// Marked as simulated, like every response of a worker.
http::Response simulated_response(int status, std::string body,
                                  std::string content_type = "application/json");

class Generator {
 public:
  // `settings` must outlive it.
  Generator(http::Loop& loop, const Settings& settings, int64_t pool_tokens);

  // Without a `rank`, it chooses one as the engine does by default.
  void start(std::shared_ptr<http::Exchange> exchange, const Prompt& prompt, Answer answer,
             std::optional<int> rank);

  // No request gets another token.
  void freeze();
  // Ends every open request with an error, as vLLM does once it waits no longer.
  void abort_all();
  // Calls back when no request is open, which may be at once.
  void when_idle(std::function<void()> callback);

  bool idle() const { return open_.empty(); }
  // One for each rank.
  std::vector<Load> loads() const;
  void flush_cache();

 private:
  struct Open {
    std::shared_ptr<http::Exchange> exchange;
    Generation generation;
    int sent = 0;
  };

  Seconds uptime() const { return http::Clock::now() - started_; }
  size_t choose_rank();
  void catch_up(Seconds now);
  void sleep_until_due();
  void deliver(const Progress& progress);
  void forget(uint64_t id);

  const Settings& settings_;
  const http::Clock::time_point started_ = http::Clock::now();
  std::vector<std::unique_ptr<Scheduler>> ranks_;
  size_t turn_ = 0;
  http::Timer timer_;
  std::map<uint64_t, Open> open_;
  uint64_t last_id_ = 0;
  bool frozen_ = false;
  std::function<void()> on_idle_;
};

}  // namespace relayout::sim
