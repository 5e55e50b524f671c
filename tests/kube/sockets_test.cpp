#include <gmock/gmock.h>

#include "http/fetch.h"
#include "kube/config.h"
#include "tests/kube/fakes.h"

namespace relayout::kube {
namespace {

using http::fetch;

constexpr Duration kPatient = std::chrono::hours(1);

std::vector<std::string> lines_from(const RawServer& server, Duration silence = kPatient) {
  std::vector<std::string> lines;
  const auto collect = [&](std::string_view line) { lines.emplace_back(line); };
  connect({.server = server.url()})->watch("/w", silence, collect, {});
  return lines;
}

TEST(Transport, JoinsChunksIntoLinesAndDropsAnUnfinishedOne) {
  const RawServer server([](const RawServer::Peer& peer) {
    peer.start_chunks();
    for (const char* piece : {"o", "ne\ntwo\n\nth", "ree", "\ncut", ""}) peer.chunk(piece);
  });
  EXPECT_THAT(lines_from(server), testing::ElementsAre("one", "two", "three"));
}

TEST(Transport, ASilentOrBrokenWatchFails) {
  const RawServer silent([](const RawServer::Peer& peer) {
    peer.start_chunks();
    peer.wait_for_hang_up();
  });
  EXPECT_THAT(thrown_by([&] { lines_from(silent, Duration{50}); }),
              testing::HasSubstr("no answer within 0.05s"));
  const RawServer broken([](const RawServer::Peer& peer) { peer.start_chunks(); });
  EXPECT_THAT(thrown_by([&] { lines_from(broken); }), testing::HasSubstr("the connection broke"));
}

TEST(Transport, StopEndsARequestThatWouldWaitForAnHour) {
  std::stop_source stop;
  const RawServer server([&](const RawServer::Peer& peer) {
    stop.request_stop();
    peer.wait_for_hang_up();
  });
  EXPECT_THROW(connect({.server = server.url()})
                   ->send({.path = "/", .timeout = kPatient, .stop = stop.get_token()}),
               Error);
}

TEST(Transport, PicksUpARotatedTokenAfterA401) {
  const ScratchFolder folder;
  const auto token = folder.write("token", "old\n");
  std::atomic<bool> rotated = false;
  const RawServer server([&](const RawServer::Peer& peer) {
    peer.reply(peer.sent(rotated ? "Bearer new\r\n" : "Bearer old\r\n") ? 200 : 401, "");
  });
  const auto transport = connect({.server = server.url(), .token_file = token});
  EXPECT_EQ(transport->send({.path = "/"}).status, 200);
  rotated = true;
  EXPECT_EQ(transport->send({.path = "/"}).status, 401);
  folder.write("token", "new\n");
  EXPECT_EQ(transport->send({.path = "/"}).status, 200);
}

TEST(Transport, KeepsThePathPrefixAndReadsRetryAfter) {
  const RawServer server(
      [](const RawServer::Peer& peer) { peer.reply(429, peer.head, "Retry-After: 7\r\n"); });
  const Response response =
      connect({.server = server.url() + "/k8s/c-1/"})->send({.path = "/api/a%2Fb?continue=x%2By"});
  EXPECT_THAT(response.body, testing::StartsWith("GET /k8s/c-1/api/a%2Fb?continue=x%2By HTTP/1.1"));
  EXPECT_EQ(response.retry_after, std::chrono::seconds(7));
}

TEST(Transport, RefusesAProxyThatItCannotUse) {
  EXPECT_THAT(
      thrown_by([] {
        connect({.server = "https://127.0.0.1", .proxy_url = "socks5://u:secret@127.0.0.1:1"});
      }),
      testing::StartsWith("socks5 proxies are not supported"));
}

TEST(Fetch, GivesAnyStatusAndRefusesABodyOverItsCap) {
  const RawServer server([](const RawServer::Peer& peer) { peer.reply(503, "0123456789"); });
  const std::string url = server.url() + "/page";
  const http::Response response = fetch({.url = url, .timeout = kPatient, .max_bytes = 10});
  EXPECT_EQ(response.status, 503);
  EXPECT_EQ(response.body, "0123456789");
  EXPECT_EQ(response.header("content-length"), "10");
  EXPECT_EQ(thrown_by([&] { fetch({.url = url, .timeout = kPatient, .max_bytes = 9}); }),
            url + ": the reply is over 9 bytes");
}

TEST(Fetch, AnEndlessReplyRunsOutOfTime) {
  const RawServer server([](const RawServer::Peer& peer) {
    peer.start_chunks();
    while (::send(peer.socket, "1\r\nx\r\n", 6, MSG_NOSIGNAL) > 0) std::this_thread::yield();
  });
  EXPECT_THAT(thrown_by([&] { fetch({.url = server.url(), .timeout = Duration{100}}); }),
              testing::HasSubstr("no answer within"));
}

TEST(Fetch, TellsARefusedConnectionFromSilence) {
  const auto is_refused = [](const std::string& url) {
    try {
      fetch({.url = url, .timeout = Duration{200}});
      ADD_FAILURE() << url << " answered";
    } catch (const http::NoListener&) {
      return true;
    } catch (const Error&) {
    }
    return false;
  };
  std::optional<RawServer> server([](const RawServer::Peer& peer) { peer.wait_for_hang_up(); });
  const std::string url = server->url();
  EXPECT_FALSE(is_refused(url));
  server.reset();
  EXPECT_TRUE(is_refused(url));
}

}  // namespace
}  // namespace relayout::kube
