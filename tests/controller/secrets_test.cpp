// e2e/test_secrets.py does the same for a sweep in the real cluster, and for every command.
#include "kube/object.h"
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

using Redacting = Sweeping;

TEST_F(Redacting, StatusHidesWhatEnginesAndTheApiServerQuoteWithoutItsName) {
  world.edit(R"(sweep: {candidates: [
      {name: crashes, engine: {image: oom, env: [{name: S3_SECRET, value: made-up-one}]}},
      {name: denied, engine: {extraArgs: [--admin-api-key, made-up-two]}}]})");
  world.api->admission = [](const Json& object) {
    const bool has_key = dump(object).find("made-up-two") != std::string::npos;
    return kube::kind(object) == "Pod" && has_key ? "made-up-two is too weak" : "";
  };
  world.run_until([&] {
    for (auto& [pod, log] : world.api->logs) log = "ValueError: made-up-one has expired\n";
    return world.condition("Benchmarked") == "True/Completed";
  });

  const std::string status = dump(world.status());
  EXPECT_THAT(status, HasSubstr("[redacted] has expired"));
  EXPECT_THAT(status, HasSubstr("[redacted] is too weak"));
  EXPECT_THAT(status, Not(HasSubstr("made-up")));
}

TEST_F(Redacting, ProvenanceHidesASecretThatIsRepeatedUnderAPlainName) {
  world.edit(R"(engine: {env: [{name: S3_SECRET, value: made-up-one}],
                         args: [--served-x, made-up-one]})");
  expect_end("True/CandidatePromoted", "4×TP2");
  const auto results = world.api->all("ConfigMap", "bench");
  ASSERT_EQ(results.size(), 3);
  for (const Json* result : results) {
    EXPECT_THAT(dump(result->at("data")), HasSubstr("--served-x"));
    EXPECT_THAT(dump(result->at("data")), Not(HasSubstr("made-up")));
  }
}

TEST_F(Redacting, ANewSecretIsANewLayoutThoughItLooksTheSame) {
  world.edit("{sweep: null, engine: {env: [{name: S3_SECRET, value: made-up-one}]}}");
  world.run_until_rest();
  const auto workers = world.worker_uids();
  world.edit("engine: {env: [{name: S3_SECRET, value: made-up-two}]}");
  world.run_until_rest();
  EXPECT_NE(world.worker_uids(), workers);
  EXPECT_THAT(dump(*world.api->all("Pod", "worker").at(0)), HasSubstr("made-up-two"));
}

}  // namespace
}  // namespace relayout::controller
