// Two result files, case by case, under the sweep's rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decision/fidelity.h"
#include "decision/metric.h"
#include "decision/noise.h"

namespace relayout::decision {

BOOST_DEFINE_ENUM_CLASS(Verdict, kBetter, kWorse, kInconclusive, kWithheld, kSame, kDiverged)

// One side of a case.
struct CaseTotals {
  std::optional<double> figure;  // The median of rounds.
  std::optional<bool> at_least;  // Of users: `maxUsers` did not break the limits.
  int64_t rounds = 0;
  int64_t requests = 0;
  int64_t valid = 0;
};
BOOST_DESCRIBE_STRUCT(CaseTotals, (), (figure, at_least, rounds, requests, valid))

struct CaseComparison {
  std::string suite;
  std::string name;
  // Only where the case has its own: a capacity case is judged by its users.
  std::optional<api::Metric> metric;
  CaseTotals before;
  CaseTotals after;
  std::optional<double> change_percent;  // Of the medians.
  // The 95% interval. It is of the mean logarithm, so the change need not be its middle.
  std::optional<double> low_percent;
  std::optional<double> high_percent;
  Verdict verdict = Verdict::kWithheld;
  std::string note;  // Why it is withheld or inconclusive.
  std::optional<FidelityComparison> fidelity;
};
BOOST_DESCRIBE_STRUCT(CaseComparison, (),
                      (suite, name, metric, before, after, change_percent, low_percent,
                       high_percent, verdict, note, fidelity))

struct Comparison {
  api::Metric metric = api::Metric::kOutputThroughput;
  bool simulated = false;
  std::vector<CaseComparison> cases;
  std::vector<std::string> warnings;
};
BOOST_DESCRIBE_STRUCT(Comparison, (), (metric, simulated, cases, warnings))

// The 95% interval of a gain, as changes of the figure in percent.
std::pair<double, double> change_interval(api::Metric metric, const Estimate& gain);

// Whether a change of the medians shows the gain that the mean scores do: on the same side, and of
// at least the minimum. One wild round can pull the two apart.
bool bears_out(api::Metric metric, double change_percent, double gain, double min_percent);

// Why no change may be quoted between two sides of a case, as a clause. Empty if one may.
std::string why_withheld(const std::vector<Round>& before, const std::vector<Round>& after);

// One case of one layout, in each of its launches.
struct CaseSample {
  Gauge gauge;
  std::vector<const Case*> launches;

  std::vector<Round> rounds() const;
  // Unknown unless every round has a score.
  std::optional<Launches> scores() const;
};

// That of the coarser side: see Estimate::resolution.
double resolution_between(const CaseSample& before, const CaseSample& after);

// One layout's runs, in the order of its passes. It points into them.
struct LayoutRuns {
  int gpus = 0;
  std::vector<const Run*> runs;

  // The cases that have rounds. An empty `suite` or `name` matches any.
  std::vector<const Case*> cases(std::string_view suite = {}, std::string_view name = {}) const;
  CaseSample sample(std::string_view suite, std::string_view name, api::Metric metric) const {
    return {{metric, gpus}, cases(suite, name)};
  }
};

// Judges the case alone. One side may have no launch.
CaseComparison compare_case(CaseSample before, CaseSample after, const Margins& margins);

// Throws BadInput if the runs share no case, or lack what the metric needs.
Comparison compare(const Run& before, const Run& after, api::Metric metric,
                   const Margins& margins = {});

// Sentences on how the runs differ in node, GPU, model or date.
std::vector<std::string> pairing_warnings(const Run& before, const Run& after);

// A withheld change is null.
Json to_json(const Comparison& comparison);

}  // namespace relayout::decision
