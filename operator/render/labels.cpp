#include "render/labels.h"

#include <algorithm>

namespace relayout::render {
namespace {

constexpr double kLabelHeight = 14;
constexpr double kLabelGap = kMarkerRadius + 4;

// From the best: right, left, then above and below, each centred or to one side.
std::vector<Box> places_beside(const NamedPoint& point) {
  const double width = point.name_width;
  std::vector<Box> places;
  const auto add = [&](double dx, double dy) {
    places.push_back(
        {point.x + dx, point.y + dy, point.x + dx + width, point.y + dy + kLabelHeight});
  };
  add(kLabelGap, -kLabelHeight / 2);
  add(-kLabelGap - width, -kLabelHeight / 2);
  for (const double dx : {-width / 2, -kMarkerRadius, kMarkerRadius - width}) {
    add(dx, -kMarkerRadius - 2 - kLabelHeight);
    add(dx, kMarkerRadius + 2);
  }
  return places;
}

// As a plot widens, points move apart. So what is level with a box must lie wholly on the side of
// it to which it will move.
struct Taken {
  double x = 0;  // Of its point.
  Box box;

  bool may_meet(const Taken& other) const {
    if (box.top >= other.box.bottom || other.box.top >= box.bottom) return false;
    if (x == other.x) return box.overlaps(other.box);
    return x < other.x ? box.right > other.box.left : other.box.right > box.left;
  }
};

}  // namespace

std::vector<std::optional<Box>> place_labels(std::span<const NamedPoint> points, const Box& area) {
  std::vector<Taken> taken;
  for (const NamedPoint& point : points) {
    taken.push_back({point.x,
                     {point.x - kMarkerRadius, point.y - kMarkerRadius, point.x + kMarkerRadius,
                      point.y + kMarkerRadius}});
  }
  std::vector<std::optional<Box>> labels;
  for (const NamedPoint& point : points) {
    const std::vector<Box> places = places_beside(point);
    const auto place = std::ranges::find_if(places, [&](const Box& box) {
      const bool inside = box.left >= area.left && box.right <= area.right && box.top >= area.top &&
                          box.bottom <= area.bottom;
      return inside && std::ranges::none_of(taken, [&](const Taken& other) {
               return other.may_meet({point.x, box});
             });
    });
    labels.push_back(place == places.end() ? std::nullopt : std::optional(*place));
    if (labels.back()) taken.push_back({point.x, *place});
  }
  return labels;
}

}  // namespace relayout::render
