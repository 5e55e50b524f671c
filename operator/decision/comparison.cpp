#include "decision/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/figures.h"
#include "base/text.h"
#include "decision/capacity.h"
#include "decision/warnings.h"
#include "decision/work.h"
#include "results/capacity.h"

namespace relayout::decision {
namespace {

CaseTotals totals_of(const Gauge& gauge, const std::vector<Round>& rounds) {
  const Round summary = results::summary_of(rounds);
  CaseTotals totals{.figure = gauge.typical(rounds),
                    .rounds = std::ssize(rounds),
                    .requests = summary.requests,
                    .valid = summary.valid};
  if (summary.users_within_limits) totals.at_least = results::holds_max_users(rounds);
  return totals;
}

bool has_users(const Case* one) {
  return std::ranges::any_of(
      one->rounds, [](const Round& round) { return round.users_within_limits || round.search; });
}

void judge_checks(CaseComparison& result, const results::Acceptance& before,
                  const results::Acceptance& after) {
  const auto word = [](const results::Acceptance& check) {
    return check.passed ? "passed" : "failed";
  };
  result.note = fmt::format("{} before, {} after", word(before), word(after));
  result.verdict = before.passed == after.passed ? Verdict::kInconclusive
                   : after.passed                ? Verdict::kBetter
                                                 : Verdict::kWorse;
}

void judge_fidelity(CaseComparison& result, FidelityComparison fidelity) {
  constexpr Verdict kVerdicts[] = {Verdict::kSame, Verdict::kWithheld, Verdict::kDiverged};
  result.verdict = kVerdicts[static_cast<int>(fidelity.verdict)];
  result.note = fidelity.message;
  result.before.figure = result.after.figure = std::nullopt;
  result.fidelity = std::move(fidelity);
}

void judge_gain(CaseComparison& result, api::Metric metric, const Estimate& gain,
                const Margins& margins) {
  std::tie(result.low_percent, result.high_percent) = change_interval(metric, gain);
  // Nobody takes a change of this size for noise, though a few wild rounds can make one.
  constexpr double kStrikingPercent = 20;
  const double change = *result.change_percent;
  const double least = margins.min_improvement_percent;
  const bool enough = std::abs(gain_percent(metric, gain.value)) >= least;
  if (std::abs(change) < least) {
    result.note = fmt::format("under {:g}%", least);
  } else if (enough && gain.beyond_noise(kAlpha) && bears_out(metric, change, gain.value, least)) {
    result.verdict = gain.value > 0 ? Verdict::kBetter : Verdict::kWorse;
  } else if (!gain.beyond_noise(kAlpha) && std::abs(change) < kStrikingPercent) {
    result.note = "within noise";
  } else {
    result.note =
        fmt::format("the rounds leave it between {} and {}; run more",
                    format_change(*result.low_percent), format_change(*result.high_percent));
  }
}

void judge_users(CaseComparison& result, const CaseSample& before, const CaseSample& after,
                 const Estimate& gain, const Margins& margins) {
  const double had = *result.before.figure;
  const double has = *result.after.figure;
  const double change = 100 * (std::max(has, kScoreOfNoUser) / std::max(had, kScoreOfNoUser) - 1);
  result.change_percent = change;
  judge_gain(result, api::Metric::kUsersWithinLimits, gain, margins);
  if (had == 0 || has == 0) {
    result.change_percent = result.low_percent = result.high_percent = std::nullopt;
    result.note = fmt::format("even one user breaks the limits {}", had == 0 ? "before" : "after");
  } else if (*result.before.at_least) {
    result.note = "it held maxUsers before, so its loss may be larger; raise maxUsers";
  }
  const bool within_noise = result.verdict == Verdict::kInconclusive &&
                            std::abs(change) >= margins.min_improvement_percent;
  const std::string open = open_question(before.rounds(), after.rounds(), within_noise);
  if (!open.empty()) result.note = open;
}

void judge_figures(CaseComparison& result, const CaseSample& before, const CaseSample& after,
                   const Margins& margins) {
  result.verdict = Verdict::kInconclusive;
  result.note.clear();
  const auto old_scores = before.scores();
  const auto new_scores = after.scores();
  if (!old_scores || !new_scores) {
    result.note = "a figure is zero, missing or disturbed";
    return;
  }
  const Estimate gain = estimate_gain(*old_scores, *new_scores, margins.launch_noise_percent,
                                      resolution_between(before, after));
  if (result.metric == api::Metric::kUsersWithinLimits) {
    return judge_users(result, before, after, gain, margins);
  }
  result.change_percent = 100 * (*result.after.figure / *result.before.figure - 1);
  judge_gain(result, before.gauge.metric, gain, margins);
}

// As the provenance gives it, or else as telemetry saw it.
std::vector<std::string> hardware_of(const Run& run, const std::vector<std::string>& stated,
                                     std::string results::GpuTelemetry::* observed) {
  std::set<std::string> names(stated.begin(), stated.end());
  names.erase("");
  if (!names.empty()) return {names.begin(), names.end()};
  for (const Case& one : run.cases) {
    for (const Round& round : one.rounds) {
      for (const results::GpuTelemetry& gpu : round.gpus) names.insert(gpu.*observed);
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

void add_run_warnings(std::vector<std::string>& warnings, const Run& run, std::string_view which) {
  if (!run.complete) warnings.push_back(fmt::format("The {} run is incomplete.", which));
  if (!run.stopped_early.empty()) {
    warnings.push_back(
        sentence(fmt::format("The {} run stopped early: {}", which, run.stopped_early)));
  }
  for (const Case& one : run.cases) {
    const auto limited = [](const Round& r) { return r.generator && r.generator->bottleneck; };
    if (std::ranges::any_of(one.rounds, limited)) {
      warnings.push_back(
          fmt::format("In the {} run's {}, the load generator was the bottleneck, not the server.",
                      which, one.name));
    }
  }
}

Gauge gauge_for(const Run& run, api::Metric metric, std::string_view which) {
  const Gauge gauge{metric, run.provenance.gpu_count.value_or(0)};
  if (metric == api::Metric::kOutputThroughputPerGpu && gauge.gpus <= 0) {
    throw BadInput("the {} run has no provenance.gpuCount; add it, or use another metric", which);
  }
  if (metric == api::Metric::kUsersWithinLimits &&
      std::ranges::none_of(run.cases, [](const Case& one) { return has_users(&one); })) {
    throw BadInput("the {} run has no capacity suite; run one, or use another metric", which);
  }
  return gauge;
}

}  // namespace

std::pair<double, double> change_interval(api::Metric metric, const Estimate& gain) {
  const double margin = gain.margin();
  return std::minmax(
      {change_percent(metric, gain.value - margin), change_percent(metric, gain.value + margin)});
}

bool bears_out(api::Metric metric, double change_percent, double gain, double min_percent) {
  const bool rises = (gain > 0) != lower_is_better(metric);
  return (rises ? change_percent : -change_percent) >= min_percent - 1e-9;
}

std::string why_withheld(const std::vector<Round>& before, const std::vector<Round>& after) {
  if (before.empty()) return "not measured before";
  if (after.empty()) return "not measured after";
  if (!same_requests(before, after))
    return before.front().search ? "the requests, the limits or maxUsers differ"
                                 : "the requests differ";
  const Round old_summary = results::summary_of(before);
  const Round new_summary = results::summary_of(after);
  const auto failures = [](const Round& r) { return r.requests - r.valid - results::lapses_in(r); };
  if (const int64_t invalid = failures(old_summary) + failures(new_summary); invalid > 0) {
    return count_of(invalid, "invalid response");
  }
  if (!results::is_clean(old_summary)) return "before, " + excess_lapses({}, old_summary);
  const std::string difference = different_work(old_summary, new_summary);
  return difference.empty() ? "" : "not the same work: " + difference;
}

std::vector<Round> CaseSample::rounds() const {
  std::vector<Round> all;
  for (const Case* launch : launches) {
    all.insert(all.end(), launch->rounds.begin(), launch->rounds.end());
  }
  return all;
}

std::optional<Launches> CaseSample::scores() const {
  if (launches.empty()) return std::nullopt;
  Launches all;
  for (const Case* launch : launches) {
    auto scores = gauge.scores(launch->rounds);
    if (!scores) return std::nullopt;
    all.push_back(std::move(*scores));
  }
  return all;
}

double resolution_between(const CaseSample& before, const CaseSample& after) {
  if (std::ranges::none_of(before.launches, has_users)) return 0;
  return std::max(resolution_of(before.rounds()), resolution_of(after.rounds()));
}

std::vector<const Case*> LayoutRuns::cases(std::string_view suite, std::string_view name) const {
  std::vector<const Case*> found;
  for (const Run* run : runs) {
    for (const Case& one : run->cases) {
      const bool matches =
          (suite.empty() || one.suite == suite) && (name.empty() || one.name == name);
      if (matches && !one.rounds.empty()) found.push_back(&one);
    }
  }
  return found;
}

CaseComparison compare_case(CaseSample before, CaseSample after, const Margins& margins) {
  const Case& named = *(before.launches.empty() ? after : before).launches.front();
  // A capacity case's other figures are of another load on each side.
  std::optional<api::Metric> own_metric;
  if (has_users(&named)) {
    own_metric = before.gauge.metric = after.gauge.metric = api::Metric::kUsersWithinLimits;
  }
  const std::vector<Round> old_rounds = before.rounds();
  const std::vector<Round> new_rounds = after.rounds();
  CaseComparison result{.suite = named.suite,
                        .name = named.name,
                        .metric = own_metric,
                        .before = totals_of(before.gauge, old_rounds),
                        .after = totals_of(after.gauge, new_rounds),
                        .note = why_withheld(old_rounds, new_rounds)};
  const Round old_summary = results::summary_of(old_rounds);
  const Round new_summary = results::summary_of(new_rounds);
  const std::string starvation = more_starvation(old_summary, new_summary);
  if (named.kind == api::SuiteKind::kFidelity) {
    // Each round has prompts of its own, and those of rounds that it did not run are not owed.
    std::vector<Round> asked = old_rounds;
    if (!new_rounds.empty()) asked.resize(std::min(asked.size(), new_rounds.size()));
    judge_fidelity(result, compare_fidelity(asked, new_rounds, margins.max_divergence));
  } else if (old_summary.acceptance && new_summary.acceptance) {
    judge_checks(result, *old_summary.acceptance, *new_summary.acceptance);
  } else if (result.note.empty()) {
    judge_figures(result, before, after, margins);
  } else if (!starvation.empty() && result.note.ends_with(starvation)) {
    // Starving users excuses no loss: the wait is the very thing that a latency measures.
    CaseComparison judged = result;
    judge_figures(judged, before, after, margins);
    judged.note = starvation;
    if (judged.verdict == Verdict::kWorse) return judged;
  }
  return result;
}

Comparison compare(const Run& before, const Run& after, api::Metric metric,
                   const Margins& margins) {
  Comparison comparison{.metric = metric,
                        .simulated = before.simulated || after.simulated,
                        .warnings = pairing_warnings(before, after)};
  const Gauge old_gauge = gauge_for(before, metric, "old");
  const Gauge new_gauge = gauge_for(after, metric, "new");
  bool shared = false;
  for (const Case& one : before.cases) {
    CaseSample other{new_gauge};
    if (const Case* match = results::find_case(after, one.suite, one.name))
      other.launches = {match};
    shared = shared || !other.launches.empty();
    comparison.cases.push_back(compare_case({old_gauge, {&one}}, other, margins));
  }
  if (!shared) throw BadInput("the runs have no case in common; run both with the same suites");
  for (const Case& one : after.cases) {
    if (results::find_case(before, one.suite, one.name) == nullptr) {
      comparison.cases.push_back(compare_case({old_gauge}, {new_gauge, {&one}}, margins));
    }
  }
  add_run_warnings(comparison.warnings, before, "old");
  add_run_warnings(comparison.warnings, after, "new");
  constexpr size_t kMostCarriedOver = 20;
  WarningList own;
  own.add("old", before);
  own.add("new", after);
  std::ranges::move(own.sentences(kMostCarriedOver), std::back_inserter(comparison.warnings));
  return comparison;
}

std::vector<std::string> pairing_warnings(const Run& before, const Run& after) {
  std::vector<std::string> warnings;
  const auto warn_if_different = [&](std::string_view what, auto names_of) {
    const std::vector<std::string> a = names_of(before);
    const std::vector<std::string> b = names_of(after);
    if (a.empty() || b.empty() || a == b) return false;
    warnings.push_back(
        fmt::format("The runs differ in {} ({} against {}), which may explain a change.", what,
                    ellipsize(join_words(a), 100), ellipsize(join_words(b), 100)));
    return true;
  };
  const auto one_or_none = [](const std::string& name) {
    return name.empty() ? std::vector<std::string>{} : std::vector{name};
  };
  const bool moved = warn_if_different("node", [](const Run& run) {
    return hardware_of(run, run.provenance.nodes, &results::GpuTelemetry::node);
  });
  const bool replaced = warn_if_different("GPU model", [](const Run& run) {
    return hardware_of(run, {run.provenance.gpu_model}, &results::GpuTelemetry::model);
  });
  if (!moved && !replaced) {
    warn_if_different("GPUs", [](const Run& run) {
      return hardware_of(run, run.provenance.gpu_uuids, &results::GpuTelemetry::uuid);
    });
  }
  warn_if_different("model", [&](const Run& run) { return one_or_none(run.provenance.model); });
  warn_if_different("date", [&](const Run& run) {
    const auto& date = run.provenance.date;
    return one_or_none(date ? format_time(*date).substr(0, 10) : "");
  });
  if (before.simulated != after.simulated) {
    warnings.emplace_back(
        "One run is simulated and the other is not, so no change means anything.");
  }
  return warnings;
}

Json to_json(const Comparison& comparison) {
  Json json = comparison;
  for (Json& one : json["cases"]) one.emplace("changePercent", nullptr);
  return json;
}

}  // namespace relayout::decision
