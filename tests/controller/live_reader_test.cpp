#include "controller/live_reader.h"

#include <gmock/gmock.h>

#include "api/names.h"
#include "kube/object.h"
#include "planner/record.h"
#include "tests/controller/fake_api.h"

namespace relayout::controller {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// What a request costs the server is the point here, so requests are part of the outcome.
struct CountingTransport : TransportWithoutWatches {
  FakeApi api;
  int lists = 0;
  int gets = 0;

  kube::Response send(const kube::Request& request) override {
    ++(request.path.find("labelSelector") == std::string::npos ? gets : lists);
    return api.send(request);
  }
};

struct LiveReading : testing::Test {
  std::shared_ptr<CountingTransport> server = std::make_shared<CountingTransport>();
  FakeApi& api = server->api;
  kube::Client client{server};
  LiveReader reader{client};
  Json& layout = api.add({{"apiVersion", api::kApiVersion},
                          {"kind", api::kKind},
                          {"metadata", {{"namespace", "prod"}, {"name", "chat"}}}});
  Cached cached{std::make_shared<const Json>(layout)};

  Json& add(const kube::Resource& resource, const std::string& name,
            const std::string& component = "worker") {
    return api.add({{"apiVersion", resource.api_version},
                    {"kind", resource.kind},
                    {"metadata",
                     {{"namespace", "prod"},
                      {"name", name},
                      {"labels",
                       {{api::kManagedByLabel, api::kManagedBy},
                        {api::kLayoutLabel, "chat"},
                        {api::kComponentLabel, component}}}}}});
  }

  void catch_up() { cached.children = api.cache_of(layout).children; }

  std::vector<Json> read() {
    server->lists = server->gets = 0;
    std::vector<Json> children;
    for (const auto& child : reader.read(cached).children) children.push_back(*child);
    return children;
  }
};

TEST_F(LiveReading, ANewLayoutIsNeverListed) {
  EXPECT_THAT(read(), IsEmpty());
  EXPECT_EQ(server->lists, 0);

  const Json& pod = add(kube::kPods, "chat-0");
  reader.expect_change(layout, pod);
  EXPECT_THAT(read(), ElementsAre(pod));
  EXPECT_EQ(server->lists, 0);
}

TEST_F(LiveReading, WhatAnEarlierOperatorMadeIsFoundByItsRecord) {
  const Json& record = add(kube::kConfigMaps, "chat-record");
  const Json& pod = add(kube::kPods, "chat-0");
  EXPECT_THAT(read(), ElementsAre(record, pod));
  EXPECT_THAT(read(), ElementsAre(record, pod));
  EXPECT_EQ(server->lists, 0);
}

TEST_F(LiveReading, WhatAnEarlierOperatorMadeIsFoundByItsStatus) {
  layout["status"]["conditions"].push_back({{"type", "Ready"}});
  const Json& pod = add(kube::kPods, "chat-0");
  EXPECT_THAT(read(), ElementsAre(pod));
}

TEST_F(LiveReading, ALayoutThatIsMadeAgainIsAStranger) {
  read();
  layout["metadata"]["uid"] = "another";
  const Json& record = add(kube::kConfigMaps, "chat-record");
  const Json& pod = add(kube::kPods, "chat-0");
  EXPECT_THAT(read(), ElementsAre(record, pod));
}

TEST_F(LiveReading, AWriteIsReadBackUntilTheCacheShowsIt) {
  read();
  const Json& service = add(kube::kServices, "chat");
  reader.expect_change(layout, service);
  for (int pass = 0; pass < 3; ++pass) EXPECT_THAT(read(), ElementsAre(service));

  catch_up();
  read();
  EXPECT_THAT(read(), ElementsAre(service));
  EXPECT_EQ(server->gets, 2) << "the layout and its record";

  reader.expect_change(layout, service);
  api.erase(service);
  for (int pass = 0; pass < 3; ++pass) EXPECT_THAT(read(), IsEmpty());
}

TEST_F(LiveReading, PodsAreNeverTakenFromTheCache) {
  Json& changed = add(kube::kPods, "chat-0");
  Json& relabelled = add(kube::kPods, "chat-1");
  const Json& deleted = add(kube::kPods, "chat-2");
  catch_up();
  read();
  changed["status"]["phase"] = "Failed";
  relabelled["metadata"]["labels"].erase(api::kLayoutLabel);
  api.erase(deleted);
  EXPECT_THAT(read(), ElementsAre(changed));
  EXPECT_EQ(server->lists, 0);
}

TEST_F(LiveReading, NorIsTheResultThatAJobIsWriting) {
  planner::Record record{.spec = Json::object()};
  record.last_ready.emplace();
  record.sweep_fingerprint = "f";
  record.sweeps.push_back({.state = sweep::Running{},
                           .steps = {{.state = sweep::StepState::kRunning,
                                      .attempt = sweep::Attempt{"chat-1", api.now}}}});
  add(kube::kConfigMaps, "chat-record")["data"] =
      planner::record_data(planner::write_record(record));
  Json& result = add(kube::kConfigMaps, "chat-1");
  catch_up();
  read();
  result["binaryData"]["result"] = "done";
  EXPECT_THAT(read(), testing::Contains(result));
}

TEST_F(LiveReading, APodThatKubernetesMadeIsFoundByItsOwnersCount) {
  Json& deployment = add(kube::kDeployments, "chat-gateway");
  Json& job = add(kube::kJobs, "chat-fetch");
  catch_up();
  read();

  const Json& gateway = add(kube::kPods, "chat-gateway-x", "gateway");
  deployment["status"]["replicas"] = 1;
  EXPECT_THAT(read(), testing::Contains(gateway));

  Json& fetcher = add(kube::kPods, "chat-fetch-x", "bench");
  fetcher["metadata"]["ownerReferences"] = Json::array({kube::owner_reference(job)});
  job["status"]["succeeded"] = 1;
  EXPECT_THAT(read(), testing::Contains(fetcher));

  EXPECT_EQ(read().size(), 4);
  EXPECT_EQ(server->lists, 0);
}

TEST_F(LiveReading, ManyWorkersAreListedAtOnce) {
  for (int i = 0; i < 64; ++i) add(kube::kPods, fmt::format("chat-{}", i));
  catch_up();
  read();
  EXPECT_EQ(read().size(), 64);
  EXPECT_EQ(server->gets + server->lists, 3);
}

}  // namespace
}  // namespace relayout::controller
