// Where the names of a plot's points go.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace relayout::render {

// In pixels, from the top left.
struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

struct NamedPoint {
  double x = 0;
  double y = 0;
  double name_width = 0;
};

inline constexpr double kMarkerRadius = 7;

// A box beside each point, inside `area`, and clear of every marker and every other box. None for a
// point that has no such place. Boxes that are clear stay so when the points are spread wider.
std::vector<std::optional<Box>> place_labels(std::span<const NamedPoint> points, const Box& area);

}  // namespace relayout::render
