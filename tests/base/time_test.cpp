#include "base/time.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace relayout {
namespace {

using namespace std::chrono_literals;

TEST(Duration, ReadsGoSpellings) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("0"), 0s);
}

TEST(Duration, RefusesAnythingElse) {
  for (const char* text : {"", "10", "-1s", "1d", "s", "1 m", "nans", "99999999999h"}) {
    EXPECT_THROW(parse_duration(text), BadInput) << text;
  }
}

TEST(Duration, PrintsWhatItReads) {
  for (const char* text : {"0s", "0.25s", "1m30s", "2h", "26h1m1.001s"}) {
    EXPECT_EQ(format_duration(parse_duration(text)), text);
  }
}

TEST(Time, ReadsFractionsAndZones) {
  const Time noon = parse_time("2026-03-02T12:00:00Z");
  EXPECT_EQ(format_time(noon), "2026-03-02T12:00:00Z");
  EXPECT_EQ(parse_time("2026-03-02T12:00:00.250000Z"), noon + 250ms);
  EXPECT_EQ(parse_time("2026-03-02T14:30:00+02:30"), noon);
  EXPECT_THROW(parse_time("2026-03-02"), BadInput);
  EXPECT_THROW(parse_time("2026-03-02T12:00:00Z or so"), BadInput);
}

}  // namespace
}  // namespace relayout
