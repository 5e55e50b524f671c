#include "render/document.h"

#include <algorithm>

namespace relayout::render {
namespace {

// Each prepares its block, and says whether anything is left to show.
bool prune(Notes& notes) { return !notes.items.empty(); }
bool prune(Excerpt& excerpt) { return !excerpt.text.empty(); }
bool prune(BarChart& chart) { return !chart.bars.empty(); }

bool prune(Grid& grid) { return drop_empty_columns(grid); }

bool prune(Plot& plot) {
  std::erase_if(plot.lines, [](const Line& line) { return line.points.empty(); });
  return !plot.lines.empty();
}

}  // namespace

bool drop_empty_columns(Grid& grid) {
  Table& table = grid.table;
  for (auto& row : table.rows) row.resize(table.columns.size());
  for (auto column = std::ssize(table.columns); column-- > 0;) {
    const bool says_nothing = std::ranges::all_of(table.rows, [&](const std::vector<Cell>& row) {
      return row[column].text.empty() || row[column].text == kNoFigure;
    });
    if (!says_nothing) continue;
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
    if (static_cast<size_t>(column) < grid.key_columns) --grid.key_columns;
  }
  return table.columns.size() > grid.key_columns;
}

Grid make_grid(std::string title, std::vector<std::string> keys, std::vector<std::string> figures,
               std::vector<std::string> texts) {
  Grid grid{.title = std::move(title), .key_columns = keys.size()};
  for (std::string& name : keys) grid.table.columns.push_back({std::move(name)});
  for (std::string& name : figures) grid.table.columns.push_back({std::move(name), Align::kRight});
  for (std::string& name : texts) grid.table.columns.push_back({std::move(name)});
  return grid;
}

void add_block(Section& section, Block block) {
  if (std::visit([](auto& content) { return prune(content); }, block)) {
    section.blocks.push_back(std::move(block));
  }
}

}  // namespace relayout::render
