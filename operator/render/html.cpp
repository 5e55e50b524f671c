#include <fmt/format.h>

#include "base/text.h"
#include "base/version.h"
#include "render/document.h"
#include "render/svg.h"

namespace relayout::embedded {
extern const std::string_view kReportStyle;
}

namespace relayout::render {
namespace {

// The policy makes the browser enforce what escaping already promises.
constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
)";

std::string element(std::string_view tag, std::string_view classes, std::string_view html) {
  const std::string_view names = trim(classes);
  return fmt::format("<{0}{1}>{2}</{0}>", tag,
                     names.empty() ? "" : fmt::format(" class=\"{}\"", names), html);
}

// Nothing for empty text.
std::string text_element(std::string_view tag, std::string_view classes, std::string_view text) {
  return text.empty() ? "" : element(tag, classes, escape_html(text)) + '\n';
}

std::string html_list(std::string_view classes, const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += text_element("li", "", item);
  return html.empty() ? "" : element("ul", classes, html) + '\n';
}

std::string titled(std::string_view title, bool folded, const std::string& html) {
  if (!folded || title.empty()) return text_element("h3", "", title) + html;
  return element("details", "", text_element("summary", "", title) + html) + '\n';
}

std::string to_html(const Notes& notes) { return html_list("notes", notes.items); }
std::string to_html(const Plot& plot) { return draw(plot); }
// What a terminal draws is a stand-in for the fuller charts that follow here.
std::string to_html(const BarChart& chart) { return chart.in_terminal ? "" : draw(chart); }

// With `labelled`, each cell carries its column's title, for a phone to show a row as a card.
std::string to_html(const Grid& grid, bool labelled = false) {
  constexpr size_t kLongText = 44;
  const auto& [columns, rows] = grid.table;
  const auto alignment = [&grid](size_t column) {
    return grid.table.columns[column].align == Align::kRight ? "figure" : "";
  };
  std::string head;
  for (size_t i = 0; i < columns.size(); ++i)
    head += element("th", alignment(i), escape_html(columns[i].title));
  std::string body;
  for (size_t row = 0; row < rows.size(); ++row) {
    std::string cells;
    bool repeats = row > 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Cell& cell = rows[row][i];
      repeats = repeats && i + 1 < grid.key_columns && cell.text == rows[row - 1][i].text;
      const std::string_view shape = repeats                        ? "repeat"
                                     : cell.text.size() > kLongText ? "long"
                                                                    : alignment(i);
      const std::string label = labelled && i >= grid.key_columns && !cell.text.empty()
                                    ? element("small", "", escape_html(columns[i].title))
                                    : "";
      cells += element("td", fmt::format("{} {}", shape, style_of(cell.tone).css_class),
                       label + escape_html(cell.text));
    }
    body += element("tr", "", cells) + '\n';
  }
  const std::string table =
      element("thead", "", element("tr", "", head)) + element("tbody", "", body);
  return titled(grid.title, grid.detail,
                element("div", "table", element("table", "", table)) + '\n');
}

std::string to_html(const Excerpt& excerpt) {
  std::string lines;
  for (const std::string_view line : split(excerpt.text, '\n')) lines += escape_html(line) + '\n';
  return titled(excerpt.title, excerpt.detail, element("pre", "", lines) + '\n');
}

// The summary is number 0.
std::string section_html(const Section& section, size_t number) {
  std::string html =
      text_element("h2", "", section.title) + text_element("p", "lead", section.lead);
  std::string figures;
  const auto close_row = [&] {
    if (!figures.empty()) html += element("div", "figures", std::exchange(figures, "")) + '\n';
  };
  for (const Block& block : section.blocks) {
    const bool is_figure =
        std::holds_alternative<Plot>(block) || std::holds_alternative<BarChart>(block);
    const auto* grid = std::get_if<Grid>(&block);
    const std::string drawn =
        grid != nullptr ? to_html(*grid, number == 0)
                        : std::visit([](const auto& content) { return to_html(content); }, block);
    if (is_figure) {
      figures += drawn;
    } else {
      close_row();
      html += drawn;
    }
  }
  close_row();
  return fmt::format("<section id=\"s{}\">\n{}</section>\n", number, html);
}

std::string opening_html(const Document& document) {
  const std::string badge = document.simulated ? element("span", "badge", "simulated") : "";
  std::string html = element("header", "",
                             element("p", "brand", "relayout report" + badge) +
                                 text_element("h1", "", document.title) +
                                 text_element("p", "lead", document.subtitle));
  const std::string verdict = text_element("h2", "", document.verdict.text) +
                              text_element("p", "", document.message) +
                              text_element("p", "consequence", document.consequence);
  if (!verdict.empty())
    html += element("div", fmt::format("verdict {}", style_of(document.verdict.tone).css_class),
                    verdict);
  if (!document.summary.blocks.empty()) html += section_html(document.summary, 0);
  html += html_list("caveats", document.caveats);

  std::string links;
  for (size_t i = 0; i < document.sections.size(); ++i) {
    links +=
        fmt::format("<a href=\"#s{}\">{}</a>\n", i + 1, escape_html(document.sections[i].title));
  }
  return document.sections.size() > 1 ? html + element("nav", "", links) : html;
}

}  // namespace

std::string render_html(const Document& document) {
  std::string body = opening_html(document);
  for (size_t i = 0; i < document.sections.size(); ++i)
    body += section_html(document.sections[i], i + 1);
  return fmt::format(
      "{}<title>{} · relayout</title>\n<style>\n{}</style>\n</head>\n<body>\n<main>\n{}</main>\n"
      "<footer>Made by relayout {}</footer>\n</body>\n</html>\n",
      kHead, escape_html(document.title), embedded::kReportStyle, body, version());
}

}  // namespace relayout::render
