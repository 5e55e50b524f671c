#include <spdlog/sinks/ostream_sink.h>

#include <sstream>

#include "tests/gateway/rig.h"

namespace relayout::gateway {
namespace {

using Guard = GatewayRig;

TEST_F(Guard, AdministrativeRoutesAreRefusedInEverySpelling) {
  start();
  for (const char* path : {"/flush_cache",
                           "/flush_cache?timeout=1",
                           "/flush_cache/",
                           "//flush_cache",
                           "/./flush_cache",
                           "/v1/chat/../../flush_cache",
                           "/v1/x/%2e%2e/%2E%2E/sleep",
                           "/%66lush_c%61che",
                           "/%2573leep",
                           "/%u0073leep",
                           "/%U0073leep",
                           "/SLEEP",
                           "/%2fsleep",
                           "/\\sleep",
                           "/sleep;x",
                           "/sleep%0a",
                           "//host/sleep",
                           "http://host/sleep",
                           "/reset_prefix_cache",
                           "/update_weights_from_disk",
                           "/start_profile",
                           "/collective_rpc",
                           "/v1/load_lora_adapter",
                           "/slots/0?action=erase",
                           "/server_info",
                           "/props",
                           "/models/unload",
                           "/pause_generation",
                           "/metrics/",
                           "/set_internal_state"}) {
    EXPECT_EQ(error_of(gateway->post("", "", path)), "403 administrative_route") << path;
  }
  const auto metrics = round_trip(gateway->port(), "GET /metrics HTTP/1.1\r\n\r\n");
  EXPECT_EQ(error_of(metrics), "403 administrative_route");
  EXPECT_THAT(metrics.body, HasSubstr("admin port"));
  EXPECT_TRUE(workers[0].requests().empty());
  for (const char* path : {"/v1/models/org/sleepy-lora", "/props", "/v1/embeddings?cache=no",
                           "/tokenize", "/generate", "/v1/responses/resp_1", "/100%"}) {
    EXPECT_EQ(round_trip(gateway->port(), fmt::format("GET {} HTTP/1.1\r\n\r\n", path)).status, 200)
        << path;
  }
}

TEST_F(Guard, ApiKeysComeFromAFolderAndAreReloaded) {
  std::filesystem::create_directories(folder / "keys/..data");
  write("keys/team", "one\r\n\r\n two \n");
  write("keys/other", "three");
  options.api_key_file = folder / "keys";
  start();
  const auto status_with = [&](std::string_view key) {
    return gateway->post("{}", fmt::format("Authorization: Bearer {}\r\n", key)).status;
  };
  for (const char* key : {"one", "two", "three"}) EXPECT_EQ(status_with(key), 200) << key;
  for (const char* key : {"", "on", "onee", "admin-key"}) EXPECT_EQ(status_with(key), 401) << key;
  EXPECT_EQ(error_of(gateway->post("{}")), "401 invalid_api_key");
  EXPECT_EQ(gateway->post("{}", "x-api-key: one\r\n").status, 200);

  write("keys/team", "four");
  EXPECT_TRUE(eventually([&] { return status_with("four") == 200; }));
  EXPECT_EQ(status_with("one"), 401);
}

TEST_F(Guard, ACommentIsNoKey) {
  options.api_key_file = write("keys", "\xef\xbb\xbf# staging\r\n#old-key\n  #\nnew#key\n");
  start();
  for (const std::string key : {"# staging", "#old-key", "old-key", "#", "new", "new#key"}) {
    EXPECT_EQ(gateway->post("{}", "X-Api-Key: " + key + "\r\n").status,
              key == "new#key" ? 200 : 401);
  }
}

TEST_F(Guard, ABrowsersPreflightNeedsNoKey) {
  options.api_key_file = write("keys", "one\ntwo");
  start();
  const auto status_of = [&](std::string_view path, std::string_view rest) {
    return round_trip(gateway->port(), fmt::format("OPTIONS {} HTTP/1.1\r\n{}", path, rest)).status;
  };
  const std::string asks = "Access-Control-Request-Method: POST\r\n";
  EXPECT_EQ(status_of("/v1/chat/completions", asks + "\r\n"), 200);
  EXPECT_EQ(status_of("/v1/responses/resp_1", asks + "\r\n"), 200);
  EXPECT_EQ(status_of("/flush_cache", asks + "\r\n"), 403);
  EXPECT_EQ(status_of("/v1/chat/completions", "\r\n"), 401);
  EXPECT_EQ(status_of("/v1/chat/completions", asks + "Content-Length: 2\r\n\r\n{}"), 401);
}

TEST_F(Guard, LargeUploadsThatStallLeaveRoomForSmallRequests) {
  options.limits.max_body_bytes = 1000;
  options.limits.max_buffered_bytes = 8000;
  start();
  std::deque<RawSocket> uploads;
  for (int i = 0; i < 8; ++i) {
    uploads.emplace_back(gateway->port()).send(post_text(std::string(1000, 'x')).substr(0, 1060));
    const size_t each = 1060 - (post_text(std::string(1000, 'x')).size() - 1000);
    const std::string held = fmt::format("buffered_bytes {}", std::min(i + 1, 7) * each);
    ASSERT_TRUE(eventually([&] { return gateway->has_metric(held); }));
  }
  EXPECT_EQ(error_of(uploads.back().read_response()), "503 buffers_full");
  EXPECT_EQ(gateway->post(std::string(200, 'x')).status, 200);
}

TEST_F(Guard, ABodyThatTricklesIsSentAway) {
  options.limits.idle_timeout = 300ms;
  start();
  RawSocket client(gateway->port());
  client.send("POST / HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n");
  EXPECT_TRUE(eventually([&] {
    client.send("x");
    return gateway->has_metric(R"(errors_total{reason="request_timeout"} 1)");
  }));
  EXPECT_EQ(error_of(client.read_response()), "408 request_timeout");
}

TEST_F(Guard, AnEmptyKeyFileLetsOnlyBenchmarksIn) {
  options.api_key_file = write("keys", "\n");
  start();
  EXPECT_EQ(gateway->post("{}", "Authorization: Bearer \r\n").status, 401);
  EXPECT_EQ(gateway->post("{}", "X-Relayout-Bench-Key: wrong\r\n").status, 401);
  EXPECT_EQ(gateway->post("{}", "X-Relayout-Bench-Key: bench-key\r\n").status, 200);
  EXPECT_EQ(workers[0].requests().at(0).header("X-Relayout-Bench-Key"), "");
}

TEST_F(Guard, TheAdminPortNeedsAKeyExceptForProbesAndMetrics) {
  start();
  for (const char* path : {"/healthz", "/readyz", "/metrics"}) {
    EXPECT_EQ(gateway->admin(path, "").status, 200) << path;
  }
  EXPECT_EQ(gateway->admin("/status", "").status, 401);
  EXPECT_EQ(gateway->admin("/status", "bench-key").status, 200);
  EXPECT_EQ(gateway->admin("/v1/placements", "bench-key").status, 401);
  EXPECT_EQ(gateway->admin("/v1/placements").status, 200);
  EXPECT_EQ(gateway->admin("/v1/models").status, 404);
  const auto damaged = post_text("junk", "Authorization: Bearer admin-key\r\n", "/v1/placements");
  EXPECT_EQ(round_trip(gateway->admin_port(), damaged).status, 400);
}

TEST_F(Guard, LimitsAreAnsweredWithoutWaitingForTheRest) {
  options.limits.max_body_bytes = 1000;
  options.limits.max_header_bytes = 500;
  start();
  const std::pair<std::string, std::string> cases[] = {
      {"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1001\r\n\r\n",
       "413 body_too_large"},
      {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfff\r\nx", "413 body_too_large"},
      {post_text(std::string(8 << 20, 'x')), "413 body_too_large"},
      {"GET / HTTP/1.1\r\nLong: " + std::string(500, 'x'), "431 headers_too_large"},
      {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "400 bad_request"},
      {post_text("x", "Transfer-Encoding: chunked\r\n"), "400 bad_request"},
      {"CONNECT gateway:1 HTTP/1.1\r\n\r\n", "400 bad_request"},
      {"hello\n\n", "400 bad_request"},
      {post_text("x", "Expect: magic\r\n"), "417 bad_expectation"}};
  for (const auto& [text, error] : cases) {
    EXPECT_EQ(error_of(round_trip(gateway->port(), text)), error) << text.substr(0, 80);
  }
  EXPECT_TRUE(workers[0].requests().empty());
  EXPECT_EQ(gateway->post(std::string(1000, 'x')).status, 200);
}

TEST_F(Guard, BodiesShareABudgetUntilTheirAnswersBegin) {
  options.limits.max_buffered_bytes = 1000;
  start();
  workers[0].hold_requests();
  const std::string body(600, 'x');
  RawSocket announcer(gateway->port());
  announcer.send("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1000\r\n\r\n");
  EXPECT_EQ(announcer.read_response().status, 100);

  RawSocket first(gateway->port());
  first.send(post_text(body));
  workers[0].held([](auto&) {});
  EXPECT_EQ(error_of(gateway->post(body)), "503 buffers_full");
  announcer.send(body);
  EXPECT_EQ(error_of(announcer.read_response()), "503 buffers_full");

  workers[0].held(begin_with_an_event);
  first.read_until("\r\n\r\n");
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->reply({}); });
  EXPECT_EQ(gateway->post(body).status, 200);
}

TEST_F(Guard, SilentClientsAreSentAway) {
  options.limits.idle_timeout = 1s;
  start();
  RawSocket idle(gateway->port());
  RawSocket mid_head(gateway->port());
  mid_head.send("POST / HT");
  RawSocket mid_body(gateway->port());
  mid_body.send("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nx");
  EXPECT_EQ(error_of(mid_head.read_response()), "408 request_timeout");
  EXPECT_EQ(error_of(mid_body.read_response()), "408 request_timeout");
  EXPECT_EQ(idle.read_to_end(), "");
}

TEST_F(Guard, AClientThatStopsReadingLosesItsWorker) {
  options.limits.idle_timeout = 1s;
  start();
  workers[0].hold_requests();
  RawSocket client(gateway->port());
  client.send(post_text("{}"));
  workers[0].held([](auto& exchange) {
    begin_events(exchange);
    exchange.write(std::string(48 << 20, 'x'));
  });
  EXPECT_TRUE(eventually([&] { return gateway->in_flight() == 0; }));
  EXPECT_TRUE(gateway->has_metric(
      fmt::format(R"(worker_failures_total{{worker="{}"}} 0)", workers[0].name())));
}

TEST_F(Guard, LogsHoldNeitherPromptsNorKeys) {
  std::ostringstream log;
  auto& sinks = spdlog::default_logger()->sinks();
  const auto usual = std::exchange(sinks, {std::make_shared<spdlog::sinks::ostream_sink_mt>(log)});
  spdlog::set_level(spdlog::level::trace);
  options.access_log = true;
  options.api_key_file = write("keys", "SECRET");
  start();
  const std::string fields = "Authorization: Bearer SECRET\r\nX-Request-ID: r1\r\n";
  gateway->post(R"({"prompt":"SECRET"})", fields + "X-Session-ID: SECRET\r\n", "/a?key=SECRET");
  gateway->post("", fields, "/v1/responses/resp_SECRET/cancel");
  gateway->post("", "", "/v1/responses/resp_SECRET");
  gateway->post("SECRET", "Authorization: Bearer SECRET2\r\n");
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->write_raw("SECRET\n\n"); });
  gateway->post("SECRET", fields);
  gateway.reset();
  sinks = usual;
  EXPECT_THAT(log.str(), HasSubstr("request r1: POST /a status=200 worker=" + workers[0].name()));
  EXPECT_THAT(log.str(), HasSubstr("status=401"));
  EXPECT_THAT(log.str(), Not(HasSubstr("SECRET")));
}

TEST(GatewayOptions, MistakesNameTheFlag) {
  const Url worker = parse_url("http://127.0.0.1:1");
  const std::pair<Options, std::string> cases[] = {
      {{}, "--worker URL"},
      {{.workers = {worker, worker}}, "twice"},
      {{.workers = {parse_url("http://127.0.0.1:1/v1")}}, "without a path"},
      {{.workers = {worker}, .peers = {worker}}, "--admin-key-file"},
      {{.workers = {worker}, .limits = {.idle_timeout = 0s}}, "--idle-timeout"}};
  for (const auto& [options, words] : cases) {
    EXPECT_THAT([&] { check(options); }, testing::ThrowsMessage<BadInput>(HasSubstr(words)));
  }
}

}  // namespace
}  // namespace relayout::gateway
