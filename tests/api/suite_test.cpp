#include <gtest/gtest.h>

#include "tests/api/layouts.h"

namespace relayout::api::testing {
namespace {

using namespace std::chrono_literals;

Suite suite_of(std::string_view text) { return parse_suites(yaml(text)).front(); }

Json soak_of(std::string_view suite) {
  return soak_suite(
      *resolve_with(fmt::format("sweep: {{soak: 1h, suites: [{}]}}", suite)).spec.sweep);
}

TEST(Suites, AreAListOrOneOrUnderAKey) {
  const Json wanted = suite_of("[{name: a, chat: {users: [1]}}]");
  EXPECT_EQ(dig(wanted, {"chat", "warmup"}), "1m");
  EXPECT_EQ(Json(suite_of("{name: a, chat: {users: [1]}}")), wanted);
  EXPECT_EQ(Json(suite_of("suites: [{name: a, chat: {users: [1]}}]")), wanted);
}

TEST(Suites, LastTheirWindowsAndALittleMore) {
  const Suite chat = suite_of("{name: a, chat: {users: [8, 32], warmup: 1m, window: 9m}}");
  EXPECT_EQ(round_plan(chat).cases, 2);
  EXPECT_GT(expected_duration(chat), 60min);
  EXPECT_LT(expected_duration(chat), 63min);
  // Every case of every round may end with a request that times out.
  EXPECT_GT(deadline(chat), 60min + 6 * chat.request_timeout);
}

TEST(Suites, OfTheLargestSizeDoNotOverflow) {
  const Suite huge = suite_of(R"({name: a, rounds: 100, requestTimeout: 99999h, matrix: {cases: [
    {inputTokens: 16777216, outputTokens: 16777216, concurrency: 1, requests: 1000000}]}})");
  EXPECT_EQ(deadline(huge), 365 * 24h);
  EXPECT_EQ(round_plan(huge).longest_request, 2 * 16777216);
}

TEST(Suites, WithTooFewRequestsAreRefusedUnlessAlreadyStored) {
  const std::string suite =
      "{name: a, matrix: {cases: [{inputTokens: 8, outputTokens: 8, concurrency: 64, requests: "
      "4}]}}";
  EXPECT_THROW(suite_of(suite), InvalidSpec);
  const Json stored = layout_with("sweep: {suites: [" + suite + "]}");
  EXPECT_EQ(round_plan(resolve(stored).spec.sweep->suites[0]).most_at_once, 64);
}

TEST(Suites, KeepANullInExtraBody) {
  Json object = layout_with("sweep: {}");
  const Json body = yaml("{ignore_eos: null, stream_options: {include_usage: null}}");
  object["spec"]["sweep"]["suites"][0]["extraBody"] = body;
  EXPECT_EQ(resolve(object).spec.sweep->suites[0].extra_body, body);
}

TEST(Suites, HaveNoLimitForAnswersUnlessOneIsStated) {
  const auto limit = [](std::string_view text) {
    return std::get<ChatSuite>(suite_of(text).settings).max_output_tokens;
  };
  EXPECT_EQ(limit("{name: a, chat: {users: [1]}}"), std::nullopt);
  EXPECT_EQ(limit("{name: a, chat: {users: [1], maxOutputTokens: 2048}}"), 2048);
}

TEST(Soak, IsOneRoundOfTheObjectivesLoad) {
  const Json chat = soak_of("{name: a, extraBody: {top_k: 1}, chat: {users: [8, 64, 32]}}");
  EXPECT_EQ(chat.at("name"), "soak");
  EXPECT_EQ(chat.at("rounds"), 1);
  EXPECT_EQ(chat.at("extraBody"), yaml("top_k: 1"));
  EXPECT_EQ(dig(chat, {"chat", "users"}), yaml("[64]"));
  EXPECT_EQ(dig(chat, {"chat", "window"}), "1h");
  EXPECT_EQ(soak_of("{name: a, arrival: {rates: [2, 0.5]}}").at("arrival"),
            yaml("{rates: [0.5], window: 1h, inputTokens: 1024, outputTokens: 128}"));
  EXPECT_EQ(soak_of("{name: a, prefixCache: {documents: [{tokens: 10, weight: 3}, {tokens: 50}]}}")
                .at("matrix"),
            yaml("{window: 1h, cases: [{inputTokens: 20, outputTokens: 128, concurrency: 8, "
                 "requests: 8}]}"));
  EXPECT_EQ(dig(soak_of(R"({name: a, matrix: {cases: [
    {inputTokens: 1, outputTokens: 1, concurrency: 1, requests: 1},
    {inputTokens: 2, outputTokens: 1, concurrency: 1, requests: 1}]}})"),
                {"matrix", "window"}),
            "30m");
}

TEST(Locations, SplitIntoNameAndPath) {
  using Scheme = Location::Scheme;
  const std::pair<const char*, std::tuple<Scheme, std::string, std::string>> cases[] = {
      {"/m/x", {Scheme::kPath, "", "/m/x"}},
      {"./a://b", {Scheme::kPath, "", "./a://b"}},
      {"hf://org/name:Q4", {Scheme::kHub, "org/name:Q4", ""}},
      {"pvc://claim", {Scheme::kClaim, "claim", ""}},
      {"pvc://claim//a/b/", {Scheme::kClaim, "claim", "a/b"}},
      {"configmap://books/a.txt", {Scheme::kConfigMap, "books", "a.txt"}}};
  for (const auto& [text, wanted] : cases) {
    const Location found = parse_location(text);
    EXPECT_EQ(std::tuple(found.scheme, found.name, found.path), wanted) << text;
  }
  for (const char* bad : {"s3://a/b", "hf://", "pvc:///a", "configmap://a", "configmap://a/b/c"}) {
    EXPECT_THROW(parse_location(bad), BadInput) << bad;
  }
}

TEST(SuiteKinds, HaveOneOrderInTheirThreeLists) {
  const std::pair<SuiteSettings, SuiteKind> kinds[] = {
      {ChatSuite{}, SuiteKind::kChat},
      {PrefixCacheSuite{}, SuiteKind::kPrefixCache},
      {MatrixSuite{}, SuiteKind::kMatrix},
      {ArrivalSuite{}, SuiteKind::kArrival},
      {AcceptanceSuite{}, SuiteKind::kAcceptance},
      {CapacitySuite{}, SuiteKind::kCapacity},
      {FidelitySuite{}, SuiteKind::kFidelity}};
  static_assert(std::extent_v<decltype(kinds)> == std::size(kSuiteTraits));
  for (const auto& [settings, kind] : kinds) {
    EXPECT_EQ(Suite{.settings = settings}.kind(), kind);
    EXPECT_THAT(std::string(traits_of(kind).field),
                ::testing::StrCaseEq(std::string(name_of(kind))));
  }
}

}  // namespace
}  // namespace relayout::api::testing
