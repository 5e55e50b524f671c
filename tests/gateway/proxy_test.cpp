#include "tests/gateway/rig.h"

namespace relayout::gateway {
namespace {

using Proxy = GatewayRig;

TEST_F(Proxy, ForwardsBytesAndEndToEndHeaders) {
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    exchange->reply({418, {{"X-Engine", "1"}, {"Keep-Alive", "timeout=5"}}, "{ \"tea\" :1}"});
  });
  const std::string body = "{ \"odd\" :[1.0, \"\\u00e9\"], \xff not JSON";
  const auto response = gateway->post(
      body, "Authorization: Bearer k\r\nConnection: X-Hop\r\nX-Hop: 1\r\nTE: trailers\r\n",
      "/any/path?a=%20b");
  EXPECT_EQ(response.status, 418);
  EXPECT_EQ(response.body, "{ \"tea\" :1}");
  EXPECT_EQ(response.header("X-Engine"), "1");
  EXPECT_EQ(response.header("Keep-Alive"), "");
  EXPECT_EQ(response.header("X-Relayout-Worker"), workers[0].name());

  const http::Request seen = workers[0].requests().at(0);
  EXPECT_EQ(seen.target, "/any/path?a=%20b");
  EXPECT_EQ(seen.body, body);
  EXPECT_EQ(seen.header("Authorization"), "Bearer k");
  EXPECT_EQ(seen.header("Host"), workers[0].name());
  for (const char* hop : {"Connection", "X-Hop", "TE"}) EXPECT_EQ(seen.header(hop), "") << hop;
}

TEST_F(Proxy, GivesEachRequestAnIdOrKeepsTheClients) {
  start();
  const std::string first(gateway->post("{}").header("X-Request-ID"));
  EXPECT_NE(first, gateway->post("{}").header("X-Request-ID"));
  EXPECT_EQ(gateway->post("{}", "x-request-id: mine\r\n").header("X-Request-ID"), "mine");
  EXPECT_EQ(workers[0].requests().at(0).header("X-Request-ID"), first);
  EXPECT_EQ(workers[0].requests().at(2).header("X-Request-ID"), "mine");
}

TEST_F(Proxy, KeepsBothConnectionsAliveAndTakesPipelines) {
  start();
  workers[0].answer_with(
      [](const ExchangePtr& exchange) { exchange->reply({.body = exchange->request().body}); });
  const size_t connections = workers[0].connections();
  RawSocket client(gateway->port());
  std::string pipeline = "HEAD / HTTP/1.1\r\n\r\n";
  for (int i = 0; i < 20; ++i) pipeline += post_text(std::to_string(i));
  client.send(pipeline);
  EXPECT_EQ(client.read_response(true).status, 200);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(client.read_response().body, std::to_string(i));
  EXPECT_LT(workers[0].connections() - connections, 5);
}

TEST_F(Proxy, TakesChunkedUploadsAfterContinue) {
  start();
  RawSocket client(gateway->port());
  client.send("POST /x HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(client.read_response().status, 100);
  client.send("3;x=y\r\nabc\r\n2\r\nde\r\n0\r\nTrailer: 1\r\n\r\n");
  EXPECT_EQ(client.read_response().status, 200);
  const http::Request seen = workers[0].requests().at(0);
  EXPECT_EQ(seen.body, "abcde");
  EXPECT_EQ(seen.header("Expect"), "");
  EXPECT_EQ(seen.header("Transfer-Encoding"), "");
}

TEST_F(Proxy, CarriesLargeBodiesBothWays) {
  start();
  workers[0].answer_with(
      [](const ExchangePtr& exchange) { exchange->reply({.body = exchange->request().body}); });
  std::string body = R"({"prompt":")";
  for (int i = 0; body.size() < (12 << 20); ++i) body += std::string(1000, 'x') + std::to_string(i);
  body += "\"}";
  EXPECT_TRUE(gateway->post(body).body == body);
  EXPECT_TRUE(gateway->has_metric("buffered_bytes 0"));
}

TEST_F(Proxy, SpeaksIpv6AndIpv4OnOnePort) {
  try {
    workers.emplace_back("::1");
  } catch (const Error&) {
    GTEST_SKIP() << "this machine has no IPv6 loopback";
  }
  options.listen = {"", 0};
  start();
  for (const char* host : {"::1", "127.0.0.1"}) {
    RawSocket client(gateway->port(), host);
    client.send(post_text("{}"));
    EXPECT_THAT(worker_of(client.read_response()), testing::StartsWith("[::1]:"));
  }
}

TEST_F(Proxy, PassesOnEachPieceAsItArrives) {
  start();
  RawSocket client(gateway->port());
  open_stream(client);
  for (const char* piece : {"data: \xe4\xbd", "\xa0\n\n", ": comment\r\n"}) {
    workers[0].held([&](auto& exchange) { exchange.write(piece); });
    client.read_until(piece);
  }
  EXPECT_EQ(gateway->in_flight(), 1);
  workers[0].held([](auto& exchange) { exchange.end(); });
  EXPECT_EQ(client.read_until("0\r\n\r\n"), "\r\n0\r\n\r\n");
  EXPECT_EQ(gateway->in_flight(), 0);
}

TEST_F(Proxy, AChunkOfEventsThatArrivesInPartsIsPassedOnWhole) {
  start();
  RawSocket client(gateway->port());
  open_stream(client);
  // Each whole event shows that the gateway has read the start of the next.
  const std::pair<const char*, const char*> steps[] = {
      {"9\r\ndata: 1\n\n\r\n9\r\nda", "9\r\ndata: 1\n\n\r\n"},
      {"ta: 2\n\n\r\n9\r\ndata: 3\n", "9\r\ndata: 2\n\n\r\n"},
      {"\n\r\n", "9\r\ndata: 3\n\n\r\n"}};
  for (const auto& step : steps) {
    workers[0].held([&](auto& exchange) { exchange.write_raw(step.first); });
    EXPECT_EQ(client.read_until("\n\n\r\n"), step.second);
  }
}

TEST_F(Proxy, ARedirectToTheWorkerLeadsBackToTheGateway) {
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    exchange->reply({307, {{"location", exchange->request().body}}});
  });
  const auto redirected = [&](const std::string& location) {
    return std::string(gateway->post(location).header("Location"));
  };
  const std::string worker = "http://" + workers[0].name();
  EXPECT_EQ(redirected(worker + "/v1/models?a=1"), "/v1/models?a=1");
  for (const std::string& other : {worker + "0/a", worker + "//host/a", std::string("/a")}) {
    EXPECT_EQ(redirected(other), other);
  }
}

TEST_F(Proxy, TranslatesBetweenChunksAndClosing) {
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    exchange->write_raw("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nuntil close");
  });
  const auto chunked = gateway->post("{}");
  EXPECT_EQ(chunked.body, "until close");
  EXPECT_EQ(chunked.header("Transfer-Encoding"), "chunked");

  workers[0].answer_with([](const ExchangePtr& exchange) {
    begin_events(*exchange);
    exchange->write("in chunks");
    exchange->end();
  });
  const auto plain = round_trip(gateway->port(), "GET http://gateway/x HTTP/1.0\r\n\r\n");
  EXPECT_EQ(plain.body, "in chunks");
  EXPECT_EQ(plain.header("Transfer-Encoding"), "");
}

TEST_F(Proxy, AClientThatLeavesCancelsASilentWorker) {
  start();
  workers[0].hold_requests();
  RawSocket client(gateway->port());
  client.send(post_text("{}"));
  const auto client_left = [](auto& exchange) { return exchange.client_left(); };
  EXPECT_FALSE(workers[0].held(client_left));
  client.close();
  EXPECT_TRUE(eventually([&] { return workers[0].held(client_left); }));
  EXPECT_TRUE(eventually([&] { return gateway->in_flight() == 0; }));
  EXPECT_TRUE(gateway->has_metric(
      fmt::format(R"(requests_total{{worker="{}",code="499"}} 1)", workers[0].name())));
  EXPECT_TRUE(eventually([&] { return gateway->has_metric("buffered_bytes 0"); }));
}

TEST_F(Proxy, ASlowClientHoldsBackOnlyItsOwnWorker) {
  constexpr size_t kSize = 96 << 20;  // far more than the kernel buffers
  options.threads = 1;
  start();
  workers[0].hold_requests();
  RawSocket slow(gateway->port());
  slow.send(post_text("{}"));
  workers[0].held([&](auto& exchange) {
    exchange.write_raw(fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", kSize));
    exchange.write_raw(std::string(kSize, 'x'));
  });
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->reply({}); });
  // Each of these gives the gateway several turns to read the stream, were it willing to.
  RawSocket other(gateway->port());
  for (int i = 0; i < 400; ++i) {
    other.send("GET / HTTP/1.1\r\n\r\n");
    ASSERT_EQ(other.read_response().status, 200);
  }
  EXPECT_GT(workers[0].held([](auto& exchange) { return exchange.unsent_bytes(); }), kSize / 2);
  EXPECT_EQ(slow.read_response().body.size(), kSize);
}

TEST_F(Proxy, CountsByWorker) {
  start();
  for (int i = 0; i < 3; ++i) gateway->post("{}", "X-Session-ID: a\r\n");
  for (const char* line :
       {R"(requests_total{{worker="{}",code="200"}} 3)", R"(requests_in_flight{{worker="{}"}} 0)",
        R"(first_byte_seconds_count{{worker="{}"}} 3)",
        R"(affinity_total{{worker="{}",match="session"}} 2)",
        R"(affinity_total{{worker="{}",match="none"}} 1)"}) {
    EXPECT_TRUE(gateway->has_metric(fmt::format(fmt::runtime(line), workers[0].name()))) << line;
  }
}

TEST_F(Proxy, ShuttingDownFinishesRunningStreams) {
  start();
  RawSocket client(gateway->port());
  open_stream(client);
  gateway->shut_down();
  EXPECT_TRUE(eventually([&] { return !gateway->is_ready(); }));
  EXPECT_FALSE(RawSocket(gateway->port()).connected());

  // The request behind it is served too, and learns that it is the last.
  client.send(post_text("{}"));
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->reply({}); });
  workers[0].held([](auto& exchange) {
    exchange.write("data: [DONE]\n\n");
    exchange.end();
  });
  EXPECT_THAT(client.read_until("\r\n0\r\n\r\n"), HasSubstr("data: [DONE]\n\n"));
  EXPECT_EQ(client.read_response().header("Connection"), "close");
  gateway->wait_for_exit();
}

TEST_F(Proxy, AStreamThatOutlastsTheDrainEndsWithAnError) {
  options.drain_timeout = 10ms;
  start();
  RawSocket client(gateway->port());
  open_stream(client);
  gateway->shut_down();
  gateway->wait_for_exit();
  EXPECT_THAT(client.read_to_end(), HasSubstr("shutting_down"));
}

}  // namespace
}  // namespace relayout::gateway
