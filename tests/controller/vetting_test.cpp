#include "controller/vetting.h"

#include <gmock/gmock.h>

#include "base/yaml.h"

namespace relayout::controller {
namespace {

using ::testing::HasSubstr;

http::Response choice_of(const char* choice) {
  Json body;
  body["choices"].push_back(parse_yaml(choice, "the choice"));
  return {.status = 200, .body = dump(body)};
}

const auto kAnswers = choice_of("{message: {content: Hello}, finish_reason: stop}");
const auto kSaysNothing = choice_of("{message: {content: ' '}, finish_reason: length}");
const auto kStillReasons = choice_of("{message: {reasoning: Well}, finish_reason: length}");
const auto kOnlyReasons = choice_of("{message: {reasoning_content: Hi}, finish_reason: stop}");
const http::Response kRefuses{.status = 400, .body = R"({"error": {"message": "No."}})"};

// The worker gives these replies in turn, and then none.
cluster::Vetting vetted_by(const std::vector<http::Response>& replies) {
  size_t asked = 0;
  return vet_worker({}, [&](const http::FetchRequest&) {
    if (asked == replies.size()) throw Error("timed out");
    return replies[asked++];
  });
}

TEST(Vetting, PassesAWorkerThatAnswersEveryRequest) {
  EXPECT_TRUE(vetted_by({kAnswers, kAnswers, kAnswers}).passed);
  EXPECT_THAT(vetted_by({kAnswers, kAnswers, kSaysNothing}).flaw, HasSubstr("no text"));
  EXPECT_THAT(vetted_by({kRefuses}).flaw, HasSubstr("HTTP 400: \"No.\""));
}

TEST(Vetting, WaitsForAWorkerThatIsBusyOrSilent) {
  for (const cluster::Vetting& vetting : {vetted_by({{.status = 503}}), vetted_by({kAnswers})}) {
    EXPECT_FALSE(vetting.passed);
    EXPECT_EQ(vetting.flaw, "");
  }
}

TEST(Vetting, FailsReasoningOnlyIfItEndsWithoutAnAnswer) {
  const auto given_room = [](std::vector<http::Response> last) {
    last.insert(last.begin(), 3, kStillReasons);
    return vetted_by(last);
  };
  EXPECT_THAT(vetted_by({kOnlyReasons}).flaw, HasSubstr("noAnswer"));
  EXPECT_THAT(given_room({kOnlyReasons}).flaw, HasSubstr("noAnswer"));
  EXPECT_TRUE(given_room({kAnswers}).passed);
  EXPECT_TRUE(given_room({kStillReasons}).passed);
  EXPECT_TRUE(given_room({kRefuses}).passed);
  EXPECT_TRUE(given_room({}).passed);
}

TEST(Vetting, AModelWithoutAChatTemplatePassesUnlessASuiteChats) {
  const auto base_model = [](const http::FetchRequest& request) {
    return request.url == "/v1/completions" ? choice_of("{text: Four}") : kRefuses;
  };
  EXPECT_TRUE(vet_worker({.must_chat = false}, base_model).passed);
  EXPECT_FALSE(vet_worker({.must_chat = true}, base_model).passed);
}

}  // namespace
}  // namespace relayout::controller
