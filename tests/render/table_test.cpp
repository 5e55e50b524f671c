#include "render/table.h"

#include <gmock/gmock.h>

namespace relayout::render {
namespace {

TEST(Table, AlignsByDisplayWidth) {
  const Table table{.columns = {{"Name"}, {"N", Align::kRight}},
                    .rows = {{"4×TP2", "1"}, {"模型名", "200"}, {"e\u0301"}}};
  EXPECT_EQ(render_table(table),
            "Name      N\n"
            "──────  ───\n"
            "4×TP2     1\n"
            "模型名  200\n"
            "e\u0301\n");
}

TEST(DisplayWidth, CoversAllOfUnicode) {
  EXPECT_EQ(display_width("\u2615"), 2) << "an emoji among narrow symbols";
  EXPECT_EQ(display_width("\u0915\u094D"), 1) << "a Devanagari mark";
}

TEST(Table, WrapsItsTextToFit) {
  const Table table{.columns = {{"A"}, {"Why"}},
                    .rows = {{"x", "the tightest GPU had only nine GiB free"}}};
  EXPECT_THAT(render_table(table, {.width = 26}),
              ::testing::EndsWith("x  the tightest GPU had\n   only nine GiB free\n"));
  EXPECT_THAT(wrap("模型名 a", 4), ::testing::ElementsAre("模型", "名 a"));
}

TEST(Table, ColoursOnlyWhereAsked) {
  EXPECT_EQ(paint("ok", Tone::kGood, {}), "ok");
  EXPECT_EQ(paint("ok", Tone::kGood, {.color = true}), "\x1b[32mok\x1b[0m");
}

TEST(Printable, DisarmsWhatWouldSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\r\nc"), "a\uFFFD[2Jb  c");
  EXPECT_EQ(printable("\xc2\x9b|\x9b|\xe2\x80\xae|\xc0\x9b|\xe6"),
            "\uFFFD|\uFFFD|\uFFFD|\uFFFD\uFFFD|\uFFFD");
  EXPECT_EQ(printable("4×TP2 模型 🙂"), "4×TP2 模型 🙂");
}

}  // namespace
}  // namespace relayout::render
