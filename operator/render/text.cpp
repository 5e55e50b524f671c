#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "render/document.h"

namespace relayout::render {
namespace {

constexpr size_t kWidestProse = 100;
constexpr size_t kLongestBar = 50;

Table with_columns(const Table& table, const std::vector<size_t>& columns) {
  Table part{.rows = std::vector<std::vector<Cell>>(table.rows.size())};
  for (const size_t column : columns) {
    part.columns.push_back(table.columns[column]);
    for (size_t row = 0; row < table.rows.size(); ++row)
      part.rows[row].push_back(table.rows[row][column]);
  }
  return part;
}

bool fits(const Table& table, size_t width) {
  const std::string text = render_table(table, {.width = width});
  return std::ranges::all_of(split(text, '\n'),
                             [&](std::string_view line) { return display_width(line) <= width; });
}

// A table that is too wide loses its spare columns. If that is not enough, it keeps them and
// continues below, with its key columns again.
std::vector<Table> split_to_fit(const Grid& grid, size_t width) {
  if (fits(grid.table, width)) return {grid.table};
  std::vector<size_t> kept(grid.table.columns.size());
  std::iota(kept.begin(), kept.end(), 0);
  for (const std::string& spare : grid.spare_columns) {
    std::erase_if(kept, [&](size_t column) { return grid.table.columns[column].title == spare; });
    if (Table fewer = with_columns(grid.table, kept); fits(fewer, width)) return {std::move(fewer)};
  }
  std::vector<Table> parts;
  std::vector<size_t> columns;
  for (size_t column = 0; column < grid.table.columns.size(); ++column) {
    columns.push_back(column);
    if (columns.size() <= grid.key_columns + 1 || fits(with_columns(grid.table, columns), width))
      continue;
    columns.pop_back();
    parts.push_back(with_columns(grid.table, columns));
    columns.resize(grid.key_columns);
    columns.push_back(column);
  }
  parts.push_back(with_columns(grid.table, columns));
  return parts;
}

// In eighths of a cell.
std::string bar_of(double cells, bool hollow) {
  constexpr const char* kEighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const long eighths = std::lround(cells * 8);
  std::string bar;
  for (long i = 0; i < eighths / 8; ++i) bar += hollow ? "░" : "█";
  return hollow || eighths <= 0 ? bar : bar + kEighths[eighths % 8];
}

// Each block ends with an empty line.
class TextWriter {
 public:
  TextWriter(const Terminal& terminal, bool with_detail)
      : terminal_(terminal), with_detail_(with_detail) {}

  std::string write(const Document& document) && {
    prose(document.title, Tone::kStrong);
    prose(document.subtitle, Tone::kMuted);
    gap();
    const Tone tone = document.verdict.tone;
    prose(document.verdict.text, tone,
          tone == Tone::kGood  ? "✓ "
          : tone == Tone::kBad ? "✗ "
                               : "● ");
    prose(document.message, Tone::kPlain, document.verdict.text.empty() ? "" : "  ");
    prose(document.consequence, Tone::kPlain, "  ");
    gap();
    if (!document.ends_on_table) write_table_of(document.summary);
    write_each<Notes>(document.summary);
    for (const std::string& caveat : document.caveats) prose(caveat, Tone::kWarning, "! ");
    gap();
    if (document.ends_on_table) write_table_of(document.summary);
    for (const Section& section : document.sections) write_section(section);
    if (out_.ends_with("\n\n")) out_.pop_back();
    return std::move(out_);
  }

  void operator()(const Notes& notes) {
    for (const std::string& item : notes.items) prose(item, Tone::kPlain, "• ");
    gap();
  }

  void operator()(const Grid& grid) {
    prose(grid.title, Tone::kMuted);
    for (const Table& part : split_to_fit(grid, terminal_.width)) {
      out_ += render_table(part, terminal_);
      gap();
    }
  }

  void operator()(const Excerpt& excerpt) {
    prose(excerpt.title, Tone::kWarning);
    for (const std::string_view line : split(excerpt.text, '\n')) prose(line, Tone::kPlain, "  ");
    gap();
  }

  void operator()(const BarChart& chart) {
    size_t label_width = 0;
    size_t text_width = 0;
    double longest = 0;
    for (const Bar& bar : chart.bars) {
      label_width = std::max(label_width, display_width(printable(bar.label)));
      text_width = std::max(text_width, display_width(printable(bar.text)));
      longest = std::max(longest, bar.value);
    }
    const size_t taken = label_width + text_width + 3;
    if (longest <= 0 || taken >= terminal_.width) return;
    const auto room = static_cast<double>(std::min(kLongestBar, terminal_.width - taken));
    for (const Bar& bar : chart.bars) {
      const std::string label = printable(bar.label);
      out_ +=
          fmt::format("{}{}  {} {}\n", label, std::string(label_width - display_width(label), ' '),
                      paint(bar_of(room * std::max(bar.value, 0.0) / longest, bar.withheld),
                            Tone::kMuted, terminal_),
                      printable(bar.text));
    }
    gap();
  }

  void operator()(const Plot&) {}

 private:
  bool shows(const Block& block) const {
    if (const auto* grid = std::get_if<Grid>(&block)) return with_detail_ || !grid->detail;
    if (const auto* text = std::get_if<Excerpt>(&block)) return with_detail_ || !text->detail;
    if (const auto* chart = std::get_if<BarChart>(&block)) return chart->in_terminal;
    return !std::holds_alternative<Plot>(block);
  }

  template <typename Content>
  void write_each(const Section& section) {
    for (const Block& block : section.blocks) {
      if (const auto* content = std::get_if<Content>(&block)) (*this)(*content);
    }
  }

  void write_table_of(const Section& summary) {
    prose(summary.lead, Tone::kMuted);
    gap();
    write_each<Grid>(summary);
  }

  void write_section(const Section& section) {
    const ShortForm form = with_detail_ ? ShortForm::kWhole : section.short_form;
    const auto is_shown = [&](const Block& block) {
      if (form == ShortForm::kWhole) return shows(block);
      return form == ShortForm::kNotes && std::holds_alternative<Notes>(block);
    };
    if (std::ranges::none_of(section.blocks, is_shown)) return;
    prose(section.title, Tone::kStrong, "▌");
    if (form == ShortForm::kWhole) {
      prose(section.lead, Tone::kMuted);
      gap();
    }
    for (const Block& block : section.blocks) {
      if (is_shown(block)) std::visit(*this, block);
    }
  }

  void prose(std::string_view text, Tone tone, std::string marker = "") {
    out_ += paragraph(text, tone, {terminal_.color, std::min(terminal_.width, kWidestProse)},
                      std::move(marker));
  }

  void gap() {
    if (!out_.empty() && !out_.ends_with("\n\n")) out_ += '\n';
  }

  Terminal terminal_;
  bool with_detail_;
  std::string out_;
};

}  // namespace

std::string render_text(const Document& document, const Terminal& terminal, bool with_detail) {
  return TextWriter(terminal, with_detail).write(document);
}

}  // namespace relayout::render
