#include <gmock/gmock.h>

#include <fstream>

#include "http/client.h"
#include "http/server.h"
#include "tests/http/raw_socket.h"

namespace relayout::http {
namespace {

using namespace std::chrono_literals;

class ClientServer : public testing::Test {
 protected:
  struct Fetched {
    std::optional<Failure> failure;
    Response response;
  };

  Fetched fetch(Client& from, const Request& request, const Timeouts& timeouts = {}) {
    Fetched fetched;
    from.fetch(request, timeouts, [&](const std::optional<Failure>& failure, Response response) {
      fetched = {failure, std::move(response)};
      loop.stop();
    });
    loop.run();
    return fetched;
  }

  Failure::Kind failure_of(std::string script) {
    handler = [script](const auto& exchange) { exchange->write_raw(script); };
    return fetch(client, {}).failure.value().kind;
  }

  Url url(const std::string& host) const { return {false, {host, server.port()}}; }

  Loop loop;
  Server::Handler handler = [](const auto& exchange) {
    exchange->reply({.body = exchange->request().target + exchange->request().body});
  };
  Server server{loop,
                {"127.0.0.1", 0},
                [this](auto exchange) { handler(std::move(exchange)); },
                {.max_body_bytes = 16 << 20}};
  Client client{loop, url("127.0.0.1")};
};

TEST_F(ClientServer, LargeBodiesShareOneConnection) {
  const std::string body(12 << 20, 'x');
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(fetch(client, {"POST", "/echo", {}, body}).response.body == "/echo" + body);
  }
  EXPECT_EQ(server.connections_accepted(), 1);
}

TEST_F(ClientServer, AnExpiredConnectionIsNotUsed) {
  Client forgetful(loop, url("localhost"), {.keep_alive = 1ns});
  for (int i = 0; i < 2; ++i) EXPECT_EQ(fetch(forgetful, {}).response.status, 200);
  EXPECT_EQ(server.connections_accepted(), 2);
}

TEST_F(ClientServer, ARequestThatCrossesTheClosingOfAnIdleConnectionIsSentAgainOnce) {
  const auto attempts = [&](Clock::duration shortest_idle_timeout, int closings) {
    Client from(loop, url("127.0.0.1"), {.shortest_idle_timeout = shortest_idle_timeout});
    handler = [](const auto& exchange) { exchange->reply({}); };
    fetch(from, {});
    int count = 0;
    handler = [&](const auto& exchange) {
      ++count > closings ? exchange->reply({}) : exchange->close();
    };
    const bool failed = fetch(from, {"POST", "/", {}, "body"}).failure.has_value();
    return std::pair(count, failed);
  };
  EXPECT_EQ(attempts(0s, 1), std::pair(2, false));
  EXPECT_EQ(attempts(0s, 2), std::pair(2, true));
  EXPECT_EQ(attempts(1h, 1), std::pair(1, true)) << "a busy connection that closes is a fault";
}

TEST_F(ClientServer, AConnectionThatWasAskedToCloseIsNotUsedAgain) {
  handler = [](const auto& exchange) {
    exchange->on_leave([exchange] {});
    exchange->write_raw("HTTP/1.1 204 No Content\r\n\r\n");
  };
  for (int i = 0; i < 2; ++i) {
    EXPECT_FALSE(fetch(client, {.headers = {{"Connection", "close"}}}, {.total = 60s}).failure);
  }
  EXPECT_EQ(server.connections_accepted(), 2);
}

TEST_F(ClientServer, AStreamArrivesPieceByPieceAndCancellingReachesTheServer) {
  std::shared_ptr<Exchange> open;
  handler = [&](const auto& exchange) {
    open = exchange;
    exchange->on_leave([this, exchange] { loop.stop(); });
    exchange->begin(200, {});
    exchange->write("one");
  };
  std::string seen;
  Call call;
  call = client.send({}, {},
                     {.on_body =
                          [&](std::string_view bytes) {
                            seen += bytes;
                            seen == "one" ? open->write("two") : call.cancel();
                          },
                      .on_done = [](const auto&) { ADD_FAILURE() << "called after cancel()"; }});
  loop.run();
  EXPECT_EQ(seen, "onetwo");
  EXPECT_TRUE(open->client_left());
  EXPECT_EQ(open.use_count(), 1);
}

TEST_F(ClientServer, TheKernelIsDueToProbeASilentServer) {
  std::string sockets;
  handler = [&](const auto& exchange) {
    // The answer acknowledges the request, so that no other timer runs.
    exchange->on_leave([exchange] {});
    exchange->begin(200, {});
  };
  client.send({}, {}, {.on_head = [&](int, const Headers&) {
                std::getline(std::ifstream("/proc/net/tcp"), sockets, '\0');
                loop.stop();
              }});
  loop.run();
  // The remote port, the state "established", the queues, and the timer "keepalive".
  EXPECT_THAT(sockets,
              testing::ContainsRegex(fmt::format(":{:04X} 01 [0-9A-F:]+ 02:", server.port())));
}

TEST_F(ClientServer, FailuresHaveKinds) {
  EXPECT_EQ(failure_of(""), Failure::Kind::kConnection);
  EXPECT_EQ(failure_of("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhi"),
            Failure::Kind::kConnection);
  EXPECT_EQ(failure_of("SSH-2.0\r\n\r\n"), Failure::Kind::kProtocol);
  handler = [](const auto& exchange) { exchange->on_leave([exchange] {}); };
  EXPECT_EQ(fetch(client, {}, {.idle = 20ms}).failure.value().kind, Failure::Kind::kTimeout);
  EXPECT_EQ(fetch(client, {}, {.total = 20ms}).failure.value().kind, Failure::Kind::kTimeout);
}

TEST_F(ClientServer, ABodyMayEndWithTheConnection) {
  handler = [](const auto& exchange) {
    exchange->write_raw("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nall");
  };
  const Fetched fetched = fetch(client, {});
  EXPECT_FALSE(fetched.failure);
  EXPECT_EQ(fetched.response.body, "all");
}

TEST_F(ClientServer, AnExceptionBecomesAnError) {
  handler = [](const auto&) { throw BadInput("no such model"); };
  const Response response = fetch(client, {}).response;
  EXPECT_EQ(response.status, 400);
  EXPECT_THAT(response.body, testing::HasSubstr("no such model"));
}

TEST_F(ClientServer, TheServerTakesChunksPipelinesAndExpectations) {
  const LoopThread thread(loop);
  RawSocket socket(server.port());
  socket.send("POST /a HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(socket.read_response().status, 100);
  socket.send("2\r\nhi\r\n0\r\n\r\nGET /b HTTP/1.1\r\n\r\n");
  EXPECT_EQ(socket.read_response().body, "/ahi");
  EXPECT_EQ(socket.read_response().body, "/b");
  socket.send("POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n");
  EXPECT_EQ(socket.read_response().status, 413);
  EXPECT_EQ(socket.read_to_end(), "");
}

TEST(Timer, ACancelledOneNeverCallsBackEvenIfItHasExpired) {
  Loop loop;
  Timer first(loop), second(loop);
  const auto now = Clock::now();
  first.at(now - 2ms, [&] {
    second.cancel();
    loop.after(1ms, [&] { loop.stop(); });
  });
  second.at(now - 1ms, [] { ADD_FAILURE(); });
  loop.run();
}

}  // namespace
}  // namespace relayout::http
