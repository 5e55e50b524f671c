#include "decision/scoring.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "decision/work.h"

namespace relayout::decision {
namespace {

std::optional<double> mean_of_medians(const Trial& trial, std::string_view suite,
                                      const std::vector<std::string>& cases, api::Metric metric) {
  if (cases.empty()) return std::nullopt;
  double product = 1;
  for (const std::string& name : cases) {
    const CaseSample sample = runs_of(trial).sample(suite, name, metric);
    const auto figure = sample.gauge.typical(sample.rounds());
    if (!figure) return std::nullopt;
    product *= std::pow(*figure, 1 / static_cast<double>(cases.size()));
  }
  return product;
}

}  // namespace

bool is_measured(const api::SweepSpec& sweep, const Trial& trial, std::string_view suite) {
  return std::ranges::count_if(trial.measurements, [&](const Measurement& measurement) {
           const Run& run = measurement.run;
           return measurement.suite == suite && run.complete && run.stopped_early.empty() &&
                  !run.cases.empty();
         }) >= sweep.passes;
}

std::optional<std::string> missing_suite(const api::SweepSpec& sweep, const Trial& trial) {
  for (const api::Suite& suite : sweep.suites) {
    if (suite.runs_on(trial.variant.name) && !is_measured(sweep, trial, suite.name))
      return suite.name;
  }
  return std::nullopt;
}

std::vector<std::string> case_names(const Trial& trial, std::string_view suite) {
  std::vector<std::string> names;
  if (suite.empty()) return names;  // A sweep of checks alone has no objective.
  for (const Case* one : runs_of(trial).cases(suite)) {
    if (std::ranges::count(names, one->name) == 0) names.push_back(one->name);
  }
  return names;
}

LayoutRuns runs_of(const Trial& trial) {
  std::multimap<int, const Run*> by_pass;
  for (const Measurement& one : trial.measurements) by_pass.emplace(one.pass, &one.run);
  LayoutRuns layout{.gpus = trial.variant.workers.gpu_total()};
  for (const auto& [pass, run] : by_pass) layout.runs.push_back(run);
  return layout;
}

std::optional<Launches> scores_of(const Trial& trial, const api::Objective& objective,
                                  const std::vector<std::string>& cases) {
  std::optional<Launches> sums;
  for (const std::string& name : cases) {
    const auto scores = runs_of(trial).sample(objective.suite, name, objective.metric).scores();
    if (!scores) return std::nullopt;
    if (!sums) {
      sums = scores;
      continue;
    }
    // While a suite runs, only the rounds that every case has finished count.
    sums->resize(std::min(sums->size(), scores->size()));
    for (size_t launch = 0; launch < sums->size(); ++launch) {
      std::vector<double>& rounds = (*sums)[launch];
      rounds.resize(std::min(rounds.size(), (*scores)[launch].size()));
      for (size_t round = 0; round < rounds.size(); ++round)
        rounds[round] += (*scores)[launch][round];
    }
  }
  if (!sums) return std::nullopt;
  for (std::vector<double>& rounds : *sums) {
    for (double& score : rounds) score /= static_cast<double>(cases.size());
  }
  return sums;
}

std::optional<double> overall_figure(const Trial& trial, std::string_view suite,
                                     api::Metric metric) {
  return mean_of_medians(trial, suite, case_names(trial, suite), metric);
}

std::optional<double> worst_latency(const Trial& trial, std::string_view suite,
                                    api::Metric metric) {
  std::optional<double> worst;
  for (const std::string& name : case_names(trial, suite)) {
    const auto figure = mean_of_medians(trial, suite, {name}, metric);
    if (!figure) return std::nullopt;
    worst = std::max(worst, figure);
  }
  return worst;
}

Round suite_summary(const Trial& trial, std::string_view suite, std::string_view name) {
  return results::summary_of_cases(runs_of(trial).cases(suite, name));
}

Round overall_summary(const Trial& trial) {
  std::vector<const Case*> cases = runs_of(trial).cases();
  std::erase_if(cases, [](const Case* one) { return one->suite == api::kSoakSuite; });
  return results::summary_of_cases(cases);
}

std::string different_work(const api::SweepSpec& sweep, const Trial& baseline, const Trial& trial) {
  for (const api::Suite& suite : sweep.suites) {
    if (!suite.traits().measures_speed) continue;
    for (const std::string& name : case_names(trial, suite.name)) {
      const Round reference = suite_summary(baseline, suite.name, name);
      if (reference.requests == 0) continue;
      const std::string clause = different_work(reference, suite_summary(trial, suite.name, name));
      if (!clause.empty()) return fmt::format("at {} of suite {}, {}", name, suite.name, clause);
    }
  }
  return "";
}

Pairing pair_up(const api::SweepSpec& sweep, const Trial& from, const Trial& to) {
  const auto& [suite, metric] = sweep.objective;
  Pairing pairing{.resolution = resolution_between(runs_of(from).sample(suite, "", metric),
                                                   runs_of(to).sample(suite, "", metric))};
  for (const std::string& name : case_names(to, suite)) {
    const std::vector<Round> before = runs_of(from).sample(suite, name, metric).rounds();
    const std::vector<Round> after = runs_of(to).sample(suite, name, metric).rounds();
    if (!same_requests(before, after)) return {.same_requests = false};
    if (why_withheld(before, after).empty()) pairing.clean_cases.push_back(name);
  }
  const auto before = scores_of(from, sweep.objective, pairing.clean_cases);
  const auto after = scores_of(to, sweep.objective, pairing.clean_cases);
  if (!before || !after) return pairing;

  // Of the medians, so that it agrees with the figures shown beside it.
  const double was = *mean_of_medians(from, suite, pairing.clean_cases, metric);
  const double is = *mean_of_medians(to, suite, pairing.clean_cases, metric);
  if (was == 0 || is == 0) return pairing;  // Not even one user.
  const Estimate gain =
      estimate_gain(*before, *after, sweep.launch_noise_percent, pairing.resolution);
  const auto [low, high] = change_interval(metric, gain);
  pairing.change = Change{100 * (is / was - 1), low, high, was, is};
  return pairing;
}

}  // namespace relayout::decision
