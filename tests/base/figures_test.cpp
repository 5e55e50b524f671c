#include "base/figures.h"

#include <gtest/gtest.h>

namespace relayout {
namespace {

TEST(Format, NeverRoundsAFailureAway) {
  EXPECT_EQ(format_share(99.9999), "99.99%");
  EXPECT_EQ(format_share(99.9), "99.9%");
  EXPECT_EQ(format_change(111.2), "+111%");
  EXPECT_EQ(format_change(-0.01), "+0.0%");
  EXPECT_EQ(format_figure(3467.6), "3,468");
  EXPECT_EQ(format_latency(8900), "8.90 s");
}

}  // namespace
}  // namespace relayout
