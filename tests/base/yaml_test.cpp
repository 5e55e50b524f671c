#include "base/yaml.h"

#include <gmock/gmock.h>

namespace relayout {
namespace {

std::string yaml_refusal(const std::string& text) {
  try {
    return "accepted: " + dump(parse_yaml(text, "f"));
  } catch (const BadInput& error) {
    return error.what();
  }
}

TEST(Yaml, ScalarsHaveTheTypesThatKubectlGivesThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"[yes, No, ON, off, y, n, True, tRue]", R"([true,false,true,false,true,false,true,"tRue"])"},
      {"[~, null, None, '']", R"([null,null,"None",""])"},
      {"[12, -3, +4, 0755, 0o17, 0x1F, 0b11, 1_000, 08]", "[12,-3,4,493,15,31,3,1000,8]"},
      {"[0.85, .5, 2.0, 1e3, -1.5e-1]", "[0.85,0.5,2,1000,-0.15]"},
      {"[1.2.3, 10m, 12:30, 2026-03-02, 0x, --1, 1e999]",
       R"(["1.2.3","10m","12:30","2026-03-02","0x","--1","1e999"])"},
      {R"(["1", 'true', !!str 2, "null"])", R"(["1","true","2","null"])"},
      {"a: |\n  1\nb: >-\n  no\n", R"({"a":"1\n","b":"no"})"},
      {"\uFEFFé😀:\n'b': # c\nc: |+\n  x\n\n...\n", R"({"b":null,"c":"x\n\n","é😀":null})"},
      {"---\na: |\n  x", R"({"a":"x"})"},
      {"{1: a, on: b}", R"({"1":"a","true":"b"})"},
      {"{\n\t\"a\": \"\\ud83d\\ude00\"\n}", R"({"a":"😀"})"}};
  for (const auto& [text, wanted] : cases) EXPECT_EQ(dump(parse_yaml(text, "f")), wanted);
}

TEST(Yaml, EveryEscapeGivesUtf8) {
  const Json expected = {{"a\u00A0b", "\u0085\u00A0\u2028\u2029\u00A0\u00E0\u2026\U0001F600"}};
  EXPECT_EQ(parse_yaml(R"("a\_b": "\N\_\L\P\xA0à…\U0001F600")", "input"), expected);
}

TEST(Yaml, AMappingsOwnKeysBeatMergedOnesAndEarlierMergesBeatLater) {
  EXPECT_EQ(parse_yaml("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b]}", "f")["c"],
            R"({"p":0,"q":1,"r":2})"_json);
}

TEST(Yaml, LinesAreThoseOfKeysAndItems) {
  const auto documents =
      parse_yaml_documents("a: 1\n---\n# empty\n---\nb:\n\n  c:\n    - x\n    - d: 1\n", "f");
  ASSERT_EQ(documents.size(), 2U);
  EXPECT_EQ(documents[1].line_of("b"), 5);
  EXPECT_EQ(documents[1].line_of("b.c[1].d"), 9);
  EXPECT_EQ(documents[1].line_of("b.c[7].absent"), 7);
}

TEST(Yaml, RefusalsNameTheLineAndTheCause) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 30; ++i) {
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  std::string tower = "a0: &a0 []\n";
  for (int i = 1; i < 100; ++i) tower += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  std::string wide = "a: &a " + std::string(1 << 20, 'x') + "\n";
  for (int i = 0; i < 20; ++i) wide += fmt::format("b{}: *a\n", i);

  const std::pair<std::string, const char*> cases[] = {
      {"a: 1\nb: 2\na: 3", "f:3: \"a\" is given twice, first on line 1"},
      {"a:\n\tb: 1", "f:2: not valid YAML"},
      {"a:\n\tb: 1", "indent with spaces"},
      {"a: [1,\nb: 2", "not valid YAML"},
      {"a: 1\nb: \"x\nc: 2\n", "a quote that opens here"},
      {"a: 1\nb: 'x\nc: 2\n  ", "a quote that opens here"},
      {"a: 1\nb: 'x\nc: 2", "a quote that opens here"},
      {"é:\n  b:\n  c\n", "f:3: not valid YAML: \"c\" lacks its colon"},
      {"  a: 1\nb: 2\n", "f:2: not valid YAML: this belongs to nothing"},
      {"```yaml\na: 1\n```\n", "remove Markdown's"},
      {"a: 1\nb:\u00A02\nc: 3\n", "no-break spaces"},
      {",", "f:1: not valid YAML"},
      {"a: {{ .Values.b }}", "render it first"},
      {"a: &a [*a]", "refers to a value that contains it"},
      {"a: {<<: 1}", "takes a mapping"},
      {"a: 1\nb: caf\xE9", "f:2: this is not UTF-8"},
      {"a: 1\nb: x\x04y", "f:2: not valid YAML: it holds the control character U+0004"},
      {"a: 1\n---\nb: 1", "f:3: a second document"},
      {bomb, "too large"},
      {wide, "too large"},
      {tower, "nested more than 64 deep"},
      {std::string(65, '[') + std::string(65, ']'), "nested more than 64 deep"},
      {std::string(500'000, '['), "too large"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(yaml_refusal(text), ::testing::HasSubstr(cause));
  }
}

TEST(Yaml, IsWrittenInBlocksWithCustomaryKeysFirst) {
  EXPECT_EQ(to_yaml(R"({"b":{},"a":[{"z":[1,[2,3]],"name":"x y"},"--f={\"k\":1}"],"c":null,
                        "kind":"K"})"_json,
                    {"c"}),
            R"(kind: K
c: null
a:
  - name: x y
    z:
      - 1
      - - 2
        - 3
  - '--f={"k":1}'
b: {}
)");
}

TEST(Yaml, TextStaysTextWhenWrittenAndRead) {
  for (const char* text :
       {"",     "no",    "null", "~",  "0755", "1e3",      "-",      "- a",  "--a=b", "---",
        "a: b", "a:",    "a #b", "*a", " a",   "a ",       "a\nb\n", "\t",   "'",     "\"'",
        "a\\b", "4×TP2", "[a]",  "@a", "?",    "hf://a/b", ".inf",   "\x01", "<<"}) {
    const Json value = {{"key", text}, {"list", {text}}, {text, 1}};
    EXPECT_EQ(parse_yaml(to_yaml(value), "f"), value) << to_yaml(value);
  }
}

TEST(Yaml, CharactersThatKubectlWouldRefuseOrFoldAreEscaped) {
  EXPECT_EQ(to_yaml("é\x7F\u0085\u2028"), R"("é\u007f\u0085\u2028")" + std::string("\n"));
}

}  // namespace
}  // namespace relayout
