// Tables for a terminal. Whatever a cell holds stays text: it cannot move the cursor or set a
// colour.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace relayout::render {

enum class Tone { kPlain, kStrong, kMuted, kGood, kWarning, kBad };
enum class Align { kLeft, kRight };

struct Style {
  std::string_view css_class;
  std::string_view escape_code;
};

inline Style style_of(Tone tone) {
  // In the order of Tone.
  constexpr Style kStyles[] = {{},
                               {"strong", "\x1b[1m"},
                               {"muted", "\x1b[2m"},
                               {"good", "\x1b[32m"},
                               {"warning", "\x1b[33m"},
                               {"bad", "\x1b[31m"}};
  return kStyles[static_cast<int>(tone)];
}

struct Cell {
  Cell() = default;
  Cell(std::string content, Tone look = Tone::kPlain) : text(std::move(content)), tone(look) {}
  Cell(const char* content, Tone look = Tone::kPlain) : text(content), tone(look) {}

  std::string text;
  Tone tone = Tone::kPlain;
};

struct Column {
  std::string title;
  Align align = Align::kLeft;
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;  // A short row is padded.
};

struct Terminal {
  bool color = false;
  size_t width = 100;  // Prose and a table's widest text columns wrap to fit.
};

// A header, a rule and the rows, each line ending in a newline.
std::string render_table(const Table& table, const Terminal& terminal = {});

// On one line, with control characters, bidirectional overrides and invalid UTF-8 replaced.
std::string printable(std::string_view text);

// In terminal cells: two for East Asian characters and emoji, none for combining marks.
size_t display_width(std::string_view text);

// Printable lines of at most `width` cells, broken at spaces where possible.
std::vector<std::string> wrap(std::string_view text, size_t width);

// Adds the tone's escape codes, if the terminal has colour. `text` must be printable already.
std::string paint(std::string_view text, Tone tone, const Terminal& terminal);

// Wrapped to the terminal and painted. `marker` leads the first line, and spaces the others.
std::string paragraph(std::string_view text, Tone tone, const Terminal& terminal,
                      std::string marker = "");

}  // namespace relayout::render
