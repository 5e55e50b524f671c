// A real gateway between scripted workers and a raw client, all on loopback.
#pragma once

#include <gmock/gmock.h>
#include <spdlog/spdlog.h>

#include <deque>
#include <filesystem>
#include <future>

#include "base/encoding.h"
#include "base/json.h"
#include "base/text_file.h"
#include "gateway/gateway.h"
#include "http/server.h"
#include "tests/http/raw_socket.h"

namespace relayout::gateway {

using namespace std::chrono_literals;
using http::RawSocket;
using testing::HasSubstr;
using testing::Not;
using ExchangePtr = std::shared_ptr<http::Exchange>;

inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = http::Clock::now() + 60s;
  while (!condition()) {
    if (http::Clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

class FakeWorker {
 public:
  explicit FakeWorker(const std::string& host = "127.0.0.1") : address_{host, 0} {
    listen();
    address_.port = server_->port();
  }

  std::string name() const { return address_.to_string(); }
  Url url() const { return {.address = address_}; }

  // Runs on the worker's thread, and waits for the result.
  template <typename Task>
  auto run(Task task) {
    const auto packaged = std::make_shared<std::packaged_task<decltype(task())()>>(task);
    auto result = packaged->get_future();
    loop_.post([packaged] { (*packaged)(); });
    return result.get();
  }

  void answer_with(const http::Server::Handler& handler) {
    run([&] { handler_ = handler; });
  }
  // Leaves requests open, for held() to answer.
  void hold_requests() {
    answer_with([this](const ExchangePtr& exchange) { held_.push_back(exchange); });
  }
  // Waits for a request to be held, and acts on the latest.
  template <typename Action>
  auto held(Action action) {
    if (!eventually([&] { return run([&] { return !held_.empty(); }); })) throw Error("none held");
    return run([&] { return action(*held_.back()); });
  }

  // It answers nothing at all, not even a health check.
  void hang() { hung_ = true; }
  void serve_model(const std::string& name) {
    run([&] { models_ = dump({{"data", Json::array({{{"id", name}}})}}); });
  }

  void tell_ranks_with(const http::Server::Handler& handler) {
    run([&] { tell_ranks_ = handler; });
  }

  void set_healthy(bool healthy) { healthy_ = healthy; }
  // Fails this many of the next health checks.
  void miss_checks(int count) { misses_left_ = count; }
  int checks() const { return checks_; }
  void stop() {
    run([&] { server_.reset(); });
  }
  void crash_on_requests() {
    answer_with(
        [this](const ExchangePtr& exchange) { loop_.post([this, exchange] { server_.reset(); }); });
  }
  size_t connections() {
    return run([&] { return server_->connections_accepted(); });
  }
  // All but the gateway's own.
  std::vector<http::Request> requests() {
    return run([&] { return requests_; });
  }

 private:
  int health_status() {
    ++checks_;
    return misses_left_-- <= 0 && healthy_ ? 200 : 503;
  }

  void listen() {
    server_.emplace(loop_, address_, [this](const ExchangePtr& exchange) {
      if (hung_) return held_.push_back(exchange);
      if (exchange->request().target == "/health") return exchange->reply({health_status()});
      // The gateway's own questions have no request id.
      const std::string& target = exchange->request().target;
      if (exchange->request().header("X-Request-ID").empty()) {
        if (target == "/v1/models") return exchange->reply({.body = models_});
        if (target == "/v1/loads" || target == "/metrics" || target == "/server_info") {
          return tell_ranks_(exchange);
        }
      }
      requests_.push_back(exchange->request());
      handler_(exchange);
    });
  }

  http::Loop loop_;
  HostPort address_;
  std::string models_;
  std::atomic<bool> hung_ = false;
  std::atomic<bool> healthy_ = true;
  std::atomic<int> misses_left_ = 0;
  std::atomic<int> checks_ = 0;
  http::Server::Handler handler_ = [](const ExchangePtr& exchange) {
    exchange->reply({.body = "ok"});
  };
  http::Server::Handler tell_ranks_ = [](const ExchangePtr& exchange) { exchange->reply({404}); };
  std::vector<http::Request> requests_;
  std::vector<ExchangePtr> held_;
  std::optional<http::Server> server_;
  http::LoopThread thread_{loop_};
};

inline void begin_events(http::Exchange& exchange) {
  exchange.begin(200, {{"Content-Type", "text/event-stream"}});
}

inline void begin_with_an_event(http::Exchange& exchange) {
  begin_events(exchange);
  exchange.write("data: 0\n\n");
}

inline std::string post_text(std::string_view body, std::string_view fields = "",
                             std::string_view path = "/v1/chat/completions") {
  return fmt::format("POST {} HTTP/1.1\r\nHost: gateway\r\n{}Content-Length: {}\r\n\r\n{}", path,
                     fields, body.size(), body);
}

inline http::Response round_trip(uint16_t port, std::string_view text) {
  RawSocket socket(port);
  socket.send(text);
  return socket.read_response();
}

inline std::string worker_of(const http::Response& response) {
  EXPECT_EQ(response.status, 200) << response.body;
  return std::string(response.header("X-Relayout-Worker"));
}

// "503 no_worker", from an error in OpenAI's shape.
inline std::string error_of(const http::Response& response) {
  const Json body = Json::parse(response.body, nullptr, false);
  EXPECT_NE(dig_string(body, {"error", "message"}), "") << response.body;
  return fmt::format("{} {}", response.status, dig_string(body, {"error", "code"}));
}

class RunningGateway {
 public:
  explicit RunningGateway(const Options& options, kube::Client* cluster = nullptr)
      : gateway_(std::in_place, options, cluster),
        port_(gateway_->port()),
        admin_port_(gateway_->admin_port()),
        running_(std::async(std::launch::async, [this] { gateway_->run(); })) {}
  ~RunningGateway() {
    if (!gateway_) return;
    shut_down();
    shut_down();
    wait_for_exit();
  }

  uint16_t port() const { return port_; }
  uint16_t admin_port() const { return admin_port_; }
  void shut_down() { gateway_->shut_down(); }
  void wait_for_exit() {
    running_.get();
    gateway_.reset();
  }

  http::Response post(std::string_view body, std::string_view fields = "",
                      std::string_view path = "/v1/chat/completions") const {
    return round_trip(port_, post_text(body, fields, path));
  }
  http::Response admin(std::string_view path, std::string_view key = "admin-key") const {
    return round_trip(
        admin_port_, fmt::format("GET {} HTTP/1.1\r\nAuthorization: Bearer {}\r\n\r\n", path, key));
  }
  bool is_ready() const { return admin("/readyz").status == 200; }
  Json status() const { return parse_json(admin("/status").body, "/status"); }
  bool has_metric(const std::string& line) const {
    return admin("/metrics").body.find("\nrelayout_gateway_" + line + "\n") != std::string::npos;
  }
  int64_t in_flight() const {
    const Json now = status();
    int64_t total = 0;
    for (const Json& worker : now["workers"]) total += dig_int(worker, {"inFlight"});
    return total;
  }

 private:
  std::optional<Gateway> gateway_;
  uint16_t port_;
  uint16_t admin_port_;
  std::future<void> running_;
};

class GatewayRig : public testing::Test {
 protected:
  GatewayRig() {
    spdlog::set_level(spdlog::level::off);
    std::filesystem::create_directories(folder);
    options.admin_key_file = write("admin", "admin-key\n");
    options.bench_key_file = write("bench", "bench-key");
    // Whatever is not under test must not expire on a loaded machine.
    options.health_interval = 1h;
    options.limits.connect_timeout = options.limits.hold_timeout = options.health_timeout = 60s;
  }
  ~GatewayRig() override {
    gateway.reset();
    std::filesystem::remove_all(folder);
  }

  std::string write(const std::string& name, std::string_view content) const {
    write_file(folder / name, content);
    return folder / name;
  }

  void start(size_t worker_count = 1) {
    while (workers.size() < worker_count) workers.emplace_back();
    for (const FakeWorker& worker : workers) options.workers.push_back(worker.url());
    gateway.emplace(options);
    ASSERT_TRUE(eventually([&] { return gateway->is_ready(); }));
  }

  // Leaves the first worker's answer open after its first event, for its held() to go on with.
  void open_stream(RawSocket& client) {
    workers[0].hold_requests();
    client.send(post_text("{}"));
    workers[0].held(begin_with_an_event);
    EXPECT_THAT(client.read_until("data: 0\n\n\r\n"), HasSubstr("X-Accel-Buffering: no"));
  }

  const std::filesystem::path folder = testing::TempDir() + "relayout-" + random_key();
  Options options{.listen = {"127.0.0.1", 0}, .admin_listen = {{"127.0.0.1", 0}}, .threads = 2};
  std::deque<FakeWorker> workers;
  std::optional<RunningGateway> gateway;
};

}  // namespace relayout::gateway
