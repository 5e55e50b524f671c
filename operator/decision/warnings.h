#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "decision/metric.h"

namespace relayout::decision {

// The caveats of several runs. Those that differ only in their figures are told once, so that the
// one that matters is not lost among them.
class WarningList {
 public:
  // Its own warnings, and what its rounds give away. `who` may be empty.
  void add(const std::string& who, const Run& run);

  // At most `limit`, and then a count of the rest.
  std::vector<std::string> sentences(size_t limit) const;

 private:
  struct Warning {
    std::string text;
    std::vector<std::string> whose;
  };

  void add(const std::string& who, std::string_view text);

  std::vector<Warning> warnings_;
  std::map<std::string, size_t> places_;  // In warnings_, by the text without its figures.
};

}  // namespace relayout::decision
