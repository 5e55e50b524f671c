// One simulated engine behind HTTP: its routes, its faults, and how it shuts down.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "http/loop.h"
#include "http/server.h"
#include "sim/generator.h"
#include "sim/gpu.h"
#include "sim/settings.h"

namespace relayout::sim {

class Worker {
 public:
  // Called where the real process would exit.
  using Exit = std::function<void(int status)>;

  // Listens at once. It must outlive the loop's run.
  Worker(http::Loop& loop, Settings settings, MemoryPlan memory, Exit exit);

  uint16_t port() const { return server_.port(); }

  // SGLang listens before it is ready.
  void set_warming_up(bool warming_up) { warming_up_ = warming_up; }

  // What the engine does on SIGTERM.
  void terminate();

 private:
  void handle(const std::shared_ptr<http::Exchange>& exchange);
  bool is_allowed(const http::Request& request) const;
  void generate(const std::shared_ptr<http::Exchange>& exchange, Api api);
  http::Response describe(const http::Request& request);
  std::optional<http::Response> describe_sglang(const http::Request& request);
  http::Response refusal(int status, std::string_view message) const;
  GpuReport gpu_report() const;

  void count_request();
  void on_trigger(const std::optional<Trigger>& trigger, std::function<void()> fault);

  http::Loop& loop_;
  const Settings settings_;
  const MemoryPlan memory_;
  const Exit exit_;

  int64_t requests_ = 0;
  int ecc_errors_ = 0;
  bool failing_ = false;
  bool hung_ = false;
  bool warming_up_ = false;
  bool draining_ = false;

  Generator generator_;
  http::Server server_;
};

}  // namespace relayout::sim
