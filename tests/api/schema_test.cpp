#include "api/schema.h"

#include <gmock/gmock.h>

#include "api/layout_fields.h"

namespace relayout::api {
namespace {

TEST(Schema, ChecksABoundThatStandsAlone) {
  const auto message = [](const char* bound, int value) {
    const auto problems = schema_problems({{"type", "integer"}, {bound, 5}}, value, "n");
    return problems.empty() ? "" : problems[0].message;
  };
  EXPECT_EQ(message("maximum", 5), "");
  EXPECT_EQ(message("maximum", 6), "6 is out of range; it must be at most 5");
  EXPECT_EQ(message("minimum", 5), "");
  EXPECT_EQ(message("minimum", 4), "4 is out of range; it must be at least 5");
}

TEST(LayoutFields, AreThoseOfTheCrd) {
  std::vector<std::string> keys;
  for_each_layout_field([&](const auto& field) { keys.emplace_back(field.key); });
  const Json& candidate =
      dig(spec_schema({"sweep", "candidates"}), {"items", "properties", "layout"});
  for (const Json* schema :
       {&spec_schema({"layout"}), &spec_schema({"sweep", "vary"}), &candidate}) {
    EXPECT_THAT(keys_of(schema->at("properties")), ::testing::UnorderedElementsAreArray(keys));
  }
}

}  // namespace
}  // namespace relayout::api
