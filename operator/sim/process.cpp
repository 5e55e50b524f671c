#include "sim/process.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <optional>

#include "sim/rendezvous.h"
#include "sim/worker.h"

namespace relayout::sim {
namespace {

engines::Variables process_environment() {
  engines::Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

MemoryPlan load_model(const Settings& settings) {
  const Knobs& knobs = settings.knobs;
  if (knobs.start_fault == StartFault::kCrash) {
    return {.failure = "RuntimeError: CUDA error: unspecified launch failure"};
  }
  return plan_memory(settings.shape, knobs.start_fault == StartFault::kOutOfMemory
                                         ? kGpuBytes
                                         : knobs.extra_memory_bytes);
}

// An engine's life on one node: it loads, meets any others, and serves or follows.
class Process {
 public:
  explicit Process(const Settings& settings) : settings_(settings) {}

  int run() {
    // SGLang has no handler while it loads, so as process 1 it would ignore the signal.
    if (!settings_.is_sglang()) handle_sigterm();
    spdlog::info("Loading {} at TP{}. This is relayout's simulator: no GPU and no model are used.",
                 settings_.model, settings_.shape.tensor_parallel);
    if (place_.rank == 0 && !has_followers_) await_followers();
    if (settings_.knobs.start_fault != StartFault::kHang) {
      loop_.after(settings_.knobs.start_delay - warm_up(), [this] { finish_loading(); });
    }
    loop_.run();
    return status_.value_or(0);
  }

 private:
  static constexpr char kLostPeer[] = "RuntimeError: Connection closed by peer";

  Duration warm_up() const {
    return settings_.is_sglang() ? settings_.knobs.start_delay / 4 : Duration{};
  }

  void leave(int status) {
    if (status_) return;
    status_ = status;
    if (leader_ && status == 0) leader_->dismiss();
    loop_.stop();
  }

  void fail(std::string_view exception) {
    if (!status_) fmt::print(stderr, "Traceback (most recent call last):\n{}\n", exception);
    leave(1);
  }

  void handle_sigterm() {
    loop_.on_termination([this] {
      if (worker_) return worker_->terminate();
      if (!settings_.is_sglang()) return leave(0);
      spdlog::info("SIGTERM: this follower stops when its leader does.");
    });
  }

  void await_followers() {
    const auto complete = [this] {
      has_followers_ = true;
      if (memory_) serve();
    };
    leader_.emplace(loop_, HostPort{settings_.address.host, place_.leader.port}, place_.nodes - 1,
                    Leader::Events{complete, [this] { fail(kLostPeer); }});
    spdlog::info("Waiting on port {} for the other nodes.", leader_->port());
  }

  void finish_loading() {
    const MemoryPlan memory = load_model(settings_);
    if (!memory.failure.empty()) return fail(memory.failure);
    memory_ = memory;
    spdlog::info("KV Cache is allocated. #tokens: {}, avail mem={:.2f} GB", memory.pool_tokens,
                 (kGpuBytes - memory.used_bytes) / kGibibyte);
    if (place_.rank > 0) return follow();
    if (has_followers_) serve();
  }

  void follow() {
    if (settings_.is_sglang()) handle_sigterm();
    follower_.emplace(loop_, place_.leader, place_.rank, [this](Follower::End end) {
      if (end == Follower::End::kDismissed) return leave(0);
      fail(end == Follower::End::kLeaderLost ? kLostPeer
                                             : "RuntimeError: the leader has no such rank free");
    });
  }

  void serve() {
    worker_.emplace(loop_, settings_, *memory_, [this](int status) { leave(status); });
    if (settings_.is_sglang()) handle_sigterm();
    if (warm_up() > Duration{}) {
      worker_->set_warming_up(true);
      loop_.after(warm_up(), [this] { worker_->set_warming_up(false); });
    }
    spdlog::info("Uvicorn running on http://{}",
                 HostPort{settings_.address.host, worker_->port()}.to_string());
  }

  const Settings& settings_;
  const Place& place_ = settings_.place;
  http::Loop loop_;
  bool has_followers_ = place_.nodes == 1;  // all that it needs
  std::optional<MemoryPlan> memory_;
  std::optional<Leader> leader_;
  std::optional<Follower> follower_;
  std::optional<Worker> worker_;
  std::optional<int> status_;
};

}  // namespace

int run_engine(api::EngineType engine, std::span<const std::string> args) {
  Settings settings;
  try {
    settings = read_settings(engine, args, process_environment());
  } catch (const BadInput& error) {
    // As argparse does, since that is what the operator looks for in a worker's log.
    fmt::print(stderr, "{}: error: {}\n",
               engine == api::EngineType::kSGLang ? "sglang serve" : "vllm serve", error.what());
    return 2;
  }
  http::raise_open_file_limit();
  return Process{settings}.run();
}

}  // namespace relayout::sim
