#include "bench/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "base/encoding.h"
#include "base/random.h"
#include "bench/answers.h"
#include "bench/conversations.h"
#include "bench/corpus.h"
#include "bench/png.h"
#include "bench/prose.h"

namespace relayout::bench {
namespace {

TEST(Random, IsSplitMix64) {
  Random random({});
  EXPECT_EQ(random.next(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.next(), 0x6e789e6aa1b965f4);
}

// Results of earlier releases compare only while this holds.
TEST(Prose, IsTheSameEverywhere) {
  EXPECT_EQ(short_hash(generate_prose(1, 20000)), "9675263664c36554");
  EXPECT_NE(generate_prose(1, 100), generate_prose(2, 100));
  EXPECT_FALSE(repeats_itself(generate_prose(1, 5000)));
}

TEST(Plan, DealsDocumentSizesByWeight) {
  const std::vector<api::Document> documents = {{100, 4}, {200, 3}, {300, 1}};
  std::map<int, int> among_users;
  for (int user = 0; user < 32; ++user)
    ++among_users[plan_document(7, documents, 32, user, 3).tokens];
  EXPECT_EQ(among_users, (std::map<int, int>{{100, 16}, {200, 12}, {300, 4}}));

  std::map<int, int> over_time;
  for (int n = 0; n < 80; ++n) ++over_time[plan_document(7, documents, 1, 0, n).tokens];
  EXPECT_NEAR(over_time[100], 40, 2);
  EXPECT_NEAR(over_time[300], 10, 2);
}

TEST(Plan, SpacesArrivalsExponentially) {
  const auto times = plan_arrivals(1, 100, std::chrono::seconds(200));
  ASSERT_EQ(times.size(), 20000);
  double over_the_mean = 0;
  for (size_t i = 1; i < times.size(); ++i) {
    over_the_mean += times[i] - times[i - 1] > std::chrono::milliseconds(10) ? 1 : 0;
  }
  EXPECT_NEAR(over_the_mean / 20000, std::exp(-1), 0.01);
  EXPECT_LT(times.back(), std::chrono::seconds(200));
}

TEST(Corpus, FollowsTheDensityOfEachStretch) {
  std::string text;
  for (int i = 0; i < 4000; ++i) text += "a ";
  for (int i = 0; i < 1000; ++i) text += "bbbbbbb ";
  const Corpus corpus(text, {1.0 / 2, 1.0 / 8});
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const std::string document = corpus.cut(Random{seed}.next(), 900);
    EXPECT_NEAR(std::ranges::count(document, ' '), 900, 2);
  }
  EXPECT_NEAR(std::ranges::count(corpus.cut(0, 12000), ' '), 12000, 2);
}

TEST(Corpus, NeverCutsInsideACharacter) {
  std::string text;
  for (int i = 0; i < 5000; ++i) text += "漢";
  for (const auto sample : Corpus::samples(text, 7, 1000)) EXPECT_EQ(sample.size() % 3, 0);
  const Corpus corpus(text, {0.37});
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const std::string document = corpus.cut(Random{seed}.next(), 100);
    EXPECT_TRUE(document.starts_with("漢") && document.ends_with("漢"));
  }
}

TEST(Conversations, AreTheSameInEveryForm) {
  const std::string openai =
      R"({"messages": [{"role": "system", "content": "s"}, )"
      R"({"role": "user", "content": "q1"}, {"role": "assistant"}, )"
      R"({"role": "tool", "content": "t"}, {"role": "user", "content": "q2"}]})";
  const std::string sharegpt =
      R"({"conversations": [{"from": "system", "value": "s"}, )"
      R"({"from": "gpt", "value": "Hi"}, {"from": "human", "value": "q1"}, )"
      R"({"from": "gpt", "value": "a"}, {"from": "human", "value": "q2"}]})";
  const Json expected = Json::parse(R"([
      [{"role": "system", "content": "s"}, {"role": "user", "content": "q1"}],
      [{"role": "user", "content": "q2"}]])");
  for (const std::string& text : {openai, "\n" + sharegpt + "\n{\"messages\": []}\n",
                                  "[\n" + sharegpt + "\n]", R"({"body": )" + openai + "}"}) {
    const std::vector<Conversation> all = parse_conversations(text, "f");
    ASSERT_EQ(all.size(), 1) << text;
    EXPECT_EQ(Json(all[0].script), expected) << text;
  }
}

TEST(Conversations, KeepTheirSystemPromptToolsAndCalls) {
  const Json anthropic = Json::parse(R"({"system": "s",
      "tools": [{"name": "f", "input_schema": {"type": "object"}}],
      "messages": [{"role": "user", "content": "q"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "call00001", "name": "f", "input": {"a": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call00001", "content": "r"}]}]})");
  const Json sharegpt = Json::parse(R"({"system": "s",
      "tools": "[{\"name\": \"f\", \"parameters\": {\"type\": \"object\"}}]",
      "conversation": [{"from": "human", "value": "q"},
        {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"a\": 1}}"},
        {"from": "observation", "value": "r"}]})");
  const Json openai = Json::parse(R"({
      "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
      "messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "q"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "call00001", "type": "function",
          "function": {"name": "f", "arguments": "{\"a\":1}"}}]},
        {"role": "tool", "tool_call_id": "call00001", "content": "r"}]})");
  const Json& sent = openai["messages"];
  const Script turns{{sent[0], sent[1]}, {sent[2], sent[3]}};
  for (const Json& line : {openai, anthropic, sharegpt}) {
    const Conversation conversation = parse_conversations(dump(line), "f").at(0);
    EXPECT_EQ(Json(conversation.script), Json(turns)) << line;
    EXPECT_EQ(conversation.tools, openai["tools"]) << line;
  }
}

TEST(Conversations, NameTheLineThatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"\n{oops", "f:2"},
      {R"({"text": "hi"})", "f:1: expected an object with a list"},
      {R"({"messages": [{"role": "robot"}]})", R"(f:1: a message's role is "robot")"},
      {R"({"messages": [{"role": "user", "content": 3}]})", "f:1: a user message needs a text"},
      {R"({"messages": [], "tools": 3})", R"(f:1: "tools" must be a list)"},
      {"", "f: no conversation"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([text = text] { parse_conversations(text, "f"); },
                testing::ThrowsMessage<BadInput>(testing::HasSubstr(message)));
  }
}

TEST(Conversations, AreRefusedPastTheLimits) {
  std::string parts;
  for (int i = 0; i < 1'000'000; ++i) parts += "0,";
  const std::string half = R"({"messages": [{"role": "user", "content": [)" + parts + "0]}]}\n";
  const std::pair<std::string, const char*> cases[] = {
      {std::string(1'000'001, '\n'), "f: it is over the limit of 1,000,000 lines"},
      {half + half, "f:2: the messages so far are over the limit of 2,000,000 JSON values"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([&text = text] { parse_conversations(text, "f"); },
                testing::ThrowsMessage<BadInput>(testing::HasSubstr(message)));
  }
}

TEST(Png, HasTheChunksOfTheStandard) {
  using namespace std::string_literals;
  const std::string png = solid_png({.red = 255}, 1);
  EXPECT_THAT(png, testing::StartsWith("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\2\0\0\0"
                                       "\x90wS\xde"s));
  EXPECT_THAT(png, testing::EndsWith("IEND\xae\x42\x60\x82"));
}

TEST(Answers, NeedWholeWordsInOrder) {
  const std::vector<std::string> words = {"blue", "17"};
  EXPECT_TRUE(mentions_in_order("**Blue**, and 17°C", words));
  EXPECT_FALSE(mentions_in_order("17, blue", words));
  EXPECT_FALSE(mentions_in_order("blue 170", words));
}

TEST(Answers, RepetitionIsALongLoop) {
  std::string loop = "Paris.";
  for (int i = 0; i < 8; ++i) loop += " It is Paris.";
  EXPECT_TRUE(repeats_itself(loop));
  EXPECT_TRUE(repeats_itself(std::string(60, '!')));
  EXPECT_FALSE(repeats_itself("No, no, no. It is 1000000000."));
}

}  // namespace
}  // namespace relayout::bench
