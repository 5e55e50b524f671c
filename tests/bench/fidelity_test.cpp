#include "bench/logprobs.h"
#include "tests/bench/scripted_server.h"

namespace relayout::bench {
namespace {

constexpr char kTwoSizes[] =
    "{name: f, rounds: 2, extraBody: {temperature: 1}, fidelity: {prompts: 4, outputTokens: 2, "
    "documents: [{tokens: 64}, {tokens: 512}]}}";

class FidelitySuite : public ScriptedServer {
 protected:
  static void refuse(const Asked& asked, int status, std::string_view why) {
    asked.exchange->reply(http::error_response(status, "refused", std::string(why)));
  }
  std::vector<std::string> prompts() const {
    std::vector<std::string> all;
    for (const Asked& asked : asked_) all.push_back(asked.opening());
    return all;
  }
};

results::Continuation two_tokens_with(std::vector<std::string> logprobs) {
  Reply reply{.output = "a b", .logprobs = std::move(logprobs)};
  reply.record.output_tokens = 2;
  return continuation_of(reply);
}

TEST(Logprobs, ReadAlikeInBothForms) {
  const auto columns = two_tokens_with({R"({"tokens": ["a", " b"], "token_logprobs": [-0.5, 0],
      "top_logprobs": [{"z": -3, "a": -0.5, "y": -2, "x": null}, null]})"});
  const auto entries =
      two_tokens_with({R"({"content": [{"token": "a", "logprob": -0.5, "top_logprobs": [
          {"token": "y", "logprob": -2}, {"token": "z", "logprob": -3}]}]})",
                       R"({"content": [{"token": " b", "logprob": -0.0}]})"});
  EXPECT_EQ(Json(columns), Json(entries));
  ASSERT_EQ(columns.positions.size(), 2);
  EXPECT_EQ(columns.positions[0].tokens.size(), 3);
  EXPECT_EQ(columns.positions[0].probability_of(results::token_hash("y")), 0.1353);
}

TEST(Logprobs, AreDroppedWhenBrokenOrTooFew) {
  for (const char* value : {"null", "3.5", "\"NaN\""}) {
    const auto read = two_tokens_with(
        {fmt::format(R"({{"tokens": ["a", "b"], "token_logprobs": [-1, {}]}})", value)});
    EXPECT_TRUE(read.broken && read.positions.empty()) << value;
  }
  for (const char* text : {R"({"tokens": ["a"], "token_logprobs": [-1]})", R"({"tokens": 7})"}) {
    EXPECT_TRUE(two_tokens_with({text}).positions.empty()) << text;
  }
}

TEST_F(FidelitySuite, SendsEveryServerTheSameGreedyPromptsTwice) {
  const results::Run result = run(kTwoSizes);
  const std::vector<std::string> first = prompts();
  ASSERT_EQ(first.size(), 1 + 2 * 8);
  std::map<std::string, std::set<std::string>> sessions;
  for (const Asked& asked : std::span(asked_).subspan(1)) {
    EXPECT_EQ(asked.body["temperature"], 0);
    EXPECT_EQ(asked.body["logprobs"], 5);
    sessions[asked.opening()].insert(asked.session());
  }
  EXPECT_EQ(sessions.size(), 8);
  for (const auto& [prompt, used] : sessions) EXPECT_EQ(used.size(), 1);
  EXPECT_NEAR(first[3].size(), 512 * 4.5, 150);
  EXPECT_THAT(first[4].substr(0, first[4].size() - 24),
              testing::HasSubstr(first[4].substr(first[4].size() - 20)));
  EXPECT_THAT(result, HasWarning("left out log-probabilities"));

  tokenizes_ = false;
  run(kTwoSizes);
  EXPECT_THAT(prompts(), testing::UnorderedElementsAreArray(first));
}

TEST_F(FidelitySuite, RepeatsThemAllAtOnce) {
  script_ = [&](const Asked& asked) {
    if (asked_.size() <= 4) return answer(asked);
    if (asked_.size() < 7) return;
    for (const Asked& waiting : std::span(asked_).last(3)) answer(waiting, "Together.");
  };
  const results::Round round =
      only_round("{name: f, rounds: 1, fidelity: {prompts: 3, documents: [{tokens: 64}]}}");
  EXPECT_EQ(round.valid, 6);
  EXPECT_EQ(round.fidelity->samples.at(2).alone->text, "Yes.");
  EXPECT_EQ(round.fidelity->samples.at(2).repeated->text, "Together.");
}

TEST_F(FidelitySuite, MakesDoWithChatAndWithoutLogProbabilities) {
  script_ = [](const Asked& asked) {
    if (asked.body.contains("prompt")) return refuse(asked, 404, "no such route");
    if (asked.body.contains("logprobs")) return refuse(asked, 400, "logprobs are off");
    answer(asked, "The key is sk-secret");
  };
  const results::Run result = run(kTwoSizes);
  EXPECT_THAT(result, HasWarning("only its text can be compared: HTTP 400 logprobs are off"));
  const results::Round& round = result.cases.at(0).rounds.at(0);
  EXPECT_EQ(round.valid, 8);
  EXPECT_EQ(round.fidelity->samples.at(0).alone->text, "The key is [redacted]");
}

TEST_F(FidelitySuite, OneFailedProbeChangesNothing) {
  for (const int status : {500, 503}) {
    script_ = [&](const Asked& asked) {
      if (asked_.size() == 1) return refuse(asked, status, "not now");
      answer(asked);
    };
    run(kTwoSizes);
    EXPECT_EQ(asked_.back().body["logprobs"], 5) << status;
  }
}

TEST_F(FidelitySuite, GivesUpASizeThatHangs) {
  script_ = [&](const Asked& asked) {
    if (words_in(asked.opening()) < 100) answer(asked);
  };
  const results::Round round = only_round(
      "{name: f, rounds: 1, requestTimeout: 1s, fidelity: {prompts: 8, documents: [{tokens: 64}, "
      "{tokens: 512}]}}");
  EXPECT_EQ(round.valid, 8);
  EXPECT_EQ(round.invalid.at("timeout"), 2);
}

TEST_F(FidelitySuite, ALaterPromptMayBeTheFirstThatIsTooLong) {
  script_ = [&](const Asked& asked) {
    if (asked_.size() == 5) return refuse(asked, 400, "too long");
    answer(asked);
  };
  const results::Round round = only_round(kTwoSizes);
  EXPECT_THAT(round.fidelity->skipped, testing::ElementsAre(512));
  EXPECT_EQ(round.valid, round.requests);
}

TEST_F(FidelitySuite, SkipsWhatTheContextDoesNotHoldButNotWhatFails) {
  int status = 400;
  script_ = [&](const Asked& asked) {
    if (words_in(asked.opening()) > 100) return refuse(asked, status, "too long");
    answer(asked);
  };
  results::Round round = only_round(kTwoSizes);
  EXPECT_THAT(round.fidelity->skipped, testing::ElementsAre(512));
  EXPECT_EQ(round.requests, 4);

  status = 500;
  round = only_round(kTwoSizes);
  EXPECT_TRUE(round.fidelity->skipped.empty());
  EXPECT_EQ(round.invalid["httpStatus"], 4);

  pages_["/v1/models"] = Json::parse(R"({"data": [{"id": "m", "max_model_len": 513}]})");
  EXPECT_THAT(run(kTwoSizes), HasWarning("512 tokens were skipped: the context holds 513."));
  EXPECT_EQ(asked_.size(), 1 + 2 * 4);
}

}  // namespace
}  // namespace relayout::bench
