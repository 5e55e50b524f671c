#include "kube/informer.h"

#include <gmock/gmock.h>

#include <future>

#include "kube/config.h"
#include "kube/object.h"
#include "tests/kube/fakes.h"

namespace relayout::kube {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct WatchLoop : testing::Test {
  std::shared_ptr<ScriptedTransport> server = std::make_shared<ScriptedTransport>();
  Client client{server};
  Cache cache;
  WatchState state;
  std::string failure;
  bool may_be_unserved = false;
  std::vector<std::string> changes;

  void advance(std::deque<Response> replies) {
    server->replies = std::move(replies);
    changes.clear();
    const WatchStep result =
        step(state, client,
             {.selection = {kPods},
              .key = [](const Json& pod) { return label(pod, "app"); },
              .may_be_unserved = may_be_unserved,
              .on_change = [&](const std::string& key) { changes.push_back(key); }},
             cache);
    state = result.next;
    failure = result.failure;
  }

  std::string resumes_at() const {
    const auto* watching = std::get_if<Watching>(&state);
    return watching != nullptr ? watching->resource_version : "a new list";
  }

  std::vector<std::string> names_under(const std::string& key) const {
    std::vector<std::string> names;
    for (const ObjectPtr& pod : cache.find(key)) names.push_back(name(*pod));
    return names;
  }
};

TEST_F(WatchLoop, FollowsChangesAndBookmarks) {
  Json managed = test_pod("p", "1");
  managed["metadata"]["managedFields"] = {1, 2};
  advance({list_reply({managed}, "5")});
  EXPECT_EQ(*cache.all().at(0), test_pod("p", "1"));
  EXPECT_EQ(resumes_at(), "5");

  advance({{200, event_line("ADDED", test_pod("q", "6", "ab")) +
                     event_line("DELETED", test_pod("p", "7")) +
                     event_line("BOOKMARK", {{"metadata", {{"resourceVersion", "9"}}}})}});
  EXPECT_THAT(changes, ElementsAre("ab", "a"));
  EXPECT_THAT(names_under("a"), ElementsAre());
  EXPECT_EQ(cache.size(), 1);
  EXPECT_EQ(resumes_at(), "9");
  EXPECT_EQ(failure, "");
}

TEST_F(WatchLoop, AnObjectThatChangesItsKeyWakesBoth) {
  advance({list_reply({test_pod("p", "1", "a")}, "1")});
  advance({{200, event_line("MODIFIED", test_pod("p", "2", "b"))}});
  EXPECT_THAT(changes, ElementsAre("b", "a"));
  EXPECT_THAT(names_under("a"), ElementsAre());
  EXPECT_THAT(names_under("b"), ElementsAre("p"));
}

TEST_F(WatchLoop, AfterExpiryWhatIsMissingWasDeleted) {
  advance({list_reply(
      {test_pod("same", "1", "a"), test_pod("gone", "1", "b"), test_pod("edited", "1", "c")},
      "1")});
  advance({{200, event_line("ERROR", {{"code", 410}, {"reason", "Expired"}})}});
  EXPECT_EQ(resumes_at(), "a new list");
  EXPECT_EQ(failure, "");
  advance({list_reply(
      {test_pod("same", "1", "a"), test_pod("edited", "8", "c"), test_pod("new", "9", "d")}, "9")});
  EXPECT_THAT(changes, ElementsAre("b", "c", "d"));
  EXPECT_THAT(names_under("b"), ElementsAre());
}

TEST_F(WatchLoop, AListThatFailsHalfwayChangesNothing) {
  advance({list_reply({test_pod("p", "1")}, "1")});
  state = MustList{};
  advance({list_reply({test_pod("q", "2")}, "2", "more"), status_reply(410, "Expired")});
  EXPECT_EQ(failure, "cannot list pods: it is Expired");
  EXPECT_THAT(names_under("a"), ElementsAre("p"));
  EXPECT_THAT(changes, ElementsAre());
}

TEST_F(WatchLoop, AnOptionalApiIsEmptyUntilTheClusterServesIt) {
  advance({status_reply(404, "NotFound")});
  EXPECT_EQ(failure, "cannot list pods: it is NotFound");

  may_be_unserved = true;
  advance({status_reply(403, "Forbidden")});
  EXPECT_EQ(failure, "cannot list pods: it is Forbidden");
  advance({status_reply(404, "NotFound")});
  EXPECT_EQ(failure, "");
  EXPECT_TRUE(std::holds_alternative<Unserved>(state));

  advance({list_reply({test_pod("p", "1")}, "1")});
  EXPECT_THAT(names_under("a"), ElementsAre("p"));
  EXPECT_EQ(resumes_at(), "1");
}

TEST_F(WatchLoop, ResumesOnlyWhereThatCanWork) {
  const std::pair<Response, std::string> cases[] = {
      {{0, event_line("ADDED", test_pod("p", "2"))}, "2"},
      {status_reply(429, "TooManyRequests"), "1"},
      {status_reply(504, "Timeout"), "a new list"},
      {{200, "{not json\n"}, "a new list"}};
  for (const auto& [reply, wanted] : cases) {
    state = Watching{"1"};
    advance({reply});
    EXPECT_EQ(resumes_at(), wanted) << reply.body;
    EXPECT_THAT(failure, testing::StartsWith("cannot watch pods: "));
  }
}

TEST(WatchBackoff, ListsAtOnceWhenTheServerIsBack) {
  WatchBackoff backoff;
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(backoff.pause_after(Watching{}, {Watching{}, "cannot connect", true}, 0s), 3s);
  }
  EXPECT_EQ(backoff.pause_after(Watching{}, {Watching{}, "no answer"}, 10s), 800ms);
  EXPECT_EQ(backoff.pause_after(Watching{}, {MustList{}}, 0s), 0s);
  EXPECT_EQ(backoff.pause_after(MustList{}, {Watching{}}, 0s), 0s);
}

TEST(WatchBackoff, SparesAServerThatEndsEveryWatchAtOnce) {
  WatchBackoff backoff;
  std::vector<Duration> pauses;
  for (int i = 0; i < 7; ++i) {
    backoff.pause_after(MustList{}, {Watching{}}, 0s);
    pauses.push_back(backoff.pause_after(Watching{}, {MustList{}}, 0s));
  }
  EXPECT_THAT(pauses, ElementsAre(800ms, 1600ms, 3200ms, 6400ms, 12800ms, 25s, 25s));
  EXPECT_EQ(backoff.pause_after(Watching{}, {Watching{}}, 50s), 0s);
  EXPECT_EQ(backoff.pause_after(Watching{}, {Watching{}}, 0s), 800ms);
}

TEST(WatchBackoff, AsksForAMissingApiAboutOnceAMinute) {
  EXPECT_EQ(WatchBackoff{}.pause_after(MustList{}, {Unserved{}}, 0s), 50s);
}

TEST(Informer, FollowsARealSocketAndStopsWhileItIsSilent) {
  const RawServer server([](const RawServer::Peer& peer) {
    if (!peer.sent("watch=true")) return peer.reply(200, list_reply({}, "1").body);
    peer.start_chunks();
    peer.chunk(event_line("ADDED", test_pod("p", "2")));
    peer.wait_for_hang_up();
  });
  Client client(connect({.server = server.url()}));
  std::promise<std::string> changed;
  const Informer informer(client, {.selection = {kPods}, .on_change = [&](const std::string& key) {
                                     changed.set_value(key);
                                   }});
  EXPECT_EQ(changed.get_future().get(), "ns/p");
  EXPECT_TRUE(informer.synced());
  EXPECT_EQ(informer.find("ns/p").size(), 1);
}

}  // namespace
}  // namespace relayout::kube
