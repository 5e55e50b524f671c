#include "tests/bench/scripted_server.h"

namespace relayout::bench {
namespace {

using Addressing = ScriptedServer;

TEST_F(Addressing, TakesAServerABaseUrlOrARoute) {
  const std::pair<std::string, std::string> bases[] = {{"", "/v1"},
                                                       {"/v1/", "/v1"},
                                                       {"/v1/completions", "/v1"},
                                                       {"/vllm", "/vllm/v1"},
                                                       {"/api/v3", "/api/v3"},
                                                       {"/v1beta/openai", "/v1beta/openai"},
                                                       {"/llm/chat/completions", "/llm"}};
  for (const auto& [given, base] : bases) {
    Target target(loop_, {.url = url() + given});
    target.ask({{.input = user_says("Why?")}}, {});
    EXPECT_EQ(asked_.back().exchange->request().target, base + "/chat/completions");
  }
}

TEST_F(Addressing, RefusesAQueryWithoutRepeatingIt) {
  using testing::HasSubstr;
  EXPECT_THAT([&] { Target(loop_, {.url = url() + "/v1?key=hunter-2"}); },
              testing::ThrowsMessage<BadInput>(
                  testing::AllOf(HasSubstr("a query"), testing::Not(HasSubstr("hunter-2")))));
}

TEST_F(Addressing, LeavesAConnectionOnWhichALookUpWasRefused) {
  EXPECT_FALSE(target_.look_up("/tokenize", {{"prompt", "a b"}}).answer.is_null());
  EXPECT_TRUE(target_.look_up("/v1/tokenize", {{"prompt", "a b"}}).answer.is_null());
  EXPECT_EQ(server_.connections_accepted(), 1);
  target_.ask({{.input = user_says("Why?")}}, {});
  EXPECT_EQ(server_.connections_accepted(), 2);
}

class SlowLookUps : public ScriptedServer {
 protected:
  results::Run run_matrix() {
    const auto suites = suites_in(
        "{name: m, rounds: 1, matrix: {cases: [{inputTokens: 64, "
        "outputTokens: 4, concurrency: 1, requests: 1}]}}");
    return run_suites(short_timeout_, suites, settings_);
  }
  bool sent_token_ids() const { return asked_.back().opening().is_array(); }

  Target short_timeout_{loop_,
                        {.url = url(), .model = "m", .look_up_timeout = std::chrono::seconds(1)}};
};

TEST_F(SlowLookUps, TokenizingOutlastsOneTimeoutAndAnotherRoutesSilence) {
  ignores_ = {{"/server_info", 2}, {"/tokenize", 1}};
  EXPECT_FALSE(short_timeout_.look_up("/v1/models").inconclusive);
  EXPECT_TRUE(short_timeout_.look_up("/server_info").inconclusive);
  EXPECT_THAT(run_matrix(), testing::Not(HasWarning("Tokenizing failed")));
  EXPECT_TRUE(sent_token_ids());
}

TEST_F(SlowLookUps, ASilentTokenizeRouteIsAWarningAndAMissingOneIsNot) {
  tokenizes_ = false;
  EXPECT_THAT(run_matrix(), testing::Not(HasWarning("Tokenizing failed")));
  tokenizes_ = true;
  ignores_ = {{"/tokenize", 2}};
  EXPECT_THAT(run_matrix(), HasWarning("m: Tokenizing failed (/tokenize: "));
  EXPECT_FALSE(sent_token_ids());
}

TEST_F(SlowLookUps, AServerThatWasNeverHeardIsWaitedForOnce) {
  ignores_ = {{"/v1/models", 1}};
  EXPECT_TRUE(short_timeout_.look_up("/v1/models").inconclusive);
  EXPECT_TRUE(short_timeout_.look_up("/version").inconclusive);
  EXPECT_EQ(server_.connections_accepted(), 1);
}

}  // namespace
}  // namespace relayout::bench
