#include <gtest/gtest.h>

#include "base/json.h"
#include "base/text.h"
#include "base/text_file.h"
#include "bench/answers.h"
#include "bench/prose.h"

namespace relayout::bench {
namespace {

std::string repeated(std::string_view unit, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += unit;
  return text;
}

// The limit may fall anywhere, even inside a character.
void expect_no_loop_at_any_cut(std::string_view text) {
  for (size_t size = 1; size <= text.size(); ++size) {
    ASSERT_FALSE(ends_in_loop(text.substr(0, size))) << text.substr(0, size);
  }
}

TEST(Loops, OfAnySizeAndScriptAreFoundWhereverTheyAreCut) {
  const std::string paragraph = generate_prose(3, 700) + "\n\n";
  for (const std::string_view unit : std::initializer_list<std::string_view>{
           "!", "\n", " the", "🙂", "Wait, let me check that again. ", "这个问题的答案是，",
           "Я не знаю. ", "لا أعرف. ", paragraph}) {
    const std::string text =
        generate_prose(1, 1500) + repeated(unit, 4 + static_cast<int>(500 / unit.size()));
    for (size_t lost = 0; lost < std::min<size_t>(unit.size(), 40); ++lost) {
      EXPECT_TRUE(ends_in_loop(text.substr(0, text.size() - lost))) << unit << lost;
    }
    EXPECT_TRUE(ends_in_loop(text + "\xef\xbf\xbd")) << unit;
  }
}

TEST(Loops, AreFoundUnderAShortLimit) {
  EXPECT_TRUE(ends_in_loop(repeated("!", 16)));
  EXPECT_TRUE(ends_in_loop("Well. " + repeated("It is Paris. ", 5)));
}

TEST(Loops, MayCountTheirItems) {
  std::string list = "Some ideas:\n";
  for (int i = 1; i <= 30; ++i) list += fmt::format("{}. Go for a walk.\n", i);
  EXPECT_TRUE(ends_in_loop(list));
  EXPECT_TRUE(ends_in_loop(list + "3"));
}

TEST(Loops, OfDigitsOrDotsOnALineOfTheirOwnAreNoItemNumber) {
  for (const std::string_view unit : {"0", ".", "1.", "142857"}) {
    EXPECT_TRUE(ends_in_loop("The result is:\n" + repeated(unit, 200))) << unit;
  }
  expect_no_loop_at_any_cut("The result is:\n1000000000.00");
}

TEST(Loops, ThatTheModelLeftAreNone) {
  EXPECT_FALSE(ends_in_loop(repeated("No. ", 200) + "On second thoughts, yes, and here is why"));
}

TEST(Loops, AreNotSeenInCodeTablesJsonOrChinese) {
  std::string table =
      "| Worker | Ready | Restarts | Errors |\n|--------|-------|----------|--------|\n";
  std::string json = "[\n";
  for (int i = 0; i < 14; ++i) {
    table += fmt::format("| chat-{} | yes   | 0        | 0      |\n", i);
    json += fmt::format(
        "  {{\n    \"id\": {},\n    \"active\": true,\n    \"counts\": [0, 0, 0, 0, 0, 0, 0, 0],\n"
        "    \"owner\": null\n  }},\n",
        i);
  }
  expect_no_loop_at_any_cut(table);
  expect_no_loop_at_any_cut(json);
  expect_no_loop_at_any_cut(R"(This blurs an image in place, and leaves its border alone:

```cpp
// ----------------------------------------------------------------------
constexpr int kKernel[5][5] = {
    {1, 1, 1, 1, 1},
    {1, 1, 1, 1, 1},
    {1, 1, 1, 1, 1},
    {1, 1, 1, 1, 1},
    {1, 1, 1, 1, 1},
};
// ----------------------------------------------------------------------
void blur(Image& image) {
  for (int y = 2; y < image.height - 2; ++y) {
    for (int x = 2; x < image.width - 2; ++x) {
      for (int channel = 0; channel < 3; ++channel) {
        if (image.alpha(x, y) > 0) {
          image.at(x, y, channel) = weighted_sum(image, kKernel, x, y, channel) / 25;
        }
      }
    }
  }
}
```)");
  expect_no_loop_at_any_cut(
      "好的，好的，我们一步一步来。第一步，把米洗干净，泡半个小时。第二步，把水烧开，再把米倒进去。"
      "第三步，用小火慢慢地煮，慢慢地搅，不要让它粘锅。如果太稠，就加一点水；如果太稀，就多煮一会儿"
      "；"
      "如果太淡，就加一点盐。哈哈哈哈，其实一点也不难！\n\n1. 早上喝粥，配咸菜。\n"
      "2. 中午喝粥，配鸡蛋。\n3. 晚上喝粥，配青菜。\n");
  expect_no_loop_at_any_cut(generate_prose(2, 1500));
}

// The file has answers of SmolLM2-135M-Instruct that ran to their limit on the CPU builds of vLLM
// and SGLang. `loops` is model-labelled.
TEST(Loops, OfARealModelAreToldFromItsLongAnswers) {
  const std::string file = read_text_file("tests/bench/real_answers.jsonl");
  std::map<std::pair<std::string, bool>, int> seen;
  for (const std::string_view line : split(trim(file), '\n')) {
    const Json answer = Json::parse(line);
    const std::string text = answer.at("text");
    const bool loops = answer.at("loops");
    EXPECT_EQ(ends_in_loop(text), loops) << text;
    ++seen[{answer.at("engine"), loops}];
  }
  EXPECT_EQ(seen.size(), 4) << "both kinds, from both engines";
}

}  // namespace
}  // namespace relayout::bench
