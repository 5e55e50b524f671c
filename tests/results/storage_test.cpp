#include "results/storage.h"

#include <gmock/gmock.h>

#include <random>

#include "base/encoding.h"
#include "results/bench_request.h"
#include "tests/results/rounds.h"

namespace relayout::results {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Json minimal_file() {
  return Json::parse(R"({"schemaVersion": 1, "cases": [{"suite": "matrix", "name": "c", "rounds": [
      {"requests": 64, "valid": 63, "invalid": {"emptyText": 1}, "outputTokensPerSecond": 1322.7}]}]})");
}

Series random_series(size_t points) {
  static std::mt19937 random(1);
  Series series;
  for (size_t i = 0; i < points; ++i) {
    series.seconds.push_back(static_cast<double>(i));
    series.values.push_back(std::uniform_real_distribution(0.0, 900.0)(random));
  }
  return series;
}

TEST(ResultFile, SummaryAddsCountsAndTakesMedians) {
  results::Run run = fixtures::run_at({10, 90, 20});
  fixtures::spoil(run.cases[0].rounds[1], 2);
  const Json summary = to_json(run)["cases"][0]["summary"];
  EXPECT_EQ(summary["requests"], 3000);
  EXPECT_EQ(summary["invalid"], (Json{{"emptyText", 2}}));
  EXPECT_EQ(summary["outputTokensPerSecond"], 20);
  EXPECT_EQ(summary["ttftMs"]["p95"], 1000);
  EXPECT_FALSE(summary.contains("tokensPerJoule"));
}

TEST(ResultFile, OpensWithFieldsFromALaterRelease) {
  Json file = minimal_file();
  file["cases"][0]["kind"] = "Novel";
  file["cases"][0]["rounds"][0]["novel"] = -1;
  EXPECT_EQ(parse_run(file).cases.at(0).rounds.at(0).output_tokens_per_second, 1322.7);
}

TEST(ResultFile, NamesWhatIsWrong) {
  const struct {
    const char* pointer;
    Json value;
    const char* message;
  } cases[] = {
      {"/schemaVersion", 2, "schemaVersion is 2"},
      {"/schemaVersion", nullptr, "not a result file"},
      {"/cases", "none", "cases: a list"},
      {"/cases/2048", Json::object(), "cases: it lists 2049, and the limit is 2048"},
      {"/cases/0/rounds/10000", Json::object(), "rounds: it lists 10001, and the limit"},
      {"/provenance/gpuCount", 1e300, "provenance: gpuCount: 1e+300 is out of range"},
      {"/cases/0/name", nullptr, "cases[0].name"},
      {"/cases/1", minimal_file()["cases"][0], "has the case c twice"},
      {"/cases/0/rounds/0/valid", nullptr, "rounds[0].valid: a count is required"},
      {"/cases/0/rounds/0/valid", 64, "more than its 64 requests"},
      {"/cases/0/rounds/0/requests", 1e300, "rounds[0].requests"},
      {"/cases/0/rounds/0/outputTokensPerSecond", -1, "outputTokensPerSecond: -1"},
      {"/cases/0/rounds/0/outputTokensPerSecond", "fast", "rounds[0].outputTokensPerSecond"},
      {"/cases/0/rounds/0/drift/latencyMs/values", {1, 2}, "0 times and 2 values"}};
  for (const auto& c : cases) {
    Json file = minimal_file();
    file[Json::json_pointer(c.pointer)] = c.value;
    EXPECT_THAT([&] { parse_run(file); }, ThrowsMessage<BadInput>(HasSubstr(c.message)))
        << c.pointer;
  }
}

TEST(ResultFile, HasALimitOnSuites) {
  results::Run run;
  for (int i = 0; i < 64; ++i) run.cases.push_back({.suite = std::to_string(i), .name = "c"});
  EXPECT_EQ(parse_run(to_json(run)).cases.size(), 64);
  run.cases.push_back({.suite = "one more", .name = "c"});
  EXPECT_THAT([&] { parse_run(to_json(run)); }, ThrowsMessage<BadInput>(HasSubstr("64 suites")));
}

TEST(Storage, KeepsARunAsItIs) {
  results::Run run = fixtures::run_at({1322.7, 0});
  run.complete = false;
  run.provenance.seed = UINT64_MAX;
  run.cases[0].rounds[0].drift = Drift{.throughput_percent = -4};
  fixtures::add_gpus(run.cases[0].rounds[0], 2, 15.25);
  EXPECT_EQ(to_json(unpack(pack(run))), to_json(run));
  EXPECT_TRUE(unpack(pack({})).cases.empty());
}

TEST(Storage, ShedsDetailAndKeepsTheFigures) {
  results::Run run = fixtures::run_at({1, 2, 3});
  for (Round& round : run.cases[0].rounds) {
    fixtures::add_gpus(round, 2, 15);
    for (GpuTelemetry& gpu : round.gpus) gpu.power_watts = random_series(500);
  }
  EXPECT_EQ(unpack(pack(run)).cases[0].rounds[0].gpus[0].power_watts->values.size(),
            kMaxSeriesPoints);

  const std::string packed = pack(run, 1000);
  EXPECT_LE(packed.size(), 1000);
  const results::Run shed = unpack(packed);
  EXPECT_THAT(shed.warnings, ::testing::ElementsAre(HasSubstr("series")));
  EXPECT_EQ(shed.cases[0].rounds[2].gpus[1].min_free_bytes, 15 * fixtures::kGiB);
  EXPECT_THROW(pack(run, 50), Error);
}

TEST(Storage, BoundsEvidenceWhateverItHolds) {
  const std::string escapes(100'000, '\x01');
  const Evidence cut = bounded({.reason = "emptyText",
                                .detail = escapes,
                                .request = escapes,
                                .response = escapes,
                                .token_ids = std::vector<int64_t>(5000, 123456),
                                .replays = {{"unstreamed", true, escapes}}});
  EXPECT_LE(dump(Json(cut)).size(), kMaxEvidenceBytes);
  EXPECT_EQ(cut.reason, "emptyText");
  EXPECT_FALSE(cut.token_ids.empty());
  EXPECT_EQ(cut.replays.at(0).variation, "unstreamed");
}

TEST(Storage, RefusesDamageAndBombs) {
  const auto with_list_of = [](std::string_view item, size_t count) {
    std::string text = R"({"schemaVersion": 1, "cases": [], "later": [0)";
    for (size_t i = 0; i < count; ++i) text.append(",").append(item);
    return gzip(text + "]}");
  };
  const struct {
    std::string packed;
    const char* message;
  } cases[] = {
      {pack(fixtures::run_at({1})).substr(0, 40), "damaged"},
      {std::string(kMaxPackedBytes + 1, 'x'), "the limit is 786432"},
      {gzip(dump(minimal_file()) + std::string(kMaxUnpackedBytes, ' ')), "unpacks to more"},
      {with_list_of("0", kMaxStoredValues), "500,000 values"},
      {with_list_of("{}", kMaxStoredValues / 10), "50,000 objects"},
      {with_list_of(std::string(1000, '[') + std::string(1000, ']'), 1), "deep"}};
  for (const auto& c : cases) {
    EXPECT_THAT([&] { unpack(c.packed); }, ThrowsMessage<BadInput>(HasSubstr(c.message)));
  }
}

TEST(Storage, NeverPacksWhatItWouldRefuse) {
  // Flat series pack into very few bytes.
  const std::vector<double> flat(kMaxSeriesPoints, 1);
  results::Run run = fixtures::run_at({1});
  run.cases[0].rounds[0].gpus.resize(kMaxStoredValues / (2 * kMaxSeriesPoints),
                                     {.power_watts = Series{flat, flat}});
  EXPECT_THAT(unpack(pack(run)).warnings, ::testing::ElementsAre(HasSubstr("60 points")));
}

TEST(BenchRequest, SurvivesJson) {
  const BenchRequest order{.url = "http://chat:8000",
                           .model = "m",
                           .engine = api::EngineType::kvLLM,
                           .suite = {.name = "chat", .settings = api::ChatSuite{.users = {8}}},
                           .gates = {.max_restarts = 2},
                           .stop_early = false,
                           .workers = {{.pod = "w0", .gpus = 2}}};
  EXPECT_EQ(to_json(parse_bench_request(to_json(order))), to_json(order));
  EXPECT_THAT([] { parse_bench_request(Json::object()); },
              ThrowsMessage<BadInput>(HasSubstr("url")));
}

}  // namespace
}  // namespace relayout::results
