// What is ours, what is not, and what may become so.
#include "api/names.h"
#include "kube/object.h"
#include "tests/controller/real_api.h"
#include "tests/controller/world.h"
#include "workloads/serving.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Between them, these make every kind of object.
constexpr char kEveryKind[] = R"(
gpus: {claim: {}}
sweep: {candidates: [{name: tp2, layout: {tensorParallel: 2}, engine: {image: newer}}]}
)";

std::string title_of(const Json& object) { return kube::kind(object) + " " + kube::name(object); }

// Only the type and the name of each that the operator makes in a whole sweep, by title.
std::map<std::string, Json> namesakes_of_all_it_makes() {
  World world{kSweepSpec};
  world.edit(kEveryKind);
  std::map<std::string, Json> namesakes;
  world.api->admission = [&](const Json& object) {
    namesakes[title_of(object)] = {
        {"apiVersion", object["apiVersion"]},
        {"kind", object["kind"]},
        {"metadata", {{"name", kube::name(object)}, {"namespace", kube::namespace_name(object)}}}};
    return "";
  };
  world.run_until_rest();
  return namesakes;
}

TEST(Strangers, NoObjectWithOneOfOurNamesIsEverChanged) {
  std::set<std::string> kinds;
  for (const auto& [title, namesake] : namesakes_of_all_it_makes()) {
    SCOPED_TRACE(title);
    kinds.insert(kube::kind(namesake));
    World world{kSweepSpec};
    world.edit(kEveryKind);
    // World would run a stranger's Job or Deployment, and takes these to be past that.
    Json stranger = namesake;
    stranger["status"]["observedGeneration"] = 1;
    world.api->put(stranger);
    world.run_until(
        [&] { return dump(world.status()).find(title + " exists") != std::string::npos; });
    for (int ticks = 0; ticks < 5; ++ticks) world.tick();
    EXPECT_EQ(*world.api->find(kube::kind(stranger), kube::name(stranger)), stranger);
  }
  EXPECT_THAT(
      kinds, ::testing::UnorderedElementsAre("ConfigMap", "Deployment", "Job", "Pod",
                                             "PodDisruptionBudget", "ResourceClaim", "Role",
                                             "RoleBinding", "Secret", "Service", "ServiceAccount"));
}

// A sweep that has got as far as having one of each.
void run_until_all_kinds_exist(World& world, const std::string& job_component) {
  world.edit(kEveryKind);
  world.run_until([&] { return !world.api->all("Job", job_component).empty(); });
}

std::vector<Json> children_but_the_keys(World& world) {
  std::vector<Json> children;
  for (const auto& [path, object] : world.api->objects) {
    if (kube::is_controlled_by(object, world.layout()) && kube::kind(object) != "Secret") {
      children.push_back(object);
    }
  }
  return children;
}

TEST(Strangers, ACopyWithOurLabelsIsNeitherAdoptedNorDeleted) {
  for (const char* job_component : {"prefetch", "bench"}) {
    World model{kSweepSpec};
    run_until_all_kinds_exist(model, job_component);
    World world;
    std::vector<Json> copies = children_but_the_keys(model);
    for (Json& copy : copies) {
      copy["metadata"].erase("ownerReferences");
      copy["metadata"]["name"] = kube::name(copy) + "-copy";
      world.api->put(copy);
    }
    kube::Client client{world.api};
    Reconciler reconciler(client, {.image = "relayout"});
    for (int passes = 0; passes < 3; ++passes) {
      reconciler.reconcile({std::make_shared<const Json>(world.layout()),
                            {std::make_shared<const Json>(copies.front())}},
                           world.api->now, wait_in_place);
    }
    EXPECT_NE(world.api->find("Deployment", "chat-gateway"), nullptr);
    for (const Json& copy : copies) {
      const Json* kept = world.api->find(kube::kind(copy), kube::name(copy));
      EXPECT_TRUE(kept != nullptr && *kept == copy) << title_of(copy);
    }
  }
}

TEST(Orphans, AllThatALayoutMadeIsAdoptedAndGoesOn) {
  for (const char* job_component : {"prefetch", "bench"}) {
    World world{kSweepSpec};
    run_until_all_kinds_exist(world, job_component);
    std::vector<Json> children = children_but_the_keys(world);
    for (Json& child : children) {
      child["metadata"].erase("ownerReferences");
      world.api->put(child);
    }
    world.tick();
    for (const Json& child : children) {
      const Json* kept = world.api->find(kube::kind(child), kube::name(child));
      EXPECT_TRUE(kept != nullptr && kube::is_controlled_by(*kept, world.layout()))
          << title_of(child);
    }
    world.run_until_rest();
    EXPECT_THAT(world.measured, ::testing::ElementsAre("baseline/chat", "tp2/chat"));
  }
}

TEST(Strangers, NoGatewaySendsRequestsToAnotherLayoutsService) {
  World world;
  for (Json object : workloads::serving_objects({"chat-workers", "prod"}, {}, {}, false)) {
    if (title_of(object) != "Service chat-workers") continue;
    object["metadata"]["ownerReferences"][0] = {
        {"kind", api::kKind}, {"name", "chat-workers"}, {"uid", "other"}, {"controller", true}};
    world.api->add(object);
  }
  const Json theirs = *world.api->find("Service", "chat-workers");
  world.run_until([&] { return world.condition("Stalled") == "True/NameTaken"; });
  EXPECT_EQ(*world.api->find("Service", "chat-workers"), theirs);
  EXPECT_THAT(world.api->all("Deployment"), IsEmpty());

  world.api->erase(theirs);
  world.run_until_rest();
  EXPECT_EQ(world.condition("Ready"), "True/Serving");
}

TEST(Names, AnyLegalOneGetsThroughASweep) {
  for (const std::string& name :
       {std::string{"7"}, std::string{"3.1-70b.chat"}, std::string(63, 'a'), std::string(64, 'a'),
        std::string(53, 'a') + "." + std::string(199, 'b')}) {
    SCOPED_TRACE(name);
    World world{kSweepSpec, real_api_if_given(), name};
    world.edit(R"(sweep: {candidates: [{name: fetched, engine: {image: newer}}],
                          vary: {tensorParallel: [2], memoryFraction: [0.85]}})");
    world.run_until([&] {
      for (const auto& [path, object] : world.api->objects) {
        if (!kube::is_controlled_by(object, world.layout())) continue;
        // The strictest of the rules for names, which is a Service's; and that for a label.
        EXPECT_THAT(kube::name(object), ::testing::MatchesRegex("[a-z]([-a-z0-9]{0,61}[a-z0-9])?"));
        EXPECT_THAT(kube::label(object, api::kLayoutLabel),
                    ::testing::MatchesRegex("[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?"));
      }
      return world.condition("Benchmarked") == "True/Completed";
    });
    EXPECT_EQ(world.measured.size(), 3);
    EXPECT_EQ(world.condition("Ready"), "True/Serving");
  }
}

TEST(Names, TwoThatShortenAlikeShareNoObject) {
  const std::string stem(100, 'a');
  for (const auto& pair :
       {std::array<std::string, 2>{stem + "1", stem + "2"}, {"a.b", "a-b"}, {"7b", "x7b"}}) {
    std::set<std::string> titles;
    for (const std::string& name : pair) {
      World world{"{}", std::make_shared<FakeApi>(), name};
      world.run_until_rest();
      for (const auto& [path, object] : world.api->objects) {
        EXPECT_TRUE(titles.insert(title_of(object)).second) << title_of(object);
      }
    }
  }
}

TEST(HandEdits, WhatWeSetIsPutBackAndWhatWasAddedStays) {
  World world{R"(gateway: {podTemplate: {spec: {hostNetwork: false, containers: [
      {name: gateway, resources: {requests: {cpu: 0.5, memory: 1024Mi}}}]}}})",
              real_api_if_given()};
  world.run_until_rest();
  const std::tuple<const char*, const char*, const char*, Json> edits[] = {
      {"Deployment", "chat-gateway", "/spec/replicas", 0},
      {"Deployment", "chat-gateway", "/spec/template/spec/containers/0/args/2", ":9"},
      {"Service", "chat", "/spec/ports/0/targetPort", 9},
      {"Service", "chat-workers", "/spec/selector/relayout.dev~1serving", "false"},
      {"Role", "chat-gateway", "/rules/0/verbs", Json::array({"list"})},
      {"RoleBinding", "chat-gateway", "/subjects/0/name", "other"},
      {"PodDisruptionBudget", "chat-gateway", "/spec/maxUnavailable", 2}};
  for (const auto& [kind, name, path, value] : edits) {
    const Json::json_pointer field{path};
    const Json ours = std::exchange(world.api->find(kind, name)->at(field), value);
    world.tick();
    EXPECT_EQ(world.api->find(kind, name)->at(field), ours) << kind << path;
  }

  world.tick();
  const int writes = world.api->writes;
  (*world.api->find("Service", "chat"))["metadata"]["annotations"]["example.com/zone"] = "a";
  world.tick();
  EXPECT_EQ(world.api->writes, writes);
}

TEST(HandEdits, ALabelThatWeSelectByIsPutBack) {
  World world{kSweepSpec};
  world.run_until_rest();
  const std::set<std::string> workers = world.worker_uids();
  world.measured.clear();
  const std::pair<std::string, std::string> objects[] = {
      {"Pod", kube::name(*world.api->all("Pod", "worker").front())},
      {"ConfigMap", "chat-record"},
      {"Service", "chat"}};
  for (const auto& [kind, name] : objects) {
    for (const char* key : {api::kLayoutLabel, api::kManagedByLabel}) {
      Json& object = *world.api->find(kind, name);
      const Json labels = object["metadata"]["labels"];
      object["metadata"]["labels"].erase(key);
      world.run_until_rest();
      EXPECT_EQ(dig(*world.api->find(kind, name), {"metadata", "labels"}), labels) << name;
    }
  }
  EXPECT_EQ(world.worker_uids(), workers);
  EXPECT_EQ(world.condition("Promoted"), "True/CandidatePromoted");
  EXPECT_THAT(world.measured, IsEmpty());
}

class Restored : public ::testing::Test {
 protected:
  void SetUp() override {
    World original{kSweepSpec};
    original.run_until_rest();
    for (Json* config_map : original.api->all("ConfigMap")) {
      (*config_map)["metadata"].erase("ownerReferences");
      world.api->add(*config_map);
    }
  }

  auto count_adopted() {
    return std::ranges::count_if(world.api->all("ConfigMap"), [&](const Json* config_map) {
      return kube::is_controlled_by(*config_map, world.layout());
    });
  }

  World world{kSweepSpec};
};

TEST_F(Restored, ABackupServesTheWinnerAndStartsNoSweep) {
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "4×TP2");
  EXPECT_THAT(world.measured, IsEmpty());
  EXPECT_EQ(count_adopted(), 4);
}

TEST_F(Restored, TheRecordOfAnotherSweepIsLeftAlone) {
  world.edit("sweep: {candidates: [{name: tp2, layout: {tensorParallel: 1}}]}");
  world.run_until_rest();
  EXPECT_EQ(world.condition("Stalled"), "True/NameTaken");
  EXPECT_THAT(world.message("Stalled"),
              HasSubstr("chat-record is the record of a layout with other"));
  EXPECT_EQ(count_adopted(), 0);
  EXPECT_THAT(world.worker_uids(), IsEmpty());

  world.edit(kSweepSpec);
  world.run_until_rest();
  EXPECT_EQ(world.workers(), "4×TP2");
  EXPECT_THAT(world.measured, IsEmpty());
}

TEST_F(Restored, ARecordWithAnotherLabelIsLeftAlone) {
  (*world.api->find("ConfigMap", "chat-record"))["metadata"]["labels"][api::kLayoutLabel] = "other";
  world.run_until([&] { return world.condition("Stalled") == "True/NameTaken"; });
  EXPECT_EQ(count_adopted(), 0);
}

TEST_F(Restored, ResultsThatNoRecordNamesAreNeitherAdoptedNorDeleted) {
  world.api->erase(*world.api->find("ConfigMap", "chat-record"));
  world.edit("sweep: null");
  world.run_until_rest();
  EXPECT_EQ(world.api->all("ConfigMap", "bench").size(), 3);
  EXPECT_EQ(count_adopted(), 1) << "only its own new record";
}

}  // namespace
}  // namespace relayout::controller
