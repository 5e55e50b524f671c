#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "api/resolve.h"
#include "base/text_file.h"
#include "base/yaml.h"
#include "engines/engine.h"

namespace relayout::engines {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline Json yaml(std::string_view text) { return parse_yaml(text, "test"); }

// A layout of four GPUs, with `patch` merged into its spec.
inline api::Resolved layout_on(std::string_view engine, std::string_view patch = "{}") {
  Json object = yaml(R"(
    apiVersion: relayout.dev/v1alpha1
    kind: ServingLayout
    metadata: {name: chat}
    spec:
      model: {source: hf://org/name}
      engine: {image: "engine:1"}
      layout: {tensorParallel: 4})");
  object["spec"]["engine"]["type"] = engine;
  object["spec"].merge_patch(yaml(patch));
  return resolve(object);
}

inline api::WorkerSpec workers_on(std::string_view engine, std::string_view patch = "{}") {
  return layout_on(engine, patch).baseline().workers;
}

inline std::string joined(const std::vector<std::string>& words) {
  return fmt::to_string(fmt::join(words, " "));
}

// What `action` complains of; empty if it succeeds.
template <typename Action>
std::string complaint_of(Action action) {
  try {
    action();
    return "";
  } catch (const BadInput& error) {
    return error.what();
  }
}

// RELAYOUT_UPDATE_GOLDEN=1 rewrites the file instead.
inline void expect_golden(const std::string& path, const std::string& text) {
  if (std::getenv("RELAYOUT_UPDATE_GOLDEN")) write_file(path, text);
  EXPECT_EQ(text, read_file(path)) << path;
}

}  // namespace relayout::engines
