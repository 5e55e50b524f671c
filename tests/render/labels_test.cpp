#include "render/labels.h"

#include <gtest/gtest.h>

#include <random>

namespace relayout::render {
namespace {

constexpr Box kArea{0, 0, 230, 220};

TEST(Labels, PointsThatCoincideStillGetTheirNames) {
  const std::vector<NamedPoint> points(4, {115, 110, 70});
  for (const auto& label : place_labels(points, kArea)) EXPECT_TRUE(label);
}

TEST(Labels, OneThatIsWiderThanThePlotHasNoPlace) {
  EXPECT_FALSE(place_labels(std::vector<NamedPoint>{{115, 110, 240}}, kArea).at(0));
}

TEST(Labels, CoverNothingAtAnyWidth) {
  std::mt19937 random(7);
  const auto between = [&](int low, int high) {
    return static_cast<double>(low + random() % (high - low));
  };
  int placed = 0;
  for (int plot = 0; plot < 200; ++plot) {
    std::vector<NamedPoint> points(8);
    for (NamedPoint& point : points) point = {between(60, 230), between(0, 120), between(20, 110)};
    const auto labels = place_labels(points, kArea);
    for (const double stretch : {1.0, 1.3, 2.0, 4.5}) {
      std::vector<Box> drawn;
      for (const NamedPoint& point : points) {
        drawn.push_back({point.x * stretch - kMarkerRadius, point.y - kMarkerRadius,
                         point.x * stretch + kMarkerRadius, point.y + kMarkerRadius});
      }
      for (size_t i = 0; i < points.size(); ++i) {
        if (!labels[i]) continue;
        Box box = *labels[i];
        box.left += points[i].x * (stretch - 1);
        box.right += points[i].x * (stretch - 1);
        ASSERT_TRUE(box.left >= 0 && box.right <= kArea.right * stretch) << plot;
        for (const Box& other : drawn) ASSERT_FALSE(box.overlaps(other)) << plot;
        drawn.push_back(box);
        placed += stretch == 1 ? 1 : 0;
      }
    }
  }
  EXPECT_GT(placed, 200 * 8 * 3 / 4);
}

}  // namespace
}  // namespace relayout::render
