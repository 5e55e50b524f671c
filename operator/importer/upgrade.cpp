#include "importer/upgrade.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "importer/suites.h"

namespace relayout::importer {
namespace {

// Where the command leaves it to the model. A case that does not fit would fail on both sides.
constexpr int kAssumedContext = 8192;

void check_new_image(const std::string& current, const std::string& image) {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@";
  // A bare "v0.33.0" is a valid name, of an image that nobody means.
  if (image.find_first_not_of(kLetters) != image.npos || image.find_first_of("/:") == image.npos) {
    throw BadInput("--upgrade-to: \"{}\" is not a whole image; write it as REPOSITORY:TAG, like {}",
                   ellipsize(image, 100), current);
  }
  if (image == current) {
    throw BadInput(
        "--upgrade-to: {} is the current image too; name another, or the current one with --image",
        image);
  }
}

bool has_moving_tag(std::string_view image) {
  const std::string_view name = image.substr(image.rfind('/') + 1);
  return name.find(':') == name.npos || name.ends_with(":latest");
}

// Short and long prompts, and long answers, each alone and in two sizes of batch.
Json matrix_cases(int context) {
  constexpr std::pair<int, int> kLengths[] = {{1024, 128}, {1024, 512}, {8192, 128}, {24576, 128}};
  constexpr std::pair<int, int> kLoads[] = {{1, 8}, {8, 16}, {32, 64}};
  std::set<std::pair<int, int>> fitted;
  for (const auto& [input, output] : kLengths) {
    fitted.emplace(std::min(input, context / 4 * 3), std::min(output, context / 8));
  }
  Json cases;
  for (const auto& [input, output] : fitted) {
    for (const auto& [concurrency, requests] : kLoads) {
      cases.push_back({{"inputTokens", input},
                       {"outputTokens", output},
                       {"concurrency", concurrency},
                       {"requests", requests}});
    }
  }
  return cases;
}

}  // namespace

Json upgrade_sweep(const api::WorkerSpec& base, const std::string& image,
                   std::vector<std::string>& notes) {
  constexpr int kShortestContext = 256;  // It holds fidelity's shortest prompt, and its answer.
  check_new_image(base.engine.image, image);
  for (const std::string& side : {base.engine.image, image}) {
    if (!has_moving_tag(side)) continue;
    notes.push_back(fmt::format(
        "{} names no version, so a node may pull or hold any; use a version's tag or a digest.",
        side));
  }
  int context = base.layout.context_length.value_or(kAssumedContext);
  // No request is longer than the pool that holds it.
  if (const auto pool = base.layout.max_total_tokens; pool && *pool < context) {
    context = static_cast<int>(*pool);
  }
  if (context < kShortestContext) {
    throw BadInput(
        "--upgrade-to: its suites need a context of {} tokens, and this has {}; raise it",
        kShortestContext, context);
  }
  if (!base.layout.context_length) {
    notes.push_back(fmt::format(
        "The input gives no context length, so the matrix assumes {} tokens. Give it to get cases "
        "that suit the model.",
        format_number(kAssumedContext)));
  }
  const Json candidate = {{"name", "upgrade"}, {"engine", {{"image", image}}}};
  const Json matrix = {{"name", "matrix"}, {"matrix", {{"cases", matrix_cases(context)}}}};
  return {{"candidates", Json::array({candidate})},
          {"suites", Json::array({matrix, fidelity_suite(base.layout)})},
          {"gates", {{"maxRegressionPercent", 5}}},
          {"passes", 2},
          {"promotion", "Manual"}};
}

}  // namespace relayout::importer
