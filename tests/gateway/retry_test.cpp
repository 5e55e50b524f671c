#include <sys/resource.h>

#include "tests/gateway/rig.h"

namespace relayout::gateway {
namespace {

using Handler = http::Server::Handler;

Handler stream_of(const std::vector<std::string>& chunks, bool ends = true) {
  return [=](const ExchangePtr& exchange) {
    begin_events(*exchange);
    for (const std::string& chunk : chunks) exchange->write(chunk);
    ends ? exchange->end() : exchange->close();
  };
}

Handler reply_of(int status, const std::string& body = "its own words") {
  return [=](const ExchangePtr& exchange) { exchange->reply({.status = status, .body = body}); };
}

constexpr char kAborted[] = R"({"choices":[{"text":"","finish_reason":"abort"}]})";

struct Sickness {
  std::string name;
  Handler handler;
  std::string reason;
};

std::vector<Sickness> sicknesses() {
  return {
      {"Status500", reply_of(500), "server_error"},
      {"Reset", [](const ExchangePtr& exchange) { exchange->close(); }, "reset"},
      {"DiesAfterItsHead", stream_of({}, false), "reset"},
      {"DiesInItsFirstEvent", stream_of({"data: {\"choi"}, false), "reset"},
      {"NoEvent", stream_of({}), "no_event"},
      {"OnlyDone", stream_of({"data: [DONE]\n\n"}), "no_event"},
      {"ErrorEvent", stream_of({"data: {\"error\":", "{\"code\":500}}\n\n"}), "error_event"},
      {"TypedErrorEvent", stream_of({"event: error\ndata: {}\n\n"}), "error_event"},
      {"AbortedStream", stream_of({fmt::format("data: {}\n\n", kAborted)}), "error_event"},
      {"FailsAfterAPreamble",
       stream_of(
           {"data: {\"type\":\"response.created\"}\n\ndata: {\"type\":\"response.failed\"}\n\n"}),
       "error_event"},
      {"AbortedBody", reply_of(200, kAborted), "error_event"}};
}

class Retry : public GatewayRig {
 protected:
  void answer_all_with(const Handler& handler) {
    for (FakeWorker& worker : workers) worker.answer_with(handler);
  }
  size_t attempts() {
    size_t total = 0;
    for (FakeWorker& worker : workers) total += worker.requests().size();
    return total;
  }
  std::string ejected() const { return gateway->admin("/ejected", "").body; }
};

class SickWorker : public Retry, public testing::WithParamInterface<Sickness> {};

TEST_P(SickWorker, FailsNoRequestAndIsEjected) {
  start(4);
  answer_all_with(stream_of({"data: 1\n\n"}));
  workers[0].answer_with(GetParam().handler);
  for (int i = 0; i < 200; ++i) {
    const auto response = gateway->post("{}");
    ASSERT_NE(worker_of(response), workers[0].name());
    ASSERT_EQ(response.body, "data: 1\n\n");
  }
  EXPECT_LE(workers[0].requests().size(), 10);
  EXPECT_EQ(ejected(), dump({{workers[0].name(), GetParam().reason}}));
  EXPECT_TRUE(gateway->has_metric(fmt::format(R"(worker_ejected{{worker="{}",reason="{}"}} 1)",
                                              workers[0].name(), GetParam().reason)));
}

TEST_P(SickWorker, IsNotHiddenFromABenchmark) {
  start(2);
  workers[0].answer_with(GetParam().handler);
  ASSERT_TRUE(eventually([&] { return gateway->post("{}").status == 200 && ejected() != "{}"; }));
  for (const char* mark : {"X-Relayout-Bench-Key: bench-key\r\n", "X-Relayout-Retries: 0\r\n"}) {
    const size_t asked = workers[0].requests().size();
    size_t failed = 0;
    for (int i = 0; i < 20; ++i) failed += gateway->post("{}", mark).body != "ok";
    EXPECT_GT(failed, 0) << mark;
    EXPECT_EQ(failed, workers[0].requests().size() - asked) << mark;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SickWorker, testing::ValuesIn(sicknesses()),
                         [](const auto& each) { return each.param.name; });

TEST_F(Retry, ARequestsOwnFaultIsPassedOnAtOnce) {
  start(2);
  for (const Handler& refusal :
       {reply_of(400), reply_of(429), stream_of({"data: {\"error\":{\"code\":400}}\n\n"}),
        stream_of({"event: error\ndata: {\"error\":{\"type\":\"invalid_request_error\"}}\n\n"}),
        stream_of({R"(data: {"error":null,"choices":[{"text":"abort"}]})", "\n\n"})}) {
    answer_all_with(refusal);
    const size_t before = attempts();
    EXPECT_NE(gateway->post("{}").header("X-Relayout-Worker"), "");
    EXPECT_EQ(attempts(), before + 1);
  }
}

TEST_F(Retry, RequestsThatFailEverywhereEjectNobodyAndAddAFifthAtMost) {
  start(4);
  answer_all_with(reply_of(500));
  for (int i = 0; i < 300; ++i) {
    const auto response = gateway->post("{}");
    ASSERT_EQ(response.status, 500);
    ASSERT_EQ(response.body, "its own words");
  }
  EXPECT_THAT(attempts(), testing::AllOf(testing::Ge(300 + 90), testing::Le(300 + 32 + 60)));
  EXPECT_EQ(ejected(), "{}");
}

TEST_F(Retry, ABenchmarkSeesAResetOfAReusedConnection) {
  options.threads = 1;
  start();
  workers[0].answer_with([count = 0](const ExchangePtr& exchange) mutable {
    ++count % 5 == 0 ? exchange->close() : exchange->reply({});
  });
  int failed = 0;
  for (int i = 0; i < 100; ++i)
    failed += gateway->post("{}", "X-Relayout-Retries: 0\r\n").status != 200;
  EXPECT_EQ(failed, 20);
}

TEST_F(Retry, APreambleDoesNotWaitForALongPrefill) {
  start();
  workers[0].hold_requests();
  RawSocket client(gateway->port());
  client.send(post_text("{}", "", "/v1/responses"));
  workers[0].held(begin_events);
  workers[0].held(
      [](auto& exchange) { exchange.write("data: {\"type\":\"response.created\"}\n\n"); });
  client.read_until("response.created");
  workers[0].held([](auto& exchange) { exchange.close(); });
  EXPECT_THAT(client.read_until("\r\n0\r\n\r\n"), HasSubstr("response.failed"));
}

TEST_F(Retry, CommentsReachTheClientAndAnotherWorkerCanStillAnswerBehindThem) {
  start(2);
  workers[0].hold_requests();
  workers[1].answer_with(stream_of({"data: 1\n\n"}));
  RawSocket client(gateway->port());
  client.send(post_text("{}"));
  workers[0].held(begin_events);
  for (int i = 0; i < 2; ++i) {
    workers[0].held([](auto& exchange) { exchange.write(": ping\n\n"); });
    client.read_until(": ping\n\n\r\n");
  }
  workers[0].held([](auto& exchange) { exchange.close(); });
  EXPECT_EQ(client.read_until("0\r\n\r\n"), "9\r\ndata: 1\n\n\r\n0\r\n\r\n");
}

TEST_F(Retry, BehindCommentsALastFailureIsAnErrorEvent) {
  start(2);
  workers[0].hold_requests();
  workers[1].answer_with(reply_of(500));
  RawSocket client(gateway->port());
  client.send(post_text("{}"));
  workers[0].held(begin_events);
  workers[0].held([](auto& exchange) { exchange.write(": ping\n\n"); });
  client.read_until(": ping\n\n\r\n");
  workers[0].held([](auto& exchange) { exchange.close(); });
  EXPECT_THAT(client.read_until("\r\n0\r\n\r\n"), HasSubstr("data: {\"error\":{"));
}

TEST_F(Retry, AFollowUpGoesWhereItsRequestWasServed) {
  start(2);
  workers[0].answer_with(reply_of(500));
  const std::string opening = R"({"messages":[{"role":"user","content":"hi"})";
  ASSERT_EQ(worker_of(gateway->post(opening + "]}")), workers[1].name());
  workers[0].answer_with(reply_of(200));
  const std::string more =
      R"(,{"role":"assistant","content":"yes"},{"role":"user","content":"so"}]})";
  EXPECT_EQ(worker_of(gateway->post(opening + more)), workers[1].name());
}

TEST_F(Retry, AGatewayWithoutSocketsBlamesNoWorker) {
  options.limits.hold_timeout = 100ms;
  start(2);
  RawSocket kept(gateway->port());
  kept.send("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  ASSERT_EQ(kept.read_response().status, 100);

  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{3, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  kept.send("{}");
  const auto refusal = kept.read_response();
  setrlimit(RLIMIT_NOFILE, &usual);

  EXPECT_EQ(error_of(refusal), "503 out_of_sockets");
  for (const FakeWorker& worker : workers) {
    EXPECT_TRUE(gateway->has_metric(
        fmt::format(R"(worker_failures_total{{worker="{}"}} 0)", worker.name())));
  }
  EXPECT_EQ(gateway->post("{}").status, 200);
}

}  // namespace
}  // namespace relayout::gateway
