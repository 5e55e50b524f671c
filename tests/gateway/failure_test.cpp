#include "tests/gateway/rig.h"

namespace relayout::gateway {
namespace {

using WorkerFailure = GatewayRig;

void hang_up(const ExchangePtr& exchange) { exchange->close(); }

TEST_F(WorkerFailure, ADeadWorkerMovesOnlyItsOwnConversations) {
  start(3);
  const auto ask = [&](int user) {
    return worker_of(gateway->post("{}", fmt::format("X-Session-ID: {}\r\n", user)));
  };
  std::vector<std::string> before;
  for (int user = 0; user < 12; ++user) before.push_back(ask(user));
  workers[0].stop();
  for (int user = 0; user < 12; ++user) {
    const std::string after = ask(user);
    EXPECT_EQ(after == before[user], before[user] != workers[0].name()) << user;
    EXPECT_EQ(ask(user), after);
  }
  EXPECT_EQ(gateway->in_flight(), 0);
}

TEST_F(WorkerFailure, BeforeAnyAnswerTheRequestGoesToAnother) {
  start(2);
  for (const char* script : {"", "HTTP/1.1 200 OK\r\nCut-Sho", "not HTTP\r\n\r\n"}) {
    workers[0].answer_with([=](const ExchangePtr& exchange) { exchange->write_raw(script); });
    const size_t asked = workers[0].requests().size();
    while (workers[0].requests().size() == asked) {
      ASSERT_EQ(worker_of(gateway->post("the body")), workers[1].name());
    }
    EXPECT_EQ(workers[1].requests().back().body, "the body");
  }
}

TEST_F(WorkerFailure, ARequestThatBreaksWorkersReachesOnlyTwo) {
  start(4);
  for (FakeWorker& worker : workers) worker.answer_with(hang_up);
  EXPECT_EQ(error_of(gateway->post("{}")), "502 worker_failed");
  EXPECT_EQ(std::ranges::count_if(workers, [](auto& w) { return !w.requests().empty(); }), 2);
}

TEST_F(WorkerFailure, ARequestThatCrashesWorkersOnPooledConnectionsReachesOnlyTwo) {
  options.threads = 1;
  start(4);
  for (size_t i = 0; i < workers.size(); ++i) gateway->post("fills a pool");
  for (FakeWorker& worker : workers) worker.crash_on_requests();
  EXPECT_EQ(error_of(gateway->post("poison")), "502 worker_failed");
  EXPECT_EQ(std::ranges::count_if(workers, [](auto& w) { return w.requests().size() > 1; }), 2);
}

TEST_F(WorkerFailure, OnlySeveralMissedChecksInARowUnrouteAWorker) {
  options.health_interval = 20ms;
  start();
  const auto is_routed = [&] { return !gateway->status()["workers"].empty(); };
  workers[0].miss_checks(2);
  for (const int end = workers[0].checks() + 4; workers[0].checks() < end;)
    ASSERT_TRUE(is_routed());
  workers[0].set_healthy(false);
  EXPECT_TRUE(eventually([&] { return !is_routed(); }));
}

TEST_F(WorkerFailure, APooledConnectionThatClosesIsReplaced) {
  start();
  workers[0].answer_with([count = 0](const ExchangePtr& exchange) mutable {
    ++count == 2 ? exchange->close() : exchange->reply({});
  });
  RawSocket client(gateway->port());
  client.send(post_text("1") + post_text("2"));
  EXPECT_EQ(client.read_response().status, 200);
  EXPECT_EQ(client.read_response().status, 200);
}

TEST_F(WorkerFailure, AStreamThatBreaksEndsWithAnErrorEventAndNoRetry) {
  start(2);
  for (FakeWorker& worker : workers) {
    worker.answer_with([](const ExchangePtr& exchange) {
      begin_events(*exchange);
      exchange->write("data: 1\n\n");
      exchange->write_raw("ff\r\ndata: cu");
    });
  }
  const std::string body = gateway->post("{}").body;
  EXPECT_THAT(body, testing::StartsWith("data: 1\n\ndata: {\"error\":{"));
  EXPECT_THAT(body, testing::EndsWith("}}\n\n"));
  EXPECT_EQ(workers[0].requests().size() + workers[1].requests().size(), 1);
}

TEST_F(WorkerFailure, AnEventThatTheClientHasPartOfIsNeverEnded) {
  start();
  // One is split into chunks, and the other is too large to withhold.
  for (const char* script : {"8\r\ndata: cu\r\n", "fffff\r\ndata: cu"}) {
    workers[0].answer_with([script](const ExchangePtr& exchange) {
      begin_with_an_event(*exchange);
      exchange->write_raw(script);
    });
    RawSocket client(gateway->port());
    client.send(post_text("{}"));
    client.read_until("data: 0\n\n\r\n");
    EXPECT_EQ(client.read_to_end(), "8\r\ndata: cu\r\n") << script;
  }
}

TEST_F(WorkerFailure, TheErrorEventHasATypeForAnthropicsClients) {
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    begin_events(*exchange);
    exchange->write("event: ping\r\ndata: {}\r\n\r\n");
  });
  EXPECT_THAT(gateway->post("{}", "", "/v1/messages?beta=true").body,
              HasSubstr("\r\n\r\nevent: error\ndata: {\"error\":{"));
}

TEST_F(WorkerFailure, ABrokenStreamOfResponsesEndsAsFailed) {
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    begin_events(*exchange);
    exchange->write("event: response.created\ndata: {\"response\":{\"id\":\"resp_1\"}}\n\n");
  });
  const std::string body = gateway->post("{}", "", "/v1/responses").body;
  const std::string mark = "\n\nevent: response.failed\ndata: ";
  ASSERT_THAT(body, HasSubstr(mark));
  const Json event = Json::parse(body.substr(body.find(mark) + mark.size()));
  EXPECT_EQ(event["type"], "response.failed");
  EXPECT_EQ(event["sequence_number"], 1);
  EXPECT_EQ(event["response"]["id"], "resp_1");
  EXPECT_EQ(event["response"]["status"], "failed");
}

TEST_F(WorkerFailure, TheOnlyWorkerIsTriedThoughItFailsItsChecks) {
  options.health_interval = 5ms;
  start();
  workers[0].set_healthy(false);
  ASSERT_TRUE(eventually([&] { return gateway->status()["workers"].empty(); }));
  EXPECT_EQ(gateway->post("{}").status, 200);
}

TEST_F(WorkerFailure, WhatWaitsOnAHungWorkerIsMovedOrEnded) {
  options.probe_after = 30ms;
  options.health_timeout = 1s;
  start(2);
  const std::string session = "X-Session-ID: a\r\n";
  ASSERT_EQ(worker_of(gateway->post("{}", session)), workers[0].name());
  workers[0].hold_requests();
  RawSocket streaming(gateway->port());
  streaming.send(post_text("{}", session));
  workers[0].held(begin_with_an_event);

  workers[0].hang();
  EXPECT_EQ(worker_of(gateway->post("{}", session)), workers[1].name());
  EXPECT_THAT(streaming.read_response().body, HasSubstr("worker_failed"));
  EXPECT_EQ(gateway->admin("/ejected", "").body, dump({{workers[0].name(), "unresponsive"}}));
}

TEST_F(WorkerFailure, ASilentStreamOutlastsAWorkerThatOnlyFailsItsChecks) {
  options.probe_after = 6ms;
  start();
  RawSocket client(gateway->port());
  open_stream(client);
  workers[0].set_healthy(false);
  ASSERT_TRUE(
      eventually([&, enough = workers[0].checks() + 5] { return workers[0].checks() > enough; }));
  workers[0].held([](auto& exchange) { exchange.end(); });
  EXPECT_EQ(client.read_until("0\r\n\r\n"), "0\r\n\r\n");
}

TEST_F(WorkerFailure, AnyOtherAnswerThatBreaksIsCutShort) {
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    exchange->begin(200, {{"Content-Type", "application/json"}});
    exchange->write("{");
  });
  EXPECT_THAT([&] { gateway->post("{}"); }, testing::ThrowsMessage<Error>(HasSubstr("cut off")));
}

TEST_F(WorkerFailure, SilenceBeforeTheAnswerIs504) {
  options.limits.first_byte_timeout = 50ms;
  start();
  workers[0].hold_requests();
  EXPECT_EQ(error_of(gateway->post("{}")), "504 worker_timeout");
  EXPECT_EQ(gateway->in_flight(), 0);
}

TEST_F(WorkerFailure, OnlySilenceEndsAStream) {
  options.limits.idle_timeout = 1500ms;
  start();
  RawSocket client(gateway->port());
  open_stream(client);
  for (const auto end = http::Clock::now() + 2s; http::Clock::now() < end;) {
    workers[0].held([](auto& exchange) { exchange.write("data: 1\n\n"); });
    ASSERT_THAT(client.read_until("\n\n"), Not(HasSubstr("error")));
  }
  EXPECT_THAT(client.read_until("0\r\n\r\n"), HasSubstr("worker_timeout"));
}

TEST_F(WorkerFailure, RequestsWaitForAWorkerToBecomeHealthy) {
  options.health_interval = 5ms;
  workers.emplace_back().set_healthy(false);
  start();
  RawSocket client(gateway->port());
  client.send(post_text("{}"));
  ASSERT_TRUE(eventually([&] { return gateway->status()["outsideRequests"] == 1; }));
  EXPECT_TRUE(workers[0].requests().empty());
  workers[0].set_healthy(true);
  EXPECT_EQ(client.read_response().status, 200);
}

TEST_F(WorkerFailure, WithNoWorkerTheAnswerIs503WithRetryAfter) {
  options.limits.hold_timeout = 100ms;
  start();
  workers[0].stop();
  const auto response = gateway->post("{}");
  EXPECT_EQ(error_of(response), "503 no_worker");
  EXPECT_NE(response.header("Retry-After"), "");
}

}  // namespace
}  // namespace relayout::gateway
