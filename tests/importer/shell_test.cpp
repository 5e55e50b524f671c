#include "importer/shell.h"

#include <random>

#include "tests/engines/support.h"

namespace relayout::importer {
namespace {

using namespace engines;

// "[a][b];[c?]" is two commands, of which the last word is unresolved.
std::string sketch(std::string_view text) {
  std::string result;
  for (const ShellCommand& command : split_shell(text)) {
    if (!result.empty()) result += ";";
    for (const ShellWord& word : command)
      result += "[" + word.text + (word.unresolved ? "?]" : "]");
  }
  return result;
}

TEST(SplitShell, ReadsCommandsAsPeoplePasteThem) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(a 'b "c"' "d \"e\" \x" f\ g '')", R"([a][b "c"][d "e" \x][f g][])"},
      {"a \\\r\n  b \\  \n  c\\\n--d", "[a][b][c][--d]"},
      {"ab\\\ncd", "[abcd]"},
      {"a \\ # why\n  # --old \\\n  b `# note` \\\n c # end", "[a][b][c]"},
      {"a#b\n  --flag\nnext", "[a#b][--flag];[next]"},
      {"```sh\na \\\n> b \\\n> c \\\n> > log\n```", "[a][b][c]"},
      {"a \\\n> -b", "[a][-b]"},
      {"a -b \\\n  > server.log 2>&1 &", "[a][-b]"},
      {"a <your token> <in >out", "[a][<your token>?]"},
      {"A=x; A+=' y'; b $A; unset A; c $A ${A:-z}", "[A=x];[A+= y];[b][x][y];[unset][A];[c][z]"},
      {"A=x b; c $A", "[A=x][b];[c][$A?]"},
      {"a ^\n b `\n c", "[a][b][c]"},
      {"a >log 2>&1 b | tee x && c; d &", "[a][b];[tee][x];[c];[d]"},
      {"a \u2013b\u00a0 ‘{“c”: 1}’", R"([a][--b][{"c": 1}])"},
      {"a \u2014b \u2013-c \u2014-d", "[a][--b][--c][--d]"},
      {"!a b!", "[a][b!]"},
      {"A='x y'; B=$A; c $B \"${A}\" ${C:-4}", "[A=x y];[B=x y];[c][x][y][x y][4]"},
      {"$ a $HOME/x $(b (c)) `d` <model> '$E'", "[$][a][$HOME/x?][$(b (c))?][`d`?][<model>?][$E]"},
      {" \n# only a comment", ""}};
  for (const auto& [text, words] : cases) EXPECT_EQ(sketch(text), words) << text;
}

TEST(SplitShell, NamesTheLineOfAnOpenQuote) {
  for (const std::string opener : {"'", "\"", "`", "$(", "${"}) {
    EXPECT_EQ(complaint_of([&] { split_shell("a \\\nb " + opener + "c"); }),
              fmt::format("line 2: the {} is never closed", opener.back()));
  }
}

TEST(SplitShell, StopsVariablesThatDoubleForEver) {
  std::string text = "A=x\n";
  for (int round = 0; round < 64; ++round) text += "A=$A$A\n";
  EXPECT_THAT(complaint_of([&] { split_shell(text); }), HasSubstr("too long"));
}

TEST(SplitShell, StopsAtTooManyWords) {
  std::string text;
  for (size_t word = 0; word < kMaxShellWords; ++word) text += "a ";
  EXPECT_EQ(split_shell(text).at(0).size(), kMaxShellWords);
  EXPECT_THAT(complaint_of([&] { split_shell(text + "a"); }), HasSubstr("too long"));
}

TEST(SplitShell, GivesBackAnyWordsThatWereQuoted) {
  std::mt19937 random(7);
  constexpr std::string_view kLetters = "ab-= \t\n'\"\\$`#;&|<>(){}^";
  for (int trial = 0; trial < 500; ++trial) {
    ShellCommand words(1 + random() % 4);
    std::string text;
    for (ShellWord& word : words) {
      while (random() % 8 != 0) word.text += kLetters[random() % kLetters.size()];
      text += " '";
      for (const char letter : word.text) text += letter == '\'' ? "'\\''" : std::string(1, letter);
      text += "'";
    }
    ASSERT_EQ(split_shell(text), std::vector<ShellCommand>(1, words)) << text;
  }
}

}  // namespace
}  // namespace relayout::importer
