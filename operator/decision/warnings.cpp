#include "decision/warnings.h"

#include <algorithm>

#include "base/figures.h"
#include "base/text.h"
#include "decision/capacity.h"

namespace relayout::decision {
namespace {

std::string without_figures(std::string_view text) {
  std::string pattern;
  for (const std::string_view word : split(text, ' ')) {
    if (word.find_first_not_of("0123456789.,%()ms") != std::string_view::npos) pattern += word;
  }
  return pattern;
}

std::vector<std::string> gpu_warnings(const results::GpuTelemetry& gpu) {
  std::vector<std::string> warnings;
  if (gpu.frozen) warnings.emplace_back("GPU readings never moved under load, and were ignored.");
  if (gpu.shared) warnings.emplace_back("Another workload shared a GPU.");
  if (gpu.xid_errors > 0) {
    const std::string code = gpu.last_xid ? fmt::format(" (code={})", *gpu.last_xid) : "";
    warnings.push_back(fmt::format("{} reported an XID error{}.", gpu.uuid, code));
  }
  return warnings;
}

}  // namespace

void WarningList::add(const std::string& who, const Run& run) {
  for (const Case& one : run.cases) {
    if (const std::string text = unsteady_capacity(one); !text.empty()) add(who, text);
    for (const Round& round : one.rounds) {
      if (round.disturbed) add(who, fmt::format("Outside requests disturbed suite {}.", one.suite));
      for (const results::GpuTelemetry& gpu : round.gpus) {
        for (const std::string& warning : gpu_warnings(gpu)) add(who, warning);
      }
    }
  }
  for (const std::string& warning : run.warnings) add(who, warning);
}

void WarningList::add(const std::string& who, std::string_view text) {
  constexpr size_t kLongest = 400;
  const auto [place, is_new] = places_.try_emplace(without_figures(text), warnings_.size());
  if (is_new) warnings_.push_back({ellipsize(text, kLongest)});
  std::vector<std::string>& whose = warnings_[place->second].whose;
  if (std::ranges::count(whose, who) == 0) whose.push_back(who);
}

std::vector<std::string> WarningList::sentences(size_t limit) const {
  std::vector<std::string> all;
  for (const auto& [text, whose] : warnings_) {
    if (all.size() == limit) {
      const auto left = static_cast<long long>(warnings_.size() - limit);
      all.push_back(fmt::format("The result files hold {}.", count_of(left, "more warning")));
      break;
    }
    const std::vector<std::string> others(whose.begin() + 1, whose.end());
    all.push_back(fmt::format("{}{}{}{}", whose.front(), whose.front().empty() ? "" : ": ",
                              sentence(text),
                              others.empty() ? "" : " Likewise for " + join_words(others) + "."));
  }
  return all;
}

}  // namespace relayout::decision
