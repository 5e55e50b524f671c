// Rules 2 and 4: a layout's scores, and the changes that may be quoted.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decision/comparison.h"
#include "decision/decision.h"

namespace relayout::decision {

// Whether the suite ran to its end in every pass.
bool is_measured(const api::SweepSpec& sweep, const Trial& trial, std::string_view suite);

// A suite that should run on the layout, and is not measured.
std::optional<std::string> missing_suite(const api::SweepSpec& sweep, const Trial& trial);

// The cases of a suite in which the layout has rounds, in the order that they ran.
std::vector<std::string> case_names(const Trial& trial, std::string_view suite);

LayoutRuns runs_of(const Trial& trial);

// Each round's mean score over these cases. Unknown if any figure is zero, missing or disturbed.
std::optional<Launches> scores_of(const Trial& trial, const api::Objective& objective,
                                  const std::vector<std::string>& cases);

// The geometric mean of the cases' medians.
std::optional<double> overall_figure(const Trial& trial, std::string_view suite,
                                     api::Metric metric);

// The greatest of the cases' medians.
std::optional<double> worst_latency(const Trial& trial, std::string_view suite, api::Metric metric);

// All rounds of a suite as one; with `name`, only those of that case.
Round suite_summary(const Trial& trial, std::string_view suite, std::string_view name = {});

// All rounds but the soak's as one.
Round overall_summary(const Trial& trial);

// The first case of any suite in which the layout did other work than the baseline, as a clause.
std::string different_work(const api::SweepSpec& sweep, const Trial& baseline, const Trial& trial);

// Two layouts on the objective.
struct Pairing {
  bool same_requests = true;
  double resolution = 0;                 // See Estimate.
  std::vector<std::string> clean_cases;  // Those for which a change may be quoted.
  std::optional<Change> change;          // Over those.
};

Pairing pair_up(const api::SweepSpec& sweep, const Trial& from, const Trial& to);

}  // namespace relayout::decision
