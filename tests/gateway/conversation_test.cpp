#include "gateway/conversation.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <random>

#include "base/json.h"

namespace relayout::gateway {
namespace {

Conversation scan_text(std::string text) {
  const size_t size = text.size();
  text.append(kScanPadding, '"');
  return scan(std::string_view(text).substr(0, size)).value_or(Conversation{});
}

bool follows(const Conversation& later, const Conversation& first) {
  return first.whole != 0 && std::ranges::count(later.earlier, first.whole) == 1;
}

// Makes up chats, and writes each out as one of the many clients might.
class ChatMaker {
 public:
  explicit ChatMaker(unsigned seed) : random_(seed) {}

  Json question() {
    const Json image = {{"type", "image_url"}, {"image_url", {{"url", text()}, {"detail", "low"}}}};
    switch (pick(3)) {
      case 0:
        return {{"role", "tool"}, {"tool_call_id", text()}, {"content", text()}};
      case 1:
        return {{"role", "user"}, {"content", {{{"type", "text"}, {"text", text()}}, image}}};
      default:
        return {{"role", "user"}, {"content", text()}};
    }
  }

  Json answer() {
    if (pick(3) > 0) return {{"role", "assistant"}, {"content", text()}};
    const Json call = {{"id", text()}, {"function", {{"name", "f"}, {"arguments", "{}"}}}};
    return {{"role", "assistant"}, {"content", nullptr}, {"tool_calls", Json::array({call})}};
  }

  std::string request(Json messages) {
    for (Json& message : messages) restyle(message);
    return write(
        {{"model", "m"}, {"messages", messages}, {"seed", pick(99)}, {"stop", {"]", "}"}}});
  }

  size_t pick(size_t count) { return random_() % count; }

 private:
  std::string text() {
    constexpr const char* kWords[] = {"word ", "слово", "言葉", "🙂",  "\"",
                                      "\\",    "\n",    "}]",   "كلمة"};
    std::string text = std::to_string(random_());
    for (size_t i = pick(4) == 0 ? pick(600) : pick(8); i > 0; --i) text += kWords[pick(9)];
    return text;
  }

  void restyle(Json& message) {
    Json& content = message["content"];
    if (message["role"] == "assistant") {
      if (pick(2)) message[pick(2) ? "reasoning" : "reasoning_content"] = text();
      if (pick(2) && content.is_string()) {
        content = "<think>" + text() + "</think>\n\n" + content.get<std::string>();
      }
    }
    if (pick(2) && content.is_string())
      content = Json::array({{{"type", "text"}, {"text", content}}});
    if (pick(2) && content.is_array()) content.back()["cache_control"] = {{"type", "ephemeral"}};
  }

  std::string write(const Json& value) {
    if (value.is_primitive()) return value.dump(-1, ' ', pick(2) == 0) + std::string(pick(2), ' ');
    std::vector<std::string> members;
    for (const auto& [key, member] : value.items()) {
      members.push_back((value.is_object() ? write(key) + ":" : "") + write(member));
    }
    if (value.is_array()) return fmt::format("[{}]", fmt::join(members, ",\n"));
    std::ranges::shuffle(members, random_);
    return fmt::format("{{{}}}", fmt::join(members, ", "));
  }

  std::mt19937 random_;
};

TEST(Scanner, AFollowUpIsRecognisedHoweverItIsWritten) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    ChatMaker maker(seed);
    Json messages = Json::array({maker.question()});
    Conversation previous = scan_text(maker.request(messages));
    EXPECT_TRUE(previous.earlier.empty());
    for (int turn = 0; turn < 5; ++turn) {
      messages.push_back(maker.answer());
      for (size_t i = maker.pick(2); i < 2; ++i) messages.push_back(maker.question());
      const Conversation current = scan_text(maker.request(messages));
      ASSERT_TRUE(follows(current, previous));
      EXPECT_EQ(current.earlier.front(), previous.whole);
      EXPECT_THAT(current.prefixes, testing::IsSupersetOf(previous.prefixes));
      EXPECT_EQ(scan_text(maker.request(messages)), current);

      Json another = messages;
      another[0] = maker.question();
      EXPECT_FALSE(follows(scan_text(maker.request(another)), previous));
      previous = current;
    }
  }
}

TEST(Scanner, KnowsOtherKindsOfHistory) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"input":"hi","instructions":"be brief"})",
       R"({"instructions":"be brief","input":[
           {"role":"user","content":[{"type":"input_text","text":"hi"}]},
           {"type":"reasoning","content":[{"type":"reasoning_text","text":"hm"}]},
           {"type":"function_call","call_id":"1"},
           {"type":"function_call_output","call_id":"1","output":"4"}]})"},
      {R"({"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"Dear"}]})",
       R"({"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"Dear you"},
                       {"role":"user","content":"more"}]})"},
      {R"({"messages":[{"role":"user","content":"half \ud83d"}]})",
       R"({"messages":[{"content":"half \ud83d" ,"role":"user"},{"role":"assistant"},{}]})"},
      {dump({{"prompt", std::string(3000, 'a')}}),
       dump({{"prompt", Json::array({std::string(3000, 'a') + std::string(500, 'b'), "x"})}})},
      {dump({{"prompt", std::vector<int>(500, 7)}}), dump({{"prompt", std::vector<int>(900, 7)}})}};
  for (const auto& [first, second] : cases) {
    EXPECT_TRUE(follows(scan_text(second), scan_text(first))) << first;
  }
}

TEST(Scanner, AnImageTellsConversationsApart) {
  const auto with_image = [](std::string_view url) {
    return scan_text(fmt::format(
        R"({{"messages":[{{"role":"user","content":[{{"image_url":{{"url":"{}"}}}}]}}]}})", url));
  };
  EXPECT_NE(with_image("a").whole, with_image("b").whole);
}

TEST(Scanner, WhatIsNotARequestHasNoKeys) {
  for (const std::string& body : std::vector<std::string>{
           "", " ", "null", "[]", "{", R"({"messages":[{"role":"user")", R"({"messages":7})",
           R"({"messages":[{"content":[}]]})", R"({"prompt":"short"})", "{\"prompt\":\"\xff\"}",
           R"({"prompt":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}"}) {
    EXPECT_EQ(scan_text(body), Conversation{}) << body.substr(0, 40);
  }
}

TEST(Conversation, ABillingLinesNonceMakesNoDifference) {
  const auto request = [](int nonce, std::string_view prompt, bool as_block) {
    const std::string line =
        fmt::format("x-anthropic-billing-header: cc_version=2; cch={};", nonce);
    const Json blocks = {{{"type", "text"}, {"text", line}}, {{"type", "text"}, {"text", prompt}}};
    const Json system = as_block ? blocks : Json(fmt::format("{}\n{}", line, prompt));
    const Json messages = Json::array({{{"role", "user"}, {"content", "hi"}}});
    return scan_text(dump({{"system", system}, {"messages", messages}}));
  };
  for (const bool as_block : {true, false}) {
    EXPECT_EQ(request(1, "Be brief.", as_block), request(2, "Be brief.", as_block));
    EXPECT_NE(request(1, "Be brief.", as_block), request(1, "Be bold.", as_block));
  }
}

}  // namespace
}  // namespace relayout::gateway
