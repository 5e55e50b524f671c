#include <filesystem>
#include <set>

#include "base/encoding.h"
#include "base/text_file.h"
#include "results/bench_request.h"
#include "tests/bench/scripted_server.h"

namespace relayout::bench {
namespace {

using testing::HasSubstr;

class Suites : public ScriptedServer {
 protected:
  ~Suites() override { std::filesystem::remove(file_); }

  // An hour's chat, interrupted at the request after the first `count`: no clock decides.
  results::Round chat_for(size_t count, std::string_view fields, std::string_view more = "") {
    const auto inner = script_;
    script_ = [=, this](const Asked& asked) {
      asked_.size() > count ? target_.interrupt() : inner(asked);
    };
    return only_round(fmt::format(
        "{{name: c, {} chat: {{users: [1], warmup: 0s, window: 1h, {}}}}}", more, fields));
  }

  void state_context(int tokens) {
    pages_["/v1/models"] = {{"data", Json::array({{{"id", "m"}, {"max_model_len", tokens}}})}};
  }

  std::string file_ = testing::TempDir() + "bench-" + random_key();
};

TEST_F(Suites, ChatKeepsOnlyTheVisibleAnswerInOneSession) {
  script_ = [](const Asked& asked) { answer(asked, "<think>Hm.</think>\nSure."); };
  const results::Round round =
      chat_for(6, "turns: 3, documents: [{tokens: 500}]", "extraBody: {temperature: 0.5},");
  const Json& third = asked_[2].body["messages"];
  ASSERT_EQ(third.size(), 5);
  EXPECT_EQ(third[0], asked_[0].body["messages"][0]);
  EXPECT_EQ(third[1], (Json{{"role", "assistant"}, {"content", "Sure."}}));
  EXPECT_NE(third[2], third[4]);
  EXPECT_EQ(asked_[2].session(), asked_[0].session());
  EXPECT_EQ(asked_[2].body["temperature"], 0.5);
  EXPECT_FALSE(asked_[2].body.contains("ignore_eos"));

  EXPECT_EQ(asked_[3].body["messages"].size(), 1);
  EXPECT_NE(asked_[3].session(), asked_[0].session());
  EXPECT_NE(word_ids(asked_[3].opening())[0], word_ids(asked_[0].opening())[0]);
  EXPECT_NEAR(words_in(asked_[0].opening()), 510, 25);

  ASSERT_EQ(round.by_turn.size(), 2);
  EXPECT_EQ(round.by_turn[0].answers, 2);
  EXPECT_EQ(round.by_turn[1].answers, 4);
  EXPECT_EQ(round.by_document.at(0).document_tokens, 500);
  EXPECT_EQ(round.finish_reasons, (results::Counts{{"stop", 6}}));
}

TEST_F(Suites, ChatStartsAnewAfterAnInvalidAnswer) {
  script_ = [this](const Asked& asked) { answer(asked, asked_.size() == 2 ? "" : "Yes."); };
  EXPECT_EQ(chat_for(3, "documents: [{tokens: 50}]").valid, 2);
  EXPECT_EQ(asked_[2].body["messages"].size(), 1);
}

TEST_F(Suites, ChatCutsDocumentsFromACorpus) {
  std::string book;
  for (int i = 0; i < 300; ++i) book += fmt::format("word{:03} ", i);
  write_file(file_, book);
  chat_for(1, fmt::format("corpus: {}, documents: [{{tokens: 100}}]", file_));
  const std::string opening = asked_[0].opening();
  const size_t start = opening.find("word");
  const std::string document = opening.substr(start, opening.find("\n\n") - start);
  EXPECT_THAT(book, HasSubstr(document));
  EXPECT_NEAR(word_ids(document).size(), 100, 1);
}

TEST_F(Suites, ChatReplaysConversationsWithTheModelsOwnAnswers) {
  write_file(file_,
             R"({"conversations": [{"from": "human", "value": "One?"}, )"
             R"({"from": "gpt", "value": "Recorded."}, {"from": "human", "value": "Two?"}]})");
  chat_for(2, "conversations: " + file_);
  const Json& messages = asked_[1].body["messages"];
  EXPECT_THAT(messages[0]["content"].get<std::string>(), testing::MatchesRegex(".[0-9]+. One."));
  EXPECT_EQ(messages[1]["content"], "Yes.");
  EXPECT_EQ(messages[2]["content"], "Two?");
}

TEST_F(Suites, ChatSendsARecordedResultAfterItsOwnCall) {
  write_file(file_,
             R"({"tools": [{"name": "f"}], "messages": [{"role": "user", "content": "One?"}, )"
             R"({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f"}}]}, )"
             R"({"role": "tool", "tool_call_id": "c", "content": "17"}]})");
  chat_for(2, "conversations: " + file_);
  const Json& body = asked_[1].body;
  ASSERT_EQ(body["messages"].size(), 3);
  EXPECT_EQ(body["messages"][1]["tool_calls"][0]["id"], "c");
  EXPECT_EQ(body["messages"][2]["content"], "17");
  EXPECT_EQ(body["tools"][0]["function"]["name"], "f");
}

TEST_F(Suites, ChatAsksForTheDefaultLimitWhereTheContextHoldsIt) {
  state_context(32768);
  chat_for(2, "documents: [{tokens: 4096}]");
  for (const Asked& asked : asked_) EXPECT_EQ(asked.body["max_tokens"], 16384);
}

TEST_F(Suites, ChatTakesWhatAShortContextLeavesAndStartsAnewWhenItIsFull) {
  state_context(2048);
  std::string long_answer;
  for (int i = 0; i < 500; ++i) long_answer += "word ";
  script_ = [&](const Asked& asked) { answer(asked, long_answer, {{"completion_tokens", 500}}); };
  EXPECT_EQ(chat_for(4, "turns: 6, documents: [{tokens: 500}]").valid, 4);
  for (const Asked& asked : asked_) EXPECT_FALSE(asked.body.contains("max_tokens"));
  EXPECT_EQ(asked_[2].body["messages"].size(), 5);
  EXPECT_EQ(asked_[3].body["messages"].size(), 1);
}

TEST_F(Suites, ChatLearnsOfAnUnstatedContextFromARefusal) {
  script_ = [](const Asked& asked) {
    if (!asked.body.contains("max_tokens")) return answer(asked);
    asked.exchange->reply(http::error_response(400, "", "too long"));
  };
  EXPECT_EQ(chat_for(3, "documents: [{tokens: 50}]").valid, 2);
}

TEST_F(Suites, ChatKeepsAStatedLimit) {
  state_context(4096);
  chat_for(1, "maxOutputTokens: 2048, documents: [{tokens: 50}]");
  EXPECT_EQ(asked_[0].body["max_tokens"], 2048);
}

TEST_F(Suites, ACutPromptIsSeenInEveryKindThatSizedIt) {
  script_ = [](const Asked& asked) { answer(asked, "Yes.", {{"prompt_tokens", 512}}); };
  for (const char* kind :
       {"matrix: {cases: [{inputTokens: 4096, outputTokens: 4, concurrency: 1, requests: 2}]}",
        "prefixCache: {concurrency: 1, repeats: 2, documents: [{tokens: 4096}]}"}) {
    EXPECT_EQ(only_round(fmt::format("{{name: s, rounds: 1, {}}}", kind)).invalid,
              (results::Counts{{"wrongPrompt", 2}}))
        << kind;
  }
  EXPECT_EQ(chat_for(2, "documents: [{tokens: 4096}]").invalid,
            (results::Counts{{"wrongPrompt", 2}}));
}

TEST_F(Suites, ANullInExtraBodyRemovesAFieldAlsoInASweepsOrder) {
  const results::BenchRequest order{
      .suite = suites_in("{name: m, rounds: 1, extraBody: {ignore_eos: null}, matrix: {cases: "
                         "[{inputTokens: 64, outputTokens: 4, concurrency: 1, requests: 1}]}}")
                   .at(0)};
  const api::Suite suite = results::parse_bench_request(results::to_json(order)).suite;
  run_suites(target_, {&suite, 1}, settings_, observer_);
  EXPECT_FALSE(asked_.at(0).body.contains("ignore_eos"));
}

TEST_F(Suites, TheResultNamesTheModelThatAnswered) {
  script_ = [](const Asked& asked) {
    asked.stream(stream::event({{"model", "small"}}) + stream::text("hi") + stream::ending(4));
  };
  const results::Run result = run("{name: a, rounds: 1, acceptance: {checks: [Vision]}}");
  EXPECT_EQ(result.provenance.model, "small");
  EXPECT_THAT(result, HasWarning("answered as small, though m was asked for"));
}

TEST_F(Suites, ChatDrainsWhatOutlastsTheWindowAndWarnsOfIt) {
  observer_.progress = [this](const Progress& progress) {
    if (progress.stage != "draining") return;
    for (const Asked& asked : asked_) answer(asked);
  };
  script_ = [](const Asked&) {};
  const results::Run result =
      run("{name: c, rounds: 1, chat: {users: [1], warmup: 0s, window: 1s}}");
  const results::Round& round = result.cases.at(0).rounds.at(0);
  EXPECT_EQ(result.cases[0].name, "users=1");
  EXPECT_EQ(round.duration_seconds, 1);
  EXPECT_EQ(round.valid, 1);
  EXPECT_EQ(round.drained, 1);
  EXPECT_EQ(round.output_tokens_per_second, 0);
  EXPECT_THAT(result, HasWarning("No answer ended inside the window"));
}

TEST_F(Suites, ChatWaitsOutTheThinkTime) {
  run("{name: c, rounds: 1, chat: {users: [1], warmup: 0s, window: 500ms, thinkTime: 1h}}");
  EXPECT_EQ(asked_.size(), 1);
}

TEST_F(Suites, BadInputIsRefusedBeforeAnyLoad) {
  const std::pair<const char*, const char*> cases[] = {
      {"chat: {users: [1], corpus: /no/such/book}", "suite b: corpus: "},
      {"chat: {users: [1], corpus: /dev/null}", "has no text"},
      {"chat: {users: [1], conversations: 'pvc://a/b'}", "only a sweep's Job can read"},
      {"chat: {users: [1]}, extraBody: {stream: false}", "extraBody.stream"}};
  for (const auto& [fields, message] : cases) {
    const std::string yaml =
        fmt::format("[{{name: a, prefixCache: {{}}}}, {{name: b, {}}}]", fields);
    EXPECT_THAT([&] { run(yaml); }, testing::ThrowsMessage<BadInput>(HasSubstr(message)));
    EXPECT_TRUE(asked_.empty());
  }
}

constexpr char kMatrix[] =
    "{name: m, rounds: 2, matrix: {cases: "
    "[{inputTokens: 1000, outputTokens: 8, concurrency: 3, requests: 6}]}}";

TEST_F(Suites, MatrixSendsExactLengthsThatNoCacheHasSeen) {
  const results::Run result = run(kMatrix);
  EXPECT_EQ(result.cases.at(0).name, "in=1000,out=8,c=3");
  ASSERT_EQ(result.cases[0].rounds.size(), 2);
  for (const results::Round& round : result.cases[0].rounds) {
    EXPECT_EQ(round.requests, 6);
    EXPECT_EQ(round.prompt_tokens, 6000);
    EXPECT_EQ(round.output_tokens, 48);
    EXPECT_EQ(round.warmup->requests, 3);
  }
  std::set<std::vector<int64_t>> beginnings;
  for (const Asked& asked : asked_) {
    EXPECT_EQ(asked.body["ignore_eos"], true);
    beginnings.emplace(asked.opening().begin(), asked.opening().begin() + 8);
  }
  EXPECT_EQ(beginnings.size(), 18);
  EXPECT_LE(server_.connections_accepted(), 9) << "connections are reused";
}

TEST_F(Suites, FingerprintsFollowThePlanAndNotTheColdPrefix) {
  const auto planned = [this] {
    std::multiset<std::vector<int64_t>> prompts;
    for (const Asked& one : asked_)
      prompts.emplace(one.opening().begin() + 12, one.opening().end());
    return prompts;
  };
  const std::string fingerprint = only_round(kMatrix).fingerprint;
  const auto prompts = planned();
  EXPECT_EQ(only_round(kMatrix).fingerprint, fingerprint);
  EXPECT_EQ(planned(), prompts);

  const std::string hotter = std::string(kMatrix).insert(1, "extraBody: {temperature: 2}, ");
  EXPECT_NE(only_round(hotter).fingerprint, fingerprint);
  tokenizes_ = false;
  EXPECT_NE(only_round(kMatrix).fingerprint, fingerprint) << "text is other work than token ids";
  tokenizes_ = true;
  settings_.seed = 2;
  EXPECT_NE(only_round(kMatrix).fingerprint, fingerprint);
  EXPECT_NE(planned(), prompts);
}

TEST_F(Suites, SizesComeFromUsageWithoutATokenizeRoute) {
  tokenizes_ = false;
  const results::Round measured = only_round(kMatrix);
  EXPECT_NEAR(*measured.prompt_tokens, 6000, 180);
  const results::Round small = only_round(
      "{name: m, rounds: 1, matrix: {cases: "
      "[{inputTokens: 64, outputTokens: 4, concurrency: 1, requests: 50}]}}");
  EXPECT_NEAR(*small.prompt_tokens, 3200, 160);

  script_ = [](const Asked& asked) { answer(asked, "Yes.", {{"prompt_tokens", 7}}); };
  const results::Run guessed = run(kMatrix);
  EXPECT_THAT(guessed, HasWarning("sized at 4 bytes a token"));
  EXPECT_THAT(guessed, HasWarning("counted 7 tokens in a prompt, not 1,000"));
  EXPECT_NE(guessed.cases.at(0).rounds.at(0).fingerprint, measured.fingerprint);
}

TEST_F(Suites, PrefixCacheIsAllMissesAndThenAllHits) {
  std::set<std::string> cache;
  script_ = [&](const Asked& asked) {
    const bool hit = !cache.insert(asked.session() + dump(asked.opening())).second;
    const int64_t cached = hit ? words_in(asked.opening()) : 0;
    answer(asked, "Yes.", {{"prompt_tokens_details", {{"cached_tokens", cached}}}});
  };
  const results::Run result =
      run("{name: p, rounds: 2, prefixCache: {concurrency: 4, repeats: 3, outputTokens: 32, "
          "documents: [{tokens: 100}, {tokens: 300}]}}");
  EXPECT_EQ(result.cases.at(0).kind, api::SuiteKind::kPrefixCache);
  for (const int number : {0, 1}) {
    const results::Round& cold = results::find_case(result, "p", "cold")->rounds.at(number);
    const results::Round& warm = results::find_case(result, "p", "warm")->rounds.at(number);
    EXPECT_EQ(cold.valid, 12);
    EXPECT_EQ(cold.warmup->requests, 8);
    EXPECT_EQ(cold.cached_tokens, 0);
    EXPECT_EQ(warm.prompt_tokens, cold.prompt_tokens);
    EXPECT_EQ(warm.output_tokens, cold.output_tokens);
    EXPECT_EQ(warm.cached_tokens, warm.prompt_tokens);
  }
}

TEST_F(Suites, ArrivalsNeverWaitForAReply) {
  // After the warm-up's one request, nothing is answered until all 20 have come.
  script_ = [this](const Asked& asked) {
    if (asked_.size() == 1) answer(asked);
    if (asked_.size() < 21) return;
    for (size_t i = 1; i < 21; ++i) answer(asked_[i]);
  };
  const results::Run result =
      run("{name: a, rounds: 1, arrival: {rates: [50], window: 400ms, inputTokens: 32, "
          "outputTokens: 4, goodput: {maxLatency: 100ms}}}");
  const results::Round& round = result.cases.at(0).rounds.at(0);
  EXPECT_EQ(result.cases[0].name, "rate=50");
  EXPECT_EQ(round.valid, 20);
  EXPECT_EQ(round.arrivals->sent_rate, 50);
  EXPECT_LT(round.arrivals->good_percent, 100);
}

class Acceptance : public Suites {
 protected:
  Acceptance() {
    script_ = [this](const Asked& asked) {
      const std::string messages = dump(asked.body["messages"]);
      if (asked.body.contains("tools") && asked.body["messages"].size() == 1) {
        const Json function = {{"name", "get_weather"}, {"arguments", arguments_}};
        const Json call = {{"index", 0}, {"id", "c1"}, {"function", function}};
        return asked.stream(stream::delta("tool_calls", Json::array({call})) + stream::ending(9));
      }
      for (const auto& [cue, text] : answers_) {
        if (messages.find(cue) != std::string::npos) return answer(asked, text);
      }
      FAIL() << messages;
    };
  }

  results::Acceptance check(std::string_view name) {
    const std::string yaml =
        fmt::format("{{name: a, rounds: 1, acceptance: {{checks: [{}]}}}}", name);
    return only_round(yaml).acceptance.value();
  }

  std::string arguments_ = R"({"city": "Lisbon"})";
  std::map<std::string, std::string> answers_ = {{R"("tool_call_id":"c1")", "It is 17 °C."},
                                                 {"this image", "Red."},
                                                 {"first image", "Blue, then green."},
                                                 {"17 + 25", "42"},
                                                 {"France", "Paris"},
                                                 {"lighthouse", "lighthouse"},
                                                 {"Count", "1, 2, 3, 4, 5, 6, 7, 8, 9, 10"}};
};

TEST_F(Acceptance, PassesAModelThatWorks) {
  for (const char* name : {"Tools", "Vision", "KnownAnswers"}) {
    EXPECT_TRUE(check(name).passed) << name;
  }
}

TEST_F(Acceptance, FitsAShortContext) {
  state_context(2048);
  EXPECT_TRUE(check("KnownAnswers").passed);
  for (const Asked& asked : asked_) EXPECT_FALSE(asked.body.contains("max_tokens"));
  state_context(8192);
  check("KnownAnswers");
  EXPECT_EQ(asked_.at(0).body["max_tokens"], 2048);
}

TEST_F(Acceptance, SaysWhatWentWrong) {
  const auto fault = [this](const char* name) {
    const results::Acceptance verdict = check(name);
    return verdict.passed ? "" : verdict.detail;
  };
  answers_[R"("tool_call_id":"c1")"] = "I cannot know.";
  EXPECT_THAT(fault("Tools"), HasSubstr("tool result: expected 17"));
  arguments_ = R"({"city": "Lisb)";
  EXPECT_THAT(fault("Tools"), HasSubstr("the arguments are not JSON"));
  answers_["first image"] = "Green, then blue.";
  EXPECT_THAT(fault("Vision"), HasSubstr("two images: expected blue and green"));
  answers_["France"] = "Paris" + std::string(80, '!');
  answers_["Count"] = "";
  EXPECT_THAT(fault("KnownAnswers"), testing::AllOf(HasSubstr("fact: the answer repeats itself"),
                                                    HasSubstr("counting: emptyText")));
}

}  // namespace
}  // namespace relayout::bench
