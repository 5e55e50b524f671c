#include "render/table.h"

#include <utf8proc.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace relayout::render {
namespace {

constexpr size_t kColumnGap = 2;
// Wrapping to less than this is harder to read than a long line.
constexpr size_t kNarrowestWrap = 20;

constexpr int32_t kReplacementCharacter = 0xFFFD;

// Removes the first character of non-empty UTF-8 text. A bad byte gives kReplacementCharacter.
int32_t next_character(std::string_view& text) {
  int32_t character = 0;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character);
  text.remove_prefix(bytes > 0 ? bytes : 1);
  return bytes > 0 ? character : kReplacementCharacter;
}

// Whether it steers a terminal, or reorders the text around it.
bool is_control(int32_t character) {
  // The marks of direction, the line and paragraph separators, the overrides and the isolates.
  return utf8proc_category(character) == UTF8PROC_CATEGORY_CC || character == 0x061C ||
         character == 0x200E || character == 0x200F ||
         (character >= 0x2028 && character <= 0x202E) ||
         (character >= 0x2066 && character <= 0x2069);
}

// Removes and returns as much of `word` as fits, and at least one character.
std::string_view take_cells(std::string_view& word, size_t width) {
  const std::string_view whole = word;
  for (size_t used = 0; !word.empty();) {
    std::string_view rest = word;
    used += utf8proc_charwidth(next_character(rest));
    if (used > width && word.size() < whole.size()) break;
    word = rest;
  }
  return whole.substr(0, whole.size() - word.size());
}

std::vector<size_t> column_widths(const Table& table, size_t available) {
  std::vector<size_t> widths;
  for (const Column& column : table.columns)
    widths.push_back(display_width(printable(column.title)));
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
      widths[i] = std::max(widths[i], display_width(printable(row[i].text)));
    }
  }
  // Narrow the widest text columns alike, as far as that helps.
  const auto capped = [&](size_t cap) {
    std::vector<size_t> result = widths;
    for (size_t i = 0; i < result.size(); ++i) {
      if (table.columns[i].align == Align::kLeft) result[i] = std::min(result[i], cap);
    }
    return result;
  };
  for (size_t cap = available; cap > kNarrowestWrap; --cap) {
    std::vector<size_t> result = capped(cap);
    const size_t gaps = kColumnGap * (result.size() - 1);
    if (std::accumulate(result.begin(), result.end(), gaps) <= available) return result;
  }
  return capped(kNarrowestWrap);
}

std::string render_row(std::vector<Cell> row, const Table& table, const std::vector<size_t>& widths,
                       const Terminal& terminal) {
  row.resize(widths.size());
  std::vector<std::vector<std::string>> cells;
  size_t height = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    height = std::max(height, cells.emplace_back(wrap(row[i].text, widths[i])).size());
  }
  std::string out;
  for (size_t line = 0; line < height; ++line) {
    std::string text;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string part = line < cells[i].size() ? cells[i][line] : "";
      const std::string padding(widths[i] - std::min(widths[i], display_width(part)), ' ');
      const std::string painted = paint(part, row[i].tone, terminal);
      text += table.columns[i].align == Align::kLeft ? painted + padding : padding + painted;
      text.append(kColumnGap, ' ');
    }
    out += text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  }
  return out;
}

}  // namespace

std::string render_table(const Table& table, const Terminal& terminal) {
  if (table.columns.empty()) return "";
  const std::vector<size_t> widths = column_widths(table, std::min<size_t>(terminal.width, 1000));
  std::vector<Cell> header;
  std::vector<Cell> rule;
  for (size_t i = 0; i < widths.size(); ++i) {
    header.emplace_back(table.columns[i].title, Tone::kStrong);
    rule.emplace_back("", Tone::kMuted);
    for (size_t cell = 0; cell < widths[i]; ++cell) rule.back().text += "─";
  }
  std::string out = render_row(header, table, widths, terminal);
  out += render_row(rule, table, widths, terminal);
  for (const auto& row : table.rows) out += render_row(row, table, widths, terminal);
  return out;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view before = text;
    const int32_t character = next_character(text);
    if (character == '\n' || character == '\r' || character == '\t') {
      out += ' ';
    } else if (character == kReplacementCharacter || is_control(character)) {
      out += "\uFFFD";
    } else {
      out += before.substr(0, before.size() - text.size());
    }
  }
  return out;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += utf8proc_charwidth(next_character(text));
  return width;
}

std::vector<std::string> wrap(std::string_view text, size_t width) {
  const std::string clean = printable(text);
  if (display_width(clean) <= width) return {clean};
  std::vector<std::string> lines(1);
  for (std::string_view word : split(clean, ' ')) {
    if (word.empty()) continue;
    if (!lines.back().empty() && display_width(lines.back()) + 1 + display_width(word) <= width) {
      lines.back().append(" ").append(word);
      continue;
    }
    while (!word.empty()) {
      if (!lines.back().empty()) lines.emplace_back();
      lines.back() = take_cells(word, width);
    }
  }
  return lines;
}

std::string paint(std::string_view text, Tone tone, const Terminal& terminal) {
  if (!terminal.color || tone == Tone::kPlain || text.empty()) return std::string{text};
  return std::string{style_of(tone).escape_code}.append(text).append("\x1b[0m");
}

std::string paragraph(std::string_view text, Tone tone, const Terminal& terminal,
                      std::string marker) {
  std::string lines;
  if (text.empty()) return lines;
  const size_t indent = display_width(marker);
  for (const std::string& line : wrap(text, std::max(terminal.width, indent + 20) - indent)) {
    lines += paint(std::exchange(marker, std::string(indent, ' ')) + line, tone, terminal) + '\n';
  }
  return lines;
}

}  // namespace relayout::render
