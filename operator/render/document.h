// A report before it has a format. Every string is plain text, which each format escapes.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "render/table.h"

namespace relayout::render {

struct Notes {
  std::vector<std::string> items;
};

struct Grid {
  std::string title;
  Table table;
  size_t key_columns = 1;  // The first ones: they name a row, and repeat if the table is split.
  bool detail = false;     // Folded in HTML, and left out of a terminal unless asked for.
  // The titles of those that a narrow terminal loses, in this order, before the table is split.
  std::vector<std::string> spare_columns;
};

// Text whose line breaks matter.
struct Excerpt {
  std::string title;
  std::string text;
  bool detail = false;
};

struct Bar {
  std::string group;  // Neighbouring bars of a group share a heading.
  std::string label;
  size_t color = 0;
  double value = 0;
  std::string text;
  std::vector<double> rounds;
  std::optional<std::pair<double, double>> interval;
  bool withheld = false;
};

// Only HTML shows every chart, so a chart's figures are also in some table.
struct BarChart {
  std::string title;
  std::string caption;
  std::vector<Bar> bars;
  bool in_terminal = false;
};

struct Point {
  double x = 0;
  double y = 0;
  std::string tip;  // Only a point that has one gets a marker.
};

struct Line {
  std::string label;
  size_t color = 0;
  std::vector<Point> points;
};

struct Plot {
  std::string title;
  std::string x_title;
  std::string y_title;
  std::vector<Line> lines;
  bool log_x = false;  // With a tick at each point.
  double y_reach = 0;  // The axis goes at least this high, so that plots can share a scale.
  bool labels_at_points = false;  // For lines of one point. The legend has those that find no room.
};

using Block = std::variant<Notes, Grid, Excerpt, BarChart, Plot>;

// What text shows of a section, unless it is asked for the detail.
enum class ShortForm { kWhole, kNotes, kNothing };

struct Section {
  std::string title;
  std::string lead;
  std::vector<Block> blocks;
  ShortForm short_form = ShortForm::kWhole;
};

struct Document {
  std::string title;
  std::string subtitle;
  Cell verdict;
  std::string message;
  std::string consequence;  // Of the verdict.
  bool simulated = false;
  Section summary;  // With no title. It follows the verdict, ahead of the caveats.
  // In text, the summary's notes and the caveats go first, which leaves its table on the screen.
  bool ends_on_table = false;
  std::vector<std::string> caveats;
  std::vector<Section> sections;
};

inline constexpr char kNoFigure[] = "–";

// Text columns that name a row, then right-aligned figures, then text columns.
Grid make_grid(std::string title, std::vector<std::string> keys, std::vector<std::string> figures,
               std::vector<std::string> texts = {});

// False if only key columns are left.
bool drop_empty_columns(Grid& grid);

// Adds a block, unless it is empty. A grid loses the columns that say nothing.
void add_block(Section& section, Block block);

std::string render_text(const Document& document, const Terminal& terminal, bool with_detail);
std::string render_markdown(const Document& document);
// One file with no script, which asks the network for nothing.
std::string render_html(const Document& document);

}  // namespace relayout::render
