#include "render/svg.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "render/labels.h"

namespace relayout::render {
namespace {

constexpr size_t kColors = 8;  // As in report.css.
constexpr int kPlotHeight = 180;
constexpr int kLabelledPlotHeight = 220;

struct Axis {
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::vector<std::pair<double, std::string>> ticks;

  double percent(double value) const {
    const double position = logarithmic ? std::log2(value) : value;
    return std::clamp(100 * (position - low) / (high - low), 0.0, 100.0);
  }
};

// From zero, so that a small difference looks small.
Axis linear_axis(double largest) {
  if (!(largest > 1e-9)) largest = 1;
  const double power = std::pow(10, std::floor(std::log10(largest / 5)));
  double step = power;
  for (const double factor : {1, 2, 5, 10}) {
    step = power * factor;
    if (largest / step <= 6) break;
  }
  const int steps = static_cast<int>(std::ceil(largest / step));
  Axis axis{.high = steps * step};
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step) - 1e-9)));
  for (int i = 0; i <= steps; ++i)
    axis.ticks.emplace_back(i * step, format_number(i * step, i == 0 ? 0 : decimals));
  return axis;
}

Axis logarithmic_axis(const std::set<double>& values) {
  Axis axis{.low = std::log2(*values.begin()) - 0.2,
            .high = std::log2(*values.rbegin()) + 0.2,
            .logarithmic = true};
  constexpr double kLabelPercent = 12;
  const bool round = std::ranges::all_of(values, [](double v) { return std::fmod(v, 1024) == 0; });
  for (const double value : values) {
    if (!axis.ticks.empty() &&
        axis.percent(value) - axis.percent(axis.ticks.back().first) < kLabelPercent)
      continue;

    axis.ticks.emplace_back(value,
                            round ? format_number(value / 1024) + "K" : format_number(value));
  }
  return axis;
}

std::string draw_bar(const Bar& bar, const Axis& axis, int top, int thickness) {
  const int middle = top + 20 + thickness / 2;
  std::string out = fmt::format(
      R"(<g class="c{0}"><text y="{1}">{2}</text><text class="value" x="100%" y="{1}">{3}</text>)"
      R"(<rect class="track" y="{4}" width="100%" height="{5}" rx="3"/>)"
      R"(<rect class="{6}" y="{4}" width="{7:.2f}%" height="{5}" rx="3"/>)",
      bar.color % kColors, top + 14, escape_html(ellipsize(bar.label, 40)), escape_html(bar.text),
      top + 20, thickness, bar.withheld ? "bar withheld" : "bar", axis.percent(bar.value));
  if (bar.interval) {
    const double from = axis.percent(bar.interval->first);
    const double to = axis.percent(bar.interval->second);
    const auto line = [&](double x1, double x2, int half_height) {
      out += fmt::format(R"(<line class="interval" x1="{:.2f}%" x2="{:.2f}%" y1="{}" y2="{}"/>)",
                         x1, x2, middle - half_height, middle + half_height);
    };
    line(from, to, 0);
    line(from, from, 5);
    line(to, to, 5);
  }
  for (size_t i = 0; i < bar.rounds.size(); ++i) {
    // Equal rounds would hide one another on one line.
    const int offset =
        bar.rounds.size() > 1 ? (static_cast<int>(i % 3) - 1) * thickness * 3 / 10 : 0;
    out += fmt::format(
        R"(<circle class="round" cx="{:.2f}%" cy="{}" r="2.4"><title>Round {}: {}</title></circle>)",
        axis.percent(bar.rounds[i]), middle + offset, i + 1, format_number(bar.rounds[i], 1));
  }
  return out + "</g>\n";
}

std::string draw_axes(const Axis& x, const Axis& y) {
  std::string out;
  for (const auto& [value, label] : y.ticks) {
    out += fmt::format(R"(<line class="rule" x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/>)"
                       R"(<text class="tick y" x="-8" y="{0:.2f}%" dy="4">{1}</text>)",
                       100 - y.percent(value), label);
  }
  for (const auto& [value, label] : x.ticks) {
    out += fmt::format(R"(<text class="tick x" x="{:.2f}%" y="100%" dy="18">{}</text>)",
                       x.percent(value), label);
  }
  return out;
}

std::string draw_line(const Line& line, const Axis& x, const Axis& y) {
  std::string path;
  std::string markers;
  for (const Point& point : line.points) {
    const double left = x.percent(point.x);
    const double top = 100 - y.percent(point.y);
    path += fmt::format("{:.2f},{:.2f} ", left, top);
    if (point.tip.empty() && line.points.size() > 1) continue;
    markers += fmt::format(
        R"(<circle class="marker" cx="{:.2f}%" cy="{:.2f}%" r="{}"><title>{}</title></circle>)",
        left, top, line.points.size() > 1 ? 4.5 : 7, escape_html(point.tip));
  }
  // A polyline takes no percentages, so it is stretched instead.
  return fmt::format(R"(<g class="c{}"><svg viewBox="0 0 100 100" preserveAspectRatio="none">)"
                     R"(<polyline points="{}"/></svg>{}</g>)"
                     "\n",
                     line.color % kColors, path, markers);
}

// For each line, its name beside its first point, or nothing where there is no room. Names are
// placed for the narrowest screen, and keep their distance from their points on any other.
std::vector<std::string> draw_names(const Plot& plot, const Axis& x, const Axis& y) {
  constexpr double kNarrowest = 230;
  constexpr double kCellWidth = 7.3;  // Of .name in report.css.
  std::vector<NamedPoint> points;
  for (const Line& line : plot.lines) {
    const Point& point = line.points.front();
    points.push_back({x.percent(point.x) * kNarrowest / 100,
                      (100 - y.percent(point.y)) * kLabelledPlotHeight / 100,
                      static_cast<double>(display_width(printable(line.label))) * kCellWidth});
  }
  // They may reach into the padding above and on the right.
  const auto boxes = place_labels(points, {0, -14, kNarrowest + 12, kLabelledPlotHeight});
  std::vector<std::string> names(points.size());
  for (size_t i = 0; i < points.size(); ++i) {
    if (!boxes[i]) continue;
    names[i] = fmt::format(R"(<text class="name" x="{:.2f}%" dx="{:.1f}" y="{:.1f}">{}</text>)",
                           points[i].x * 100 / kNarrowest, boxes[i]->left - points[i].x,
                           boxes[i]->bottom - 3, escape_html(plot.lines[i].label));
  }
  return names;
}

}  // namespace

std::string escape_html(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"'";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string out;
  for (const char& letter : printable(text)) {
    const size_t at = kSpecial.find(letter);
    out += at == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[at];
  }
  return out;
}

std::string draw(const BarChart& chart) {
  // A few bars should be as tall as the plot beside them.
  const int thickness = chart.bars.size() <= 4 ? 36 : 18;
  constexpr int kHeadingHeight = 28;
  double largest = 0;
  for (const Bar& bar : chart.bars) {
    // One wild interval must not flatten every bar.
    largest = std::max(
        {largest, bar.value, bar.interval ? std::min(bar.interval->second, 2 * bar.value) : 0});
    for (const double round : bar.rounds) largest = std::max(largest, round);
  }
  const Axis axis{.high = largest > 0 ? largest * 1.02 : 1};

  std::string body;
  int top = 0;
  std::string_view group;
  for (const Bar& bar : chart.bars) {
    if (std::exchange(group, bar.group) != bar.group) {
      if (top == 0) top = -8;
      body += fmt::format(R"(<text class="group" y="{}">{}</text>)", top + 22,
                          escape_html(ellipsize(bar.group, 48)));
      top += kHeadingHeight;
    }
    body += draw_bar(bar, axis, top, thickness);
    top += 22 + thickness * 4 / 3;
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg class="bars" height="{1}" role="img" aria-label="{0}">)"
      R"({2}</svg><p class="note">{3}</p></figure>)"
      "\n",
      escape_html(chart.title), top, body, escape_html(chart.caption));
}

std::string draw(const Plot& plot) {
  std::set<double> xs;
  double highest = plot.y_reach;
  for (const Line& line : plot.lines) {
    for (const Point& point : line.points) {
      xs.insert(point.x);
      highest = std::max(highest, point.y);
    }
  }
  if (xs.empty()) return "";
  const Axis x = plot.log_x ? logarithmic_axis(xs) : linear_axis(*xs.rbegin());
  const Axis y = linear_axis(highest);

  std::string body = draw_axes(x, y);
  std::string legend;
  const std::vector<std::string> names =
      plot.labels_at_points ? draw_names(plot, x, y) : std::vector<std::string>(plot.lines.size());
  for (size_t i = 0; i < plot.lines.size(); ++i) {
    const Line& line = plot.lines[i];
    body += draw_line(line, x, y) + names[i];
    if (!names[i].empty()) continue;
    legend +=
        fmt::format(R"(<li class="c{}">{}</li>)", line.color % kColors, escape_html(line.label));
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><p class="axis">{1}</p>)"
      R"(<div class="plot"><svg height="{5}" role="img" aria-label="{0}">{2}</svg></div>)"
      R"(<p class="axis x">{3}</p><ul class="legend">{4}</ul></figure>)"
      "\n",
      escape_html(plot.title), escape_html(plot.y_title), body, escape_html(plot.x_title), legend,
      plot.labels_at_points ? kLabelledPlotHeight : kPlotHeight);
}

}  // namespace relayout::render
