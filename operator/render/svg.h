// Charts as inline SVG. Positions are percentages and text has a fixed size, so that one drawing
// reads as well on a phone as on a monitor. report.css gives the colours.
#pragma once

#include <string>
#include <string_view>

#include "render/document.h"

namespace relayout::render {

// Safe as an element's text and as a quoted attribute.
std::string escape_html(std::string_view text);

// Each is a whole <figure>.
std::string draw(const BarChart& chart);
std::string draw(const Plot& plot);

}  // namespace relayout::render
