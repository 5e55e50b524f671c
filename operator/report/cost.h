// What tokens cost at gpus.pricePerHour, in the user's own currency. docs/results.md has the
// method.
#pragma once

#include <optional>
#include <string>

#include "report/study.h"

namespace relayout::report {

inline constexpr int kHoursInMonth = 730;

// Of a million output tokens. Unknown without a price, a count of GPUs or a rate.
std::optional<double> token_cost(const Study& study, const Subject& subject,
                                 std::optional<double> tokens_per_second);
// At the layout's throughput in the objective's suite.
std::optional<double> token_cost(const Study& study, const std::string& layout);

// A month of the baseline's measured token rate, at each side's cost.
struct Saving {
  std::string layout;
  double output_tokens_per_second = 0;
  double baseline_cost = 0;
  double cost = 0;
  double amount = 0;  // Negative for a loss.
};
BOOST_DESCRIBE_STRUCT(Saving, (), (layout, output_tokens_per_second, baseline_cost, cost, amount))

// Only for a winner that stands, and whose change may be quoted in every case.
std::optional<Saving> monthly_saving(const Study& study);

// The saving with its method, or why a winner has none. Empty without a price or a winner.
std::string describe_saving(const Study& study);

// "23,360", "5.11", "0.042".
std::string format_cost(double cost);

}  // namespace relayout::report
