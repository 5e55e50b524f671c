#include "base/json.h"

#include <gmock/gmock.h>

namespace relayout {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

enum class Mood { kCalm, kVeryBusy };
BOOST_DESCRIBE_ENUM(Mood, kCalm, kVeryBusy)

struct Sample {
  int output_tokens = 7;
  std::optional<Duration> took;
  std::vector<Mood> moods;
  Json extra;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (output_tokens, took, moods, extra))

TEST(Json, DescribedTypesMakeTheRoundTrip) {
  const Json json =
      R"({"outputTokens": 3, "took": "2s", "moods": ["VeryBusy"], "extra": [1]})"_json;
  EXPECT_EQ(Json(json.get<Sample>()), json);
}

TEST(Json, AbsentMembersKeepTheirDefaults) {
  EXPECT_EQ(Json(R"({"later": 1})"_json.get<Sample>()), R"({"outputTokens": 7, "moods": []})"_json);
}

TEST(Json, AWrongValueIsNamed) {
  EXPECT_THAT([] { R"({"moods": ["Sad"]})"_json.get<Sample>(); },
              ThrowsMessage<BadInput>(HasSubstr("moods: \"Sad\"")));
}

TEST(Json, DigsThroughMissingAndMistypedLevels) {
  const Json pod = R"({"spec": {"nodeName": "a", "priority": 3}})"_json;
  EXPECT_EQ(dig_string(pod, {"spec", "nodeName"}), "a");
  EXPECT_EQ(dig_int(pod, {"spec", "priority"}), 3);
  EXPECT_TRUE(dig(pod, {"spec", "nodeName", "deeper"}).is_null());
  EXPECT_EQ(dig_int(pod, {"status", "count"}, -1), -1);
}

TEST(Json, ANumberThatDoesNotFitIsRefusedAndNotCast) {
  for (const char* number : {"2147483648", "-2147483649", "1e300", "18446744073709551615"}) {
    const Json json = {{"outputTokens", Json::parse(number)}};
    EXPECT_THAT([&] { json.get<Sample>(); },
                ThrowsMessage<BadInput>(ContainsRegex("outputTokens: .* is out of range")));
  }
  using Counts = std::map<std::string, std::optional<std::vector<int>>>;
  EXPECT_NO_THROW(check_integers<Counts>(R"({"a": [2147483647, -2147483648, 3.0]})"_json));
  EXPECT_THROW(check_integers<Counts>(R"({"a": [0, 2147483648.0]})"_json), BadInput);
  EXPECT_NO_THROW(check_integers<uint64_t>(UINT64_MAX));
  EXPECT_THROW(check_integers<uint64_t>(-1), BadInput);
  EXPECT_THROW(check_integers<int64_t>(0x1p63), BadInput);
}

TEST(Json, ANegativeDurationThatWasStoredOpensAgain) {
  EXPECT_EQ(Json(Duration{-90'000}).get<Duration>(), Duration{-90'000});
}

TEST(Json, LimitsCountStructureAndNotText) {
  const JsonLimits limits{.depth = 2, .values = 5};
  EXPECT_EQ(parse_json(R"([["[[,,\"[[,,", "\\"], 1])", "a", limits)[0][1], "\\");
  EXPECT_THAT([&] { parse_json(R"(["\\", [[]]])", "a", limits); },
              ThrowsMessage<BadInput>(HasSubstr("a is nested more than 2 deep")));
  EXPECT_THAT([&] { parse_json("[1, 2, 3, 4, 5]", "a", limits); },
              ThrowsMessage<BadInput>(HasSubstr("a is too large: the limit is 5 values")));
}

TEST(Json, RefusesBottomlessNesting) {
  EXPECT_THAT([] { parse_json(std::string(100000, '['), "a.json"); },
              ThrowsMessage<BadInput>(HasSubstr("a.json is nested")));
}

}  // namespace
}  // namespace relayout
