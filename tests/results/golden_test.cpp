// The files in golden/ were written by `relayout bench`, alone and as a sweep's Job, against the
// simulator. Never edit or regenerate one: add another when the format grows.
#include <gmock/gmock.h>

#include <cmath>

#include "base/text_file.h"
#include "results/run.h"

namespace relayout::results {
namespace {

class GoldenResult : public ::testing::TestWithParam<const char*> {};

TEST_P(GoldenResult, OpensWhole) {
  const std::string path = fmt::format("tests/results/golden/{}.json", GetParam());
  const Json stored = parse_json(read_file(path), path);
  const Json reopened = to_json(parse_run(stored)).flatten();

  const Json leaves = stored.flatten();
  for (const auto& [pointer, value] : leaves.items()) {
    ASSERT_TRUE(reopened.contains(pointer)) << pointer << " is lost";
    if (value.is_number_float()) {
      // Summaries and findings are derived again, from figures that were cut to seven digits.
      const auto figure = value.get<double>();
      EXPECT_NEAR(reopened[pointer].get<double>(), figure, 1e-4 + 1e-5 * std::abs(figure))
          << pointer;
    } else {
      EXPECT_EQ(reopened[pointer], value) << pointer;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Version1, GoldenResult, ::testing::Values("every-suite", "sweep"));

}  // namespace
}  // namespace relayout::results
