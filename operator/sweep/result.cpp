#include "sweep/result.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"

namespace relayout::sweep {
namespace {

// Empty if there is none.
std::string fault_in(const Result& result, const Observed& seen, const Step& step) {
  if (!result.run) return ellipsize(result.damage, 200);
  const results::Provenance& origin = result.run->provenance;
  const auto& cases = result.run->cases;
  if (origin.layout != seen.layout_name()) return "it is of another ServingLayout";
  if (origin.candidate != step.layout) return "it is of another candidate";
  if (origin.pass != step.pass) return "it is of another pass";
  if (std::ranges::count(cases, step.suite, &results::Case::suite) != std::ssize(cases)) {
    return "it is of another suite";
  }
  if (!step.subject.empty() && subject_of(origin) != step.subject) {
    return "it is of other workers or nodes";
  }
  return "";
}

}  // namespace

std::string subject_of(const results::Provenance& provenance) {
  return short_hash(
      fmt::format("{}/{}/{}/{}", provenance.shape, provenance.image,
                  fmt::join(provenance.nodes, ","), fmt::join(provenance.command_line, "")),
      8);
}

const results::Run* result_of(const Observed& seen, const Step& step) {
  const auto found = seen.results.find(step.config_map);
  if (found == seen.results.end() || !found->second.run) return nullptr;
  return fault_in(found->second, seen, step).empty() ? &*found->second.run : nullptr;
}

std::optional<std::string> refusal_of_result(const Observed& seen, const Step& step) {
  const auto found = seen.results.find(step.config_map);
  if (found == seen.results.end() || result_of(seen, step) != nullptr) return std::nullopt;
  return fmt::format("The result in ConfigMap {} is refused: {}.", step.config_map,
                     fault_in(found->second, seen, step));
}

}  // namespace relayout::sweep
