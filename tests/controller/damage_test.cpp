// Results and records that are not what they should be.
#include "base/encoding.h"
#include "kube/object.h"
#include "planner/events.h"
#include "planner/record.h"
#include "results/storage.h"
#include "tests/controller/sweeping.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;

class DamagedResult : public Sweeping {
 protected:
  // The running Job's.
  Json& config_map() {
    return *world.api->find("ConfigMap", kube::name(*world.api->all("Job", "bench").at(0)));
  }

  // It would win by far, were it believed.
  results::Run splendid_run() {
    const results::BenchRequest order = results::parse_bench_request(
        Json::parse(dig_string(config_map(), {"data", results::kBenchRequestKey})));
    results::Round round{.requests = 1000, .valid = 1000, .fingerprint = "same"};
    round.output_tokens_per_second = 9000;
    return {.provenance = order.provenance,
            .cases = {{"chat", "users=8", api::SuiteKind::kChat, {round, round, round}}}};
  }

  void save(Json& config_map, const std::string& bytes) {
    config_map["binaryData"][results::kResultKey] = base64_encode(bytes);
    world.api->touch(config_map);
  }

  std::string message_of(const std::string& name) {
    return dig_string(world.candidate(name), {"message"});
  }
};

TEST_F(DamagedResult, TheSplendidRunIsBelievedWhenItIsWhole) {
  run_until_measuring("tp4");
  save(config_map(), results::pack(splendid_run()));
  expect_end("True/CandidatePromoted", "2×TP4");
}

using results::Run;

struct Forgery {
  const char* name;
  const char* reason;
  void (*change_run)(Run&) = [](Run&) {};
  void (*change_bytes)(std::string&) = [](std::string&) {};
};

void PrintTo(const Forgery& forgery, std::ostream* out) { *out << forgery.name; }

constexpr Forgery kForgeries[] = {
    {.name = "NotGzip", .reason = "gzip", .change_bytes = [](std::string& all) { all = "text"; }},
    {.name = "CutShort",
     .reason = "gzip",
     .change_bytes = [](std::string& all) { all.resize(99); }},
    {.name = "NotAResult",
     .reason = "not a result",
     .change_bytes = [](std::string& all) { all = gzip("[]"); }},
    {.name = "Oversized",
     .reason = "the limit",
     .change_bytes = [](std::string& all) { all.resize(results::kMaxPackedBytes + 1); }},
    {"OtherLayout", "another ServingLayout", [](Run& run) { run.provenance.layout = "other"; }},
    {"OtherCandidate", "another candidate", [](Run& run) { run.provenance.candidate = "tp2"; }},
    {"OtherPass", "another pass", [](Run& run) { run.provenance.pass = 2; }},
    {"OtherSuite", "another suite", [](Run& run) { run.cases[0].suite = "other"; }},
    {"OtherKey", "other workers", [](Run& run) { run.provenance.measured = "0123456789abcdef"; }},
    {"OtherCommand", "other workers", [](Run& run) { run.provenance.command_line.pop_back(); }}};

class ForgedResult : public DamagedResult, public ::testing::WithParamInterface<Forgery> {};

TEST_P(ForgedResult, IsRefusedWithAReasonAndTwiceFailsItsCandidate) {
  for (int attempt = 1; attempt <= 2; ++attempt) {
    run_until_measuring("tp4");
    results::Run run = splendid_run();
    GetParam().change_run(run);
    std::string bytes = results::pack(run);
    GetParam().change_bytes(bytes);
    save(config_map(), bytes);
    world.tick();
    EXPECT_THAT(message_of("tp4"), HasSubstr("is refused"));
    EXPECT_THAT(message_of("tp4"), HasSubstr(GetParam().reason));
  }
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.candidate("tp4")["reason"], "BenchmarkLost");
}

INSTANTIATE_TEST_SUITE_P(Each, ForgedResult, ::testing::ValuesIn(kForgeries),
                         ::testing::PrintToStringParamName());

TEST_F(DamagedResult, AFinishedOneIsMeasuredAgainAndAnEventSaysWhy) {
  run_until_measuring("tp2");
  const auto results = world.api->all("ConfigMap", "bench");
  save(*results.back(), "not gzip");
  world.api->erase(*results.front());

  std::vector<std::string> notes;
  api::Status before = api::read_status(world.layout());
  world.run_until([&] {
    const api::Status after = api::read_status(world.layout());
    for (const planner::Event& event :
         planner::events_between(std::exchange(before, after), after)) {
      if (event.reason == "MeasurementRepeated") notes.push_back(event.note);
    }
    return world.condition("Benchmarked") == "True/Completed";
  });
  EXPECT_THAT(notes, ::testing::ElementsAre(::testing::ContainsRegex("^baseline: .* is gone"),
                                            ::testing::ContainsRegex("^tp4: .* is refused")));
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(std::ranges::count(world.measured, "baseline/chat"), 2);
  EXPECT_EQ(std::ranges::count(world.measured, "tp4/chat"), 2);
}

// Bytes that change under the same resourceVersion are seen only by a pass that unpacks them.
TEST_F(DamagedResult, APassWithNothingNewUnpacksNoResult) {
  run_until_measuring("tp2");
  world.jobs_finish = false;
  world.tick();
  const Json before = world.status();
  for (Json* result : world.api->all("ConfigMap", "bench")) {
    if (result->contains("binaryData")) (*result)["binaryData"][results::kResultKey] = "AAAA";
  }
  for (int tick = 0; tick < 5; ++tick) world.tick();
  EXPECT_EQ(world.status(), before);
}

TEST_F(DamagedResult, ItsKeyDependsOnWhatWasMeasuredAndOnNothingElse) {
  world.edit("sweep: {promotion: Never}");
  const auto keys = [&] {
    world.run_until_rest();
    std::set<std::string> all;
    for (const Json* result : world.api->all("ConfigMap", "bench")) {
      const std::string packed = dig_string(*result, {"binaryData", results::kResultKey});
      all.insert(results::unpack(base64_decode(packed)).provenance.measured);
    }
    return all.size();
  };
  EXPECT_EQ(keys(), 3);
  world.edit("sweep: {candidates: [{name: renamed, layout: {tensorParallel: 4}}]}");
  EXPECT_EQ(keys(), 3);
  world.edit(
      "sweep: {suites: [{name: chat, chat: {users: [9], window: 1m, documents: [{tokens: "
      "1024}]}}]}");
  EXPECT_EQ(keys(), 5);
}

class DamagedRecord : public Sweeping {
 protected:
  Json& data() { return (*world.api->find("ConfigMap", "chat-record"))["data"]; }

  std::string patched(const char* patch) {
    return dump(Json::parse(dig_string(data(), {planner::kRecordKey})).patch(Json::parse(patch)));
  }

  // Nothing but status may change until the record is put back.
  void expect_refused(const std::string& text, const char* reason, bool right_checksum = false) {
    SCOPED_TRACE(reason);
    const Json whole = data();
    data()[planner::kRecordKey] = text;
    if (right_checksum) data() = planner::record_data(text);
    const auto all_but_status = [&] {
      auto objects = world.api->objects;
      std::erase_if(objects, [&](const auto& entry) { return entry.second == world.layout(); });
      return objects;
    };
    const auto before = all_but_status();
    world.run_until_rest();
    EXPECT_EQ(world.condition("Stalled"), "True/RecordUnreadable");
    EXPECT_THAT(world.message("Stalled"), HasSubstr(reason));
    EXPECT_TRUE(all_but_status() == before);
    data() = whole;
  }
};

TEST_F(DamagedRecord, LosesNoPromotion) {
  world.run_until_rest();
  const auto winners = world.worker_uids();
  expect_refused("", "chat-record");
  expect_refused(patched("[]").substr(0, 500), "chat-record");
  expect_refused("{}", "schemaVersion is missing");
  expect_refused(R"({"schemaVersion": 2})", "upgrade relayout");
  expect_refused(patched(R"([{"op": "remove", "path": "/promotion"}])"), "does not match");
  expect_end("True/CandidatePromoted", "4×TP2");
  EXPECT_EQ(world.worker_uids(), winners);
  EXPECT_EQ(world.measured.size(), 3);
}

TEST_F(DamagedRecord, InventsNoPromotion) {
  world.edit("sweep: {promotion: Manual}");
  world.run_until_rest();
  expect_refused(patched(R"([{"op": "add", "path": "/promotion", "value":
      {"candidate": "tp4", "overrides": {"layout": {"tensorParallel": 4}}}}])"),
                 "does not match");
  expect_end("False/AwaitingApproval", "1×TP8");
}

TEST_F(DamagedRecord, WithTheRightChecksumItMustStillMakeSense) {
  world.jobs_finish = false;
  run_until_measuring("baseline");
  const std::pair<const char*, const char*> cases[] = {
      {R"([{"op": "remove", "path": "/spec"}])", "spec is missing"},
      {R"([{"op": "remove", "path": "/lastReady"}])", "lastReady is missing"},
      {R"([{"op": "add", "path": "/promotion", "value": {}}])", "what was promoted"},
      {R"([{"op": "add", "path": "/sweeps/0/phase", "value": "Promoting"}])", "winner is missing"},
      {R"([{"op": "remove", "path": "/sweeps/0/progressed"}])", "time of progress"},
      {R"([{"op": "remove", "path": "/sweeps/0/steps/0/started"}])", "step's start"},
      {R"([{"op": "add", "path": "/sweeps/0/steps/0/layout", "value": "x"}])", "the spec lacks"}};
  for (const auto& [patch, reason] : cases) expect_refused(patched(patch), reason, true);
  world.jobs_finish = true;
  expect_end("True/CandidatePromoted", "4×TP2");
}

}  // namespace
}  // namespace relayout::controller
