#include "sim/exporter.h"

#include <spdlog/spdlog.h>

#include <map>
#include <set>

#include "api/names.h"
#include "base/text.h"
#include "http/client.h"
#include "http/loop.h"
#include "http/server.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "sim/generator.h"
#include "sim/node.h"
#include "workloads/group.h"

namespace relayout::sim {
namespace {

constexpr auto kCollectInterval = std::chrono::milliseconds(200);

// A device is named "gpu-INDEX".
std::vector<int> claimed_devices(const Json& pod, const std::vector<kube::ObjectPtr>& claims) {
  std::vector<int> indexes;
  for (const kube::ObjectPtr& claim : claims) {
    const Json& users = dig(*claim, {"status", "reservedFor"});
    const auto is_pod = [&](const Json& user) {
      return dig_string(user, {"uid"}) == kube::uid(pod);
    };
    if (std::none_of(users.begin(), users.end(), is_pod)) continue;
    for (const Json& result : dig(*claim, {"status", "allocation", "devices", "results"})) {
      const std::string name = dig_string(result, {"device"});
      if (const auto index = to_number<int>(name.substr(name.rfind('-') + 1))) {
        indexes.push_back(*index);
      }
    }
  }
  return indexes;
}

// A follower serves nothing, and its GPUs do as its leader's do. Empty until that has an address.
std::string reporter_of(const Json& pod, const std::vector<kube::ObjectPtr>& pods) {
  const std::string group = kube::label(pod, workloads::kGroupLabel);
  for (const kube::ObjectPtr& other : pods) {
    if (kube::name(*other) == (group.empty() ? kube::name(pod) : group)) {
      return dig_string(*other, {"status", "podIP"});
    }
  }
  return "";
}

// Follows the simulated workers of one namespace. One that is slow to answer keeps its last report,
// as it keeps its GPUs, and no scrape waits for it.
class Collector {
 public:
  Collector(http::Loop& loop, kube::Client& client, const std::string& namespace_name)
      : loop_(loop), timer_(loop) {
    const auto changed = [this](const std::string&) { loop_.post([this] { list_workers(); }); };
    const std::string workers = fmt::format("{}={}", api::kComponentLabel, api::kWorkerComponent);
    if (client.serves(kube::kResourceClaims)) {
      claims_.emplace(client,
                      kube::InformerOptions{.selection = {kube::kResourceClaims, namespace_name},
                                            .on_change = changed});
    }
    pods_.emplace(client, kube::InformerOptions{.selection = {kube::kPods, namespace_name, workers},
                                                .on_change = changed});
    collect();
  }

  bool synced() const { return pods_->synced() && (!claims_ || claims_->synced()); }

  std::vector<Tenant> tenants() const {
    std::vector<Tenant> tenants;
    for (const auto& [uid, source] : sources_) {
      // None while it loads, and none ever from a real engine.
      if (source.tenant.report.gpus > 0) tenants.push_back(source.tenant);
    }
    return tenants;
  }

 private:
  struct Source {
    Tenant tenant;
    std::unique_ptr<http::Client> client;
    bool follows = false;
    bool asking = false;
  };

  void list_workers() {
    const auto claims = claims_ ? claims_->all() : std::vector<kube::ObjectPtr>{};
    std::set<std::string> running;
    const std::vector<kube::ObjectPtr> pods = pods_->all();
    for (const kube::ObjectPtr& pod : pods) {
      const std::string ip = reporter_of(*pod, pods);
      if (ip.empty() || dig_string(*pod, {"status", "phase"}) != "Running") continue;
      Source& source = sources_[*running.insert(kube::uid(*pod)).first];
      source.tenant = {kube::uid(*pod), kube::namespace_name(*pod), kube::name(*pod),
                       claimed_devices(*pod, claims), source.tenant.report};
      if (source.client) continue;
      source.follows = ip != dig_string(*pod, {"status", "podIP"});
      source.client = std::make_unique<http::Client>(loop_, Url{.address = {ip, api::kWorkerPort}});
    }
    std::erase_if(sources_, [&](const auto& source) { return !running.contains(source.first); });
  }

  void collect() {
    for (auto& [uid, source] : sources_) {
      if (!source.asking) ask(source);
    }
    timer_.after(kCollectInterval, [this] { collect(); });
  }

  static void ask(Source& source) {
    source.asking = true;
    const auto on_response = [&source](const auto& failure, const http::Response& response) {
      source.asking = false;
      if (failure || response.status != 200) return;
      try {
        source.tenant.report = parse_json(response.body, "its report").get<GpuReport>();
        if (source.follows) source.tenant.report.ecc_errors = 0;
      } catch (const Error& error) {
        spdlog::debug("{}: {}", source.tenant.pod, error.what());
      }
    };
    source.client->fetch({.target = std::string(kGpuReportRoute)},
                         {.total = std::chrono::seconds(10)}, on_response);
  }

  http::Loop& loop_;
  http::Timer timer_;
  std::map<std::string, Source> sources_;  // by the Pod's uid
  std::optional<kube::Informer> claims_;
  std::optional<kube::Informer> pods_;
};

}  // namespace

void run_exporter(kube::Client& client, const ExporterOptions& options) {
  http::Loop loop;
  Collector collector(loop, client, options.namespace_name);
  Node node(options.node, options.gpus);
  const auto started = http::Clock::now();
  const auto respond = [&](std::string_view path) {
    if (!collector.synced()) return simulated_response(503, "Listing workers.\n", "text/plain");
    if (path == "/health") return simulated_response(200, "OK\n", "text/plain");
    if (path != "/metrics") return simulated_response(404, "Try /metrics.\n", "text/plain");
    return simulated_response(200, node.scrape(collector.tenants(), http::Clock::now() - started),
                              "text/plain; version=0.0.4; charset=utf-8");
  };

  const http::Server server(loop, options.address, [&](const auto& exchange) {
    exchange->reply(respond(exchange->request().path()));
  });
  loop.on_termination([&] { loop.stop(); });
  spdlog::info("Reporting the simulated GPUs of namespace {} on port {}", options.namespace_name,
               server.port());
  loop.run();
}

}  // namespace relayout::sim
