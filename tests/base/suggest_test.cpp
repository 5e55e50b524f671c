#include "base/suggest.h"

#include <gtest/gtest.h>

namespace relayout {
namespace {

TEST(Suggest, OffersOnlyWhatIsClose) {
  const std::vector<std::string> fields{"replicas", "tensorParallel", "expertParallel", "env"};
  EXPECT_EQ(closest_match("replcias", fields), "replicas");
  EXPECT_EQ(closest_match("tensor_parallel_size", fields), "tensorParallel");
  EXPECT_EQ(did_you_mean("ENV", fields), "; did you mean \"env\"?");
  EXPECT_EQ(did_you_mean("image", fields), "");
}

TEST(Suggest, AllowsOneSlipForEveryThreeLettersAndTakesTheNearest) {
  for (const char* slip : {"bacdfe", "abcde", "abcdefgh", "xbcdex", "xabcde"}) {
    EXPECT_EQ(closest_match(slip, {"abcdef"}), "abcdef") << slip;
  }
  for (const char* other : {"badcfe", "abc", "xxxdef", ""}) {
    EXPECT_EQ(closest_match(other, {"abcdef"}), std::nullopt) << other;
  }
  EXPECT_EQ(closest_match("abcdef", {"abcdxx", "abcdex", "abcdey"}), "abcdex");
}

}  // namespace
}  // namespace relayout
