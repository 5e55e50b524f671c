#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace relayout::api {

struct Problem {
  // A path like "spec.sweep.candidates[1].layout".
  std::string field;
  // The value found, and the way out.
  std::string message;

  bool operator==(const Problem&) const = default;
};

// A check stops after this many, so that large input cannot make a far larger answer.
inline constexpr size_t kMaxProblems = 100;

// what() is "FIELD: MESSAGE" for each of the first few problems, one a line.
class InvalidSpec : public BadInput {
 public:
  explicit InvalidSpec(std::vector<Problem> problems);

  const std::vector<Problem>& problems() const { return problems_; }

 private:
  std::vector<Problem> problems_;
};

// Throws InvalidSpec unless there are none.
void throw_if_any(std::vector<Problem> problems);

}  // namespace relayout::api
