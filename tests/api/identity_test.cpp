#include <gmock/gmock.h>

#include "api/canonical.h"
#include "api/names.h"
#include "tests/api/layouts.h"

namespace relayout::api::testing {
namespace {

using ::testing::MatchesRegex;

constexpr std::string_view kEveryWorkerField = R"(
model:
  revision: abc
  servedName: m
  maxPositions: 4096
  tokenSecret: {name: hub}
  cache: {claimName: weights}
engine: {command: [run], args: [--a], env: [{name: A, value: a}]}
layout:
  {replicas: 2, tensorParallel: 2, expertParallel: 2, chunkedPrefillSize: 512, maxTotalTokens: 9000,
   maxRunningRequests: 16, cudaGraphMaxBatchSize: 8, kvCacheDtype: fp8_e4m3, memoryFraction: 0.85,
   prefixCache: true, hierarchicalCache: true, engram: Host, strictThinking: true,
   speculative: {method: EAGLE, tokens: 3, draftModel: d}}
gpus:
  budget: 8
  claim: {uuids: [a, b, c, d], sameAttribute: x.io/root}
  resourcesPerGpu: {cpu: 500m, memory: 2Gi, sharedMemory: 1Gi}
podTemplate: {spec: {priority: 7}}
)";

constexpr std::string_view kEverySuiteKind = R"(
sweep:
  candidates: [{name: a, layout: {tensorParallel: 4}}]
  vary: {memoryFraction: [0.8]}
  suites:
    - {name: a, extraBody: {temperature: 0.6}, chat: {users: [8], window: 90s, corpus: /c}}
    - {name: b, rounds: 1, only: [a], prefixCache: {}}
    - {name: c, matrix: {cases: [{inputTokens: 9, outputTokens: 8, concurrency: 2, requests: 4}]}}
    - {name: d, arrival: {rates: [0.5, 2], goodput: {maxTtft: 250ms}}}
    - {name: e, acceptance: {checks: [Tools]}}
)";

std::string fingerprint_with(std::string_view patch) {
  return sweep_fingerprint(resolve_with(patch).raw_spec);
}

// If one of these changes, an upgrade restarts every worker or repeats every sweep. Fix the code.
TEST(Golden, RevisionsAndFingerprintsNeverChange) {
  EXPECT_EQ(dump(canonical_form(workers_with("{}"))),
            R"({"engine":{"image":"engine:1","type":"SGLang"},)"
            R"("gpus":{"resourceName":"nvidia.com/gpu"},"layout":{"tensorParallel":8},)"
            R"("model":{"servedName":"org/model","source":"hf://org/model"}})");
  EXPECT_EQ(revision(workers_with("{}")), "f43a6a365f");
  EXPECT_EQ(revision(workers_with(kEveryWorkerField)), "c8cc925f98");
  EXPECT_EQ(fingerprint_with(kEverySuiteKind), "a13dd8229f7cd039");
  EXPECT_EQ(child_name("llama-3.1", "gateway"), "llama-3-1-26cd283e-gateway");
}

TEST(Revision, IgnoresSpellingAndWhatLeavesPodsAlone) {
  const std::pair<const char*, const char*> cases[] = {
      {"{}", "{layout: {replicas: 2}, gpus: {budget: 32}, model: {maxPositions: 9}}"},
      {"{}", "gpus: {pricePerHour: 2.5}"},
      {"{}", "{gateway: {replicas: 5}, rollout: {drainTimeout: 1s}, sweep: {}}"},
      {"{}", "layout: {speculative: {method: None, tokens: 3}}"},
      {"{}", "layout: {expertParallel: 1, strictThinking: false, hierarchicalCache: false}"},
      {"{}",
       "{engine: {args: [], env: []}, podTemplate: {spec: {}}, model: {servedName: org/model}}"},
      {"gpus: {resourcesPerGpu: {cpu: 1, memory: 1Gi}}",
       "gpus: {resourcesPerGpu: {cpu: 1000m, memory: 1024Mi}}"},
      {"layout: {memoryFraction: 0.85}", "layout: {memoryFraction: 8.50e-1}"},
      {"{model: {maxPositions: 1000}, layout: {speculative: {method: MTP}}}",
       "layout: {contextLength: 744, speculative: {method: MTP, positionMargin: 1}}"}};
  for (const auto& [one, other] : cases) {
    EXPECT_EQ(revision(workers_with(one)), revision(workers_with(other))) << other;
  }
}

TEST(Revision, ChangesWithEveryOtherField) {
  const Json stored = workers_with(kEveryWorkerField);
  const std::string original = revision(stored.get<WorkerSpec>());
  EXPECT_EQ(Json(stored.get<WorkerSpec>()), stored);
  std::vector<std::string> ignored;
  const Json leaves = stored.flatten();
  for (const auto& [pointer, value] : leaves.items()) {
    static const Json kOthers = yaml("{SGLang: vLLM, EAGLE: MTP, Host: Device}");
    Json changed = stored;
    changed[Json::json_pointer{pointer}] =
        value.is_boolean()  ? Json(false)
        : value.is_number() ? Json(77)
                            : Json(kOthers.value(value.get<std::string>(), "77"));
    if (revision(changed.get<WorkerSpec>()) == original) ignored.push_back(pointer);
  }
  EXPECT_THAT(ignored,
              ::testing::ElementsAre("/gpus/budget", "/layout/replicas",
                                     "/layout/speculative/positionMargin", "/model/maxPositions"));
}

TEST(SweepFingerprint, ChangesOnlyWithWhatIsMeasured) {
  const std::string plain = fingerprint_with("sweep: {}");
  EXPECT_EQ(fingerprint_with("{}"), "");
  for (const char* same :
       {"sweep: {promotion: Never, passes: 2, gates: {maxRestarts: 1}, candidates: [], vary: {}}",
        "{engine: {image: other}, sweep: {}}",
        "sweep: {suites: [{name: chat, chat: {users: [8], maxOutputTokens: 2048}}]}",
        "sweep: {suites: [{name: chat, rounds: 3, chat: {users: [8], warmup: 60s}}]}"}) {
    EXPECT_EQ(fingerprint_with(same), plain) << same;
  }
  for (const char* other : {"sweep: {candidates: [{name: a}]}", "sweep: {vary: {replicas: [1]}}",
                            "sweep: {suites: [{name: chat, chat: {users: [8], warmup: 61s}}]}"}) {
    EXPECT_NE(fingerprint_with(other), plain) << other;
  }
}

TEST(StoredForms, OpenAsTheyWereWritten) {
  const Resolved layout = resolve_with(kEverySuiteKind);
  const Json spec = layout.spec;
  EXPECT_EQ(Json(spec.get<Spec>()), spec);
  EXPECT_EQ(spec.at("/sweep/suites/3/arrival/goodput/maxTtft"_json_pointer), "0.25s");
  const Json variant = layout.variants[1];
  EXPECT_EQ(variant.get<Variant>().overrides, yaml("layout: {tensorParallel: 4}"));
  EXPECT_EQ(variant.get<Variant>().workers.shape(), "2×TP4");
}

TEST(Names, AreKeptWhereLegal) {
  EXPECT_EQ(child_name("chat", ""), "chat");
  EXPECT_EQ(child_name("chat", "gateway"), "chat-gateway");
  EXPECT_EQ(label_value("llama-3.1"), "llama-3.1");
}

TEST(Names, AreLegalAndDistinctForAnyLayout) {
  std::set<std::string> seen;
  const std::string a52(52, 'a');
  for (const std::string& layout : {std::string{"7b"}, std::string{"a.b"}, std::string{"a-b"},
                                    a52 + "a." + a52, a52 + "." + a52, std::string(63, 'a'),
                                    std::string(252, 'a') + "b", std::string(253, 'a')}) {
    EXPECT_THAT(label_value(layout), MatchesRegex("[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?"));
    for (const std::string& suffix :
         {std::string{}, std::string{"0123456789-255"}, a52 + a52 + "1", a52 + a52 + "2"}) {
      const std::string name = child_name(layout, suffix);
      EXPECT_THAT(name, MatchesRegex("[a-z]([-a-z0-9]{0,61}[a-z0-9])?"));
      EXPECT_TRUE(seen.insert(name).second) << name;
    }
  }
}

}  // namespace
}  // namespace relayout::api::testing
