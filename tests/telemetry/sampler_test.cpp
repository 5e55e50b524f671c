#include "telemetry/sampler.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>

#include "protocol/gateway_status.h"
#include "telemetry/probe.h"
#include "tests/telemetry/dcgm_page.h"

namespace relayout::telemetry {
namespace {

using testing::HasSubstr;

// Answers each request on loopback with a page made from its head. Without `page`, it hangs.
class PageServer {
 public:
  using Page = std::function<std::string(const std::string& head)>;

  explicit PageServer(Page page = {}) : listener_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener_, generic, size), 0);
    listen(listener_, 64);
    getsockname(listener_, generic, &size);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    if (page) thread_ = std::thread([this, page] { serve(page); });
  }
  ~PageServer() {
    shutdown(listener_, SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    close(listener_);
  }

  const std::string& url() const { return url_; }

 private:
  void serve(const Page& page) const {
    for (int peer = 0; (peer = accept(listener_, nullptr, nullptr)) >= 0; close(peer)) {
      std::string head;
      char byte = 0;
      while (!head.ends_with("\r\n\r\n") && read(peer, &byte, 1) == 1) head += byte;
      const std::string body = page(head);
      const auto reply =
          fmt::format("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
                      body.size(), body);
      send(peer, reply.data(), reply.size(), MSG_NOSIGNAL);
      while (read(peer, &byte, 1) == 1) continue;
    }
  }

  int listener_;
  std::string url_;
  std::thread thread_;
};

std::string live_gpu(const std::string&) {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  return dcgm_page(busy_fields(now.count()));
}

std::string busy_engine(const std::string&) { return "sglang:num_running_reqs 7\n"; }

std::string status_page(int outside, int bench) {
  return fmt::format(
      R"({{"workers": [{{"name": "w0", "routed": false, "inFlight": 3}}], "outsideRequests": {},
           "benchRequests": {}, "secondsSinceOutsideRequest": null, "refusingOutside": true}})",
      outside, bench);
}

results::BenchRequest order_for(const PageServer& exporter, const PageServer* engine = nullptr) {
  results::BenchRequest order{.workers = {our_worker()}, .dcgm_urls = {exporter.url()}};
  if (engine) order.workers[0].url = engine->url();
  return order;
}

Observation observe_until(const Sampler& sampler, bool (*enough)(const Observation&)) {
  while (true) {
    if (Observation seen = sampler.so_far(); enough(seen)) return seen;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(Sampler, GathersGpusEnginesAndTrafficAndStartsEachWindowAfresh) {
  std::atomic<int> polls = 1000;
  const PageServer exporter(live_gpu);
  const PageServer engine(busy_engine);
  const PageServer gateway([&](const std::string& head) {
    const int count = ++polls;
    return head.find("Bearer key") != head.npos ? status_page(count, 20 * count) : "";
  });
  results::BenchRequest order = order_for(exporter, &engine);
  order.gateway_admin_urls = {gateway.url()};

  Sampler sampler(order, "key");
  for (int window = 0; window < 2; ++window) {
    const int polls_before = polls;
    sampler.begin_window();
    const Observation seen = observe_until(sampler, [](const Observation& seen) {
      return seen.gpus.at(0).min_free_bytes && seen.engine && seen.traffic;
    });
    EXPECT_NEAR(seen.gpus[0].mean_utilization_percent.value_or(0), 90, 1e-6);
    EXPECT_EQ(seen.engine->peak_running, 7);
    EXPECT_EQ(seen.traffic->bench_requests, 20 * seen.traffic->outside_requests);
    EXPECT_GT(seen.traffic->outside_requests, 0);
    EXPECT_LT(seen.traffic->outside_requests, polls - polls_before);
    sampler.end_window();
  }
}

TEST(Sampler, CountsTheRanksOfAGroupsFollowers) {
  const PageServer leader([](const std::string& head) {
    return head.starts_with("GET /v1/loads ")
               ? R"({"loads": [{"num_running_reqs": 7, "num_waiting_reqs": 0, "token_usage": 0.25},
                               {"num_running_reqs": 5, "num_waiting_reqs": 2, "token_usage": 0.5}]})"
               : "sglang:num_running_reqs{dp_rank=\"0\"} 7\n"
                 "sglang:num_retracted_requests_total{dp_rank=\"0\"} 1\n";
  });
  Sampler sampler({.engine = api::EngineType::kSGLang, .workers = {{.url = leader.url()}, {}}}, "");
  sampler.begin_window();
  const Observation seen =
      observe_until(sampler, [](const Observation& seen) { return seen.engine.has_value(); });
  EXPECT_EQ(seen.engine->peak_running, 12);
  EXPECT_EQ(seen.engine->peak_waiting, 2);
  EXPECT_EQ(seen.engine->peak_token_pool_percent, 50);
  EXPECT_FALSE(seen.engine->preemptions);
}

TEST(Sampler, AHangingExporterHoldsUpNothingElse) {
  auto hanging = std::make_unique<PageServer>();
  const PageServer engine(busy_engine);
  Sampler sampler(order_for(*hanging, &engine), "");
  sampler.begin_window();
  observe_until(sampler, [](const Observation& seen) { return seen.engine.has_value(); });

  const Observation seen = sampler.end_window();
  EXPECT_FALSE(seen.gpus.at(0).min_free_bytes || seen.gpus.at(0).ecc_errors);
  EXPECT_THAT(seen.warnings, testing::Contains(HasSubstr("GPU telemetry is incomplete")));
  hanging.reset();
}

TEST(Sampler, HasNothingToSayWithoutSources) {
  Sampler sampler({}, "");
  sampler.begin_window();
  const Observation seen = sampler.end_window();
  EXPECT_TRUE(seen.gpus.empty() && seen.warnings.empty() && !seen.engine && !seen.traffic);
}

constexpr Duration kPatient = std::chrono::minutes(1);

TEST(Probe, NamesTheCounterThatIsOff) {
  const PageServer exporter([](const std::string&) {
    Fields fields = busy_fields(0);
    fields.erase("ECC_DBE_VOL_TOTAL");
    fields.erase("XID_ERRORS");  // as on any healthy GPU
    return dcgm_page(fields);
  });
  const results::GpuData available = probe(order_for(exporter), kPatient);
  EXPECT_TRUE(available.memory && available.energy);
  EXPECT_FALSE(available.ecc);
  EXPECT_THAT(available.problem, HasSubstr("no value for DCGM_FI_DEV_ECC_DBE_VOL_TOTAL;"));
}

TEST(Probe, SaysThatAMigSliceHasNoEnergy) {
  const PageServer exporter([](const std::string&) {
    return dcgm_page(busy_fields(0), "GPU-a", R"(GPU_I_ID="1",namespace="lab",pod="w0")");
  });
  const results::GpuData available = probe(order_for(exporter), kPatient);
  EXPECT_TRUE(available.memory);
  EXPECT_FALSE(available.energy);
  EXPECT_THAT(available.problem, HasSubstr("MIG"));
}

TEST(Probe, NeverQuotesThePasswordForPrometheus) {
  const PageServer prometheus([](const std::string&) { return "<html>"; });
  std::string url = prometheus.url();
  url.insert(url.find("127"), "reader:hunter2@");
  EXPECT_THAT(probe({.workers = {our_worker()}, .prometheus_url = url}, kPatient).problem,
              testing::StartsWith(prometheus.url() + " answered"));
}

TEST(Probe, NeedsEveryGpuButNotEveryExporter) {
  const PageServer exporter(live_gpu);
  const PageServer elsewhere([](const std::string&) { return ""; });
  results::BenchRequest order = order_for(elsewhere);
  order.dcgm_urls.push_back(exporter.url() + "/metrics");
  EXPECT_EQ(probe(order, kPatient).problem, "");

  order.workers[0].gpus = 2;
  const results::GpuData available = probe(order, kPatient);
  EXPECT_FALSE(available.memory);
  EXPECT_THAT(available.problem, HasSubstr("1 of the 2 GPUs of Pod w0"));
}

TEST(Probe, ReportsAnExporterThatHangsOrIsNotConfigured) {
  const PageServer hanging;
  EXPECT_THAT(probe(order_for(hanging), Duration(50)).problem, HasSubstr(hanging.url()));
  EXPECT_THAT(probe({.workers = {our_worker()}}).problem, HasSubstr("dcgmService"));
}

TEST(Probe, AsksPrometheusWhereThereIsNoExporter) {
  const PageServer prometheus([](const std::string& head) {
    EXPECT_THAT(head, testing::StartsWith("POST /prom/api/v1/query "));
    return R"({"status": "success", "data": {"resultType": "vector", "result": [{"value": [1, "9"],
        "metric": {"__name__": "DCGM_FI_DEV_FB_FREE", "UUID": "GPU-a", "pod": "exporter",
                   "exported_namespace": "lab", "exported_pod": "w0"}}]}})";
  });
  const results::GpuData available =
      probe({.workers = {our_worker()}, .prometheus_url = prometheus.url() + "/prom/"}, kPatient);
  EXPECT_TRUE(available.memory);
  EXPECT_FALSE(available.energy);
}

TEST(GatewayStatus, IsReadWholeOrNotAtAll) {
  using protocol::parse_gateway_status;
  const protocol::GatewayStatus status = parse_gateway_status(status_page(1, 2));
  EXPECT_EQ(status.workers.at(0).in_flight, 3);
  EXPECT_EQ(status.bench_requests, 2);
  EXPECT_TRUE(status.refusing_outside);
  EXPECT_FALSE(status.seconds_since_outside_request);
  for (const char* odd : {"", "{}", "[]", R"({"workers": [{"name": "w0"}], "outsideRequests": 0,
                                              "benchRequests": 0, "refusingOutside": false})"}) {
    EXPECT_THROW(parse_gateway_status(odd), Error) << odd;
  }
  Json later = Json::parse(status_page(1, 2));
  later["added"] = later["workers"][0]["added"] = 1;
  EXPECT_EQ(Json::parse(format_gateway_status(parse_gateway_status(dump(later)))),
            Json::parse(status_page(1, 2)));
  Json wrapping = Json::parse(status_page(1, 2));
  wrapping["workers"][0]["inFlight"] = int64_t{1} << 32;
  EXPECT_THROW(parse_gateway_status(dump(wrapping)), Error);
}

}  // namespace
}  // namespace relayout::telemetry
