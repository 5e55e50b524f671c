#include "kube/client.h"

#include <gmock/gmock.h>

#include "kube/events.h"
#include "kube/object.h"
#include "tests/kube/fakes.h"

namespace relayout::kube {
namespace {

using testing::HasSubstr;

struct ClientTest : testing::Test {
  std::shared_ptr<ScriptedTransport> server = std::make_shared<ScriptedTransport>();
  Client client{server};
};

TEST_F(ClientTest, OnlyNotFoundReadsAsAbsent) {
  server->replies = {status_reply(404, "NotFound"), status_reply(403, "Forbidden")};
  EXPECT_EQ(client.get(kPods, "ns", "a"), std::nullopt);
  EXPECT_EQ(thrown_by([&] { client.get(kPods, "ns", "a"); }), "it is Forbidden");
}

TEST_F(ClientTest, ListStartsOverWhenItsPageTokenExpires) {
  const Json bare{{"metadata", {{"name", "b"}}}};
  server->replies = {list_reply({test_pod("stale", "1")}, "1", "t+1"), status_reply(410, "Expired"),
                     list_reply({test_pod("a", "2")}, "2", "t+2"), list_reply({bare}, "2")};
  const std::vector<Json> pods = client.list({kPods, "ns", "app in (a,b)"});
  ASSERT_EQ(pods.size(), 2);
  EXPECT_EQ(name(pods[0]), "a");
  EXPECT_EQ(resource_of(pods[1]), kPods);
  EXPECT_EQ(
      server->requests.back().path,
      "/api/v1/namespaces/ns/pods?limit=50&labelSelector=app%20in%20%28a%2Cb%29&continue=t%2B2");
}

TEST_F(ClientTest, AStrayReplyIsNotAnEmptyList) {
  for (const char* stray :
       {R"({"hello": "world"})", R"({"items": [1]})", R"({"items": "x"})", "[]"}) {
    server->replies = {{200, stray}};
    EXPECT_THAT(thrown_by([&] { client.list({kPods}); }), HasSubstr("has no items")) << stray;
  }
  server->replies = {{200, "<html>"}};
  EXPECT_THAT(thrown_by([&] { client.list({kPods}); }), HasSubstr("not valid JSON"));
}

TEST_F(ClientTest, RepeatsOnlyWhatTheServerAsksToHaveRepeated) {
  const Response busy{429, "busy", Duration::zero()};
  server->replies = {busy, busy, json_reply(test_pod("a", "1"))};
  EXPECT_EQ(name(client.create(test_pod("a", ""))), "a");

  server->replies = {{500, "oops"}, json_reply(test_pod("a", "1"))};
  EXPECT_THAT(thrown_by([&] { client.create(test_pod("a", "")); }), HasSubstr("HTTP 500: oops"));

  server->replies.assign(20, busy);
  EXPECT_THAT(thrown_by([&] { client.get(kPods, "ns", "a"); }), HasSubstr("HTTP 429"));
  EXPECT_EQ(server->replies.size(), 9);

  server->replies = {{429, "busy", std::chrono::hours(1)}};
  EXPECT_THAT(thrown_by([&] { client.get(kPods, "ns", "a"); }), HasSubstr("HTTP 429"));
}

TEST_F(ClientTest, RemoveSparesANamesakeAndTakesDependentsAlong) {
  server->replies = {json_reply({}), status_reply(409, "Conflict"), status_reply(404, "NotFound")};
  EXPECT_TRUE(client.remove(test_pod("a", "1")));
  EXPECT_FALSE(client.remove(test_pod("a", "1")));
  EXPECT_FALSE(client.remove(test_pod("a", "1")));
  const Json options = Json::parse(server->requests[0].body);
  EXPECT_EQ(dig_string(options, {"preconditions", "uid"}), "uid-a");
  EXPECT_EQ(dig_string(options, {"propagationPolicy"}), "Background");
}

TEST_F(ClientTest, ANameCannotReachAnotherObject) {
  EXPECT_EQ(thrown_by([&] { client.remove(test_pod("", "1")); }), "a Pod needs a name");
  EXPECT_TRUE(server->requests.empty());
  EXPECT_EQ(kJobs.path("ns", "a/b?c"), "/apis/batch/v1/namespaces/ns/jobs/a%2Fb%3Fc");
  EXPECT_EQ(kNodes.path("ns", "n"), "/api/v1/nodes/n");
}

TEST_F(ClientTest, AnEventFitsTheServersLimitsAndNeverThrows) {
  const Json pod = test_pod(std::string(199, 'a') + "." + std::string(53, 'b'), "1");
  record_event(client, pod, kWarning, "WorkerFailed", std::string(2000, '\xff'), "operator-0");
  const Json event = Json::parse(server->requests.at(0).body);
  EXPECT_LE(dig_string(event, {"note"}).size(), 1024);
  EXPECT_THAT(name(event), testing::MatchesRegex("a{199}-[0-9a-f]{16}"));
  EXPECT_THAT(dig_string(event, {"eventTime"}), testing::MatchesRegex(".*:[0-9]{2}\\.[0-9]{6}Z"));
}

TEST(Object, OnlyTheControllingOwnerWithTheSameUidCounts) {
  const Json owner = test_pod("owner", "1");
  Json child = test_pod("child", "1");
  EXPECT_FALSE(is_controlled_by(child, owner));
  EXPECT_FALSE(is_controlled_by(child, Json::object()));
  child["metadata"]["ownerReferences"] = Json::array({owner_reference(owner)});
  EXPECT_TRUE(is_controlled_by(child, owner));
  EXPECT_FALSE(is_controlled_by(child, test_pod("other", "1")));
  child["metadata"]["ownerReferences"][0]["controller"] = false;
  EXPECT_FALSE(is_controlled_by(child, owner));
}

}  // namespace
}  // namespace relayout::kube
