#include "controller/manager.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>

#include "api/names.h"
#include "base/version.h"
#include "controller/crd_check.h"
#include "controller/ejection_watch.h"
#include "controller/metrics.h"
#include "http/server.h"
#include "kube/dispatcher.h"
#include "kube/informer.h"
#include "kube/leader.h"
#include "kube/object.h"
#include "kube/work_queue.h"

namespace relayout::controller {
namespace {

// A pass mostly waits for the API server, so there are more of these than cores.
constexpr int kPassesAtOnce = 8;
constexpr Duration kConnectRetry = std::chrono::seconds(2);
constexpr Duration kSyncPoll = std::chrono::milliseconds(20);

// Kubernetes does not fence a leader that was replaced, so it fences itself, at every write.
class LeaderTransport : public kube::Transport {
 public:
  LeaderTransport(std::shared_ptr<kube::Transport> inner, const kube::LeaderElection& election,
                  Metrics& metrics)
      : inner_(std::move(inner)), election_(election), metrics_(metrics) {}

  kube::Response send(const kube::Request& request) override {
    if (request.method != "GET" && !election_.holds()) throw Error("no longer the leader");
    try {
      kube::Response response = inner_->send(request);
      metrics_.count_request(request.method, std::to_string(response.status));
      return response;
    } catch (const Error&) {
      metrics_.count_request(request.method, "none");
      throw;
    }
  }

  kube::Response watch(const std::string& path, Duration max_silence,
                       const kube::LineHandler& on_line, std::stop_token stop) override {
    return inner_->watch(path, max_silence, on_line, std::move(stop));
  }

 private:
  std::shared_ptr<kube::Transport> inner_;
  const kube::LeaderElection& election_;
  Metrics& metrics_;
};

bool api_server_answers(kube::Client& client) {
  try {
    return client.serves(kube::kPods);
  } catch (const BadInput&) {
    throw;
  } catch (const Error& error) {
    spdlog::warn("waiting to start: {}", error.what());
    return false;
  }
}

class Manager {
 public:
  Manager(const std::shared_ptr<kube::Transport>& transport, const ManagerOptions& options)
      : options_(options),
        election_(transport,
                  {options.lease_namespace, options.lease_name, options.settings.instance}),
        client_(std::make_shared<LeaderTransport>(transport, election_, metrics_)),
        reconciler_(client_, options.settings) {}

  void run(const std::stop_token& stop) {
    http::Loop loop;
    const http::Server server(
        loop, parse_host_port(options_.listen),
        [this](const auto& exchange) { exchange->reply(page_at(exchange->request().path())); },
        {.max_body_bytes = 1024});
    const http::LoopThread serving(loop);
    spdlog::info("relayout {} watches {}; health and metrics are on port {}", version(),
                 options_.watch_namespace.empty() ? "all namespaces" : options_.watch_namespace,
                 server.port());
    // Exiting instead would earn a crash back-off that outlasts the outage by minutes.
    while (!api_server_answers(client_)) {
      if (!kube::sleep_for(kube::jittered(kConnectRetry), stop)) return;
    }
    check_installed_crd(client_);
    // A standby fills its caches too: it can then take over at once, and shows that it could.
    start_informers();
    while (!synced()) {
      if (!kube::sleep_for(kSyncPoll, stop)) return;
    }
    ready_ = true;
    if (election_.acquire(stop)) lead(stop);
  }

 private:
  void start_informers() {
    layouts_.emplace(client_, informer_options(kube::kServingLayouts, "", layout_key));
    for (const kube::Resource& resource : kChildResources) {
      children_.try_emplace(std::string(resource.kind), client_,
                            informer_options(resource, children_selector(), layout_key_of_child));
    }
  }

  kube::InformerOptions informer_options(const kube::Resource& resource, std::string selector,
                                         std::string (*key_of)(const Json&)) {
    return {.selection = {resource, options_.watch_namespace, std::move(selector)},
            .key = key_of,
            .may_be_unserved = may_be_unserved(resource),
            .on_change = [this](const std::string& key) { queue_.add(key); },
            .on_failure = [this, resource] { metrics_.count_watch_failure(resource.kind); }};
  }

  bool synced() const {
    return layouts_->synced() &&
           std::ranges::all_of(children_, [](const auto& child) { return child.second.synced(); });
  }

  http::Response page_at(std::string_view path) {
    if (path == "/metrics") return http::text_response(200, metrics_.scrape(levels()));
    if (path != "/healthz" && path != "/readyz") return http::text_response(404, "not found\n");
    if (path == "/healthz" || ready_) return http::text_response(200, "ok\n");
    return http::text_response(503, "the caches are not filled yet\n");
  }

  Metrics::Levels levels() const {
    if (!ready_) return {};
    const bool leader = election_.holds();
    Metrics::Levels levels{leader, leader ? queue_.depth() : 0, {{api::kKind, layouts_->size()}}};
    for (const auto& [kind, informer] : children_) levels.cached_by_kind[kind] = informer.size();
    return levels;
  }

  void lead(const std::stop_token& stop) {
    spdlog::info("{} is now the leader", options_.settings.instance);
    {
      const std::jthread passes([this](const std::stop_token& ended) {
        dispatcher_.run([this](const std::string& key) { handle(key); }, ended);
      });
      const std::jthread ejections([this](const std::stop_token& ended) {
        ejections_.run([this](const std::string& key) { queue_.add(key); }, ended);
      });
      election_.keep(stop);
    }
    election_.release();
    spdlog::info("stopped, and gave up the lease");
  }

  void handle(const std::string& key) {
    if (!election_.holds()) {
      queue_.fail(key);  // A renewal that is on its way may yet succeed.
      return;
    }
    const kube::Instant started = kube::Clock::now();
    std::string result = "success";
    try {
      queue_.finish(key, reconcile(key));
    } catch (const std::exception& error) {
      // The cache lags our own writes, so a 409 is routine.
      const auto* refused = dynamic_cast<const kube::ApiError*>(&error);
      const bool routine = refused != nullptr && refused->code() == 409;
      result = routine ? "conflict" : "error";
      spdlog::log(routine ? spdlog::level::debug : spdlog::level::warn,
                  "{}: {}; trying again in {}", key, error.what(),
                  format_duration(queue_.fail(key)));
    }
    metrics_.count_reconcile(result,
                             std::chrono::duration<double>(kube::Clock::now() - started).count());
  }

  std::optional<Duration> reconcile(const std::string& key) {
    const std::vector<kube::ObjectPtr> layouts = layouts_->find(key);
    metrics_.show_layouts(key, layouts);
    if (layouts.empty()) reconciler_.forget(key);
    const auto step_aside = [this](const auto& call) { dispatcher_.step_aside(call); };
    const std::vector<kube::ObjectPtr> children = children_of(key);
    const Ejected ejected = ejections_.follow(key, children);
    std::optional<Duration> soonest;
    // There are two only if one is named like the other's shortened name.
    for (const kube::ObjectPtr& layout : layouts) {
      const std::optional<Duration> wake =
          reconciler_.reconcile({layout, children, ejected}, wall_clock(), step_aside);
      if (wake && (!soonest || *wake < *soonest)) soonest = wake;
    }
    return soonest;
  }

  std::vector<kube::ObjectPtr> children_of(const std::string& key) const {
    std::vector<kube::ObjectPtr> found;
    for (const auto& [kind, informer] : children_) {
      std::ranges::move(informer.find(key), std::back_inserter(found));
    }
    return found;
  }

  const ManagerOptions options_;
  Metrics metrics_;
  kube::LeaderElection election_;
  kube::Client client_;
  Reconciler reconciler_;
  EjectionWatch ejections_;
  kube::WorkQueue queue_;
  kube::Dispatcher dispatcher_{queue_, kPassesAtOnce};
  std::atomic<bool> ready_ = false;  // Until then, only run() may touch the informers.
  // Last, because their threads use all of the above.
  std::optional<kube::Informer> layouts_;
  std::map<std::string, kube::Informer> children_;
};

}  // namespace

void run_manager(const std::shared_ptr<kube::Transport>& transport, const ManagerOptions& options,
                 const std::stop_token& stop) {
  Manager(transport, options).run(stop);
}

}  // namespace relayout::controller
