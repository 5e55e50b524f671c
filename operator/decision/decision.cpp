#include "decision/decision.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "decision/approval.h"
#include "decision/assessment.h"
#include "decision/insight.h"
#include "decision/ranking.h"
#include "decision/scoring.h"
#include "results/format.h"

namespace relayout::decision {
namespace {

// A candidate that passed its gates, and has a score for every round.
struct Contender {
  Assessment* layout;
  results::Launches scores;
  std::optional<Standing> standing;  // Unknown if the baseline has no scores.
  double level = 0;                  // The mean score.
};

// A gain from other work may be no gain, so any layout that did the same work goes first.
bool is_behind(const Contender& a, const Contender& b) {
  return std::pair(a.layout->different_work.empty(), a.level) <
         std::pair(b.layout->different_work.empty(), b.level);
}

std::string work_remark(const Assessment& layout) {
  if (layout.different_work.empty()) return "";
  return fmt::format(" It did not do the same work as the baseline: {}.", layout.different_work);
}

const results::GateResult* failed_gate(const Assessment& layout) {
  const auto gate =
      std::ranges::find(layout.gates, results::GateState::kFailed, &results::GateResult::state);
  return gate == layout.gates.end() ? nullptr : &*gate;
}

bool is_simulated(std::span<const Trial> trials) {
  return std::ranges::any_of(trials, [](const Trial& trial) {
    return std::ranges::any_of(trial.measurements,
                               [](const Measurement& m) { return m.run.simulated; });
  });
}

// "; it differs in ...", for a gain that several settings share.
std::string confounding(const Assessment& layout) {
  const size_t count = layout.differences.size();
  if (count < 2) return "";
  return fmt::format("; it differs in {}, so the gain belongs to {} alone",
                     join_words(layout.differences), count == 2 ? "neither" : "none of them");
}

// Holds one decision while it is made.
class Jury {
 public:
  Jury(const api::SweepSpec& sweep, std::span<const Trial> trials)
      : sweep_(sweep), trials_(trials) {}

  Decision decide() && {
    assess_layouts();
    find_contenders();
    rank_contenders();
    std::tie(decision_.outcome, decision_.message) = conclude();
    add_insight();
    return std::move(decision_);
  }

 private:
  using Verdict = std::pair<Outcome, std::string>;

  Assessment& baseline() { return decision_.layouts.front(); }
  std::string facts(const Assessment& layout) const {
    return describe(layout, sweep_.objective.metric, decision_.simulated);
  }

  void assess_layouts() {
    decision_.simulated = is_simulated(trials_);
    decision_.suite = sweep_.objective.suite;
    decision_.metric = name_of(sweep_.objective.metric);
    for (const Trial& trial : trials_) {
      const bool first = &trial == &trials_.front();
      decision_.layouts.push_back(assess(sweep_, trial, first ? nullptr : &trials_.front()));
      if (!first && !trial.variant.same_as) ++candidates_;
    }
    if (baseline().passed) {
      baseline().reason = Reason::kBaseline;
      baseline().message =
          decision_.suite.empty() ? "baseline passed every check." : facts(baseline()) + ".";
    }
    baseline_measured_ = is_measured(sweep_, trials_.front(), decision_.suite);
    cases_ = case_names(trials_.front(), decision_.suite);
    if (baseline_measured_) baseline_scores_ = scores_of(trials_.front(), sweep_.objective, cases_);
  }

  void find_contenders() {
    for (size_t i = 1; i < trials_.size(); ++i) {
      Assessment& layout = decision_.layouts[i];
      if (!layout.passed) continue;
      layout.reason = Reason::kInconclusive;
      auto scores = scores_of(trials_[i], sweep_.objective, cases_);
      if (!baseline_measured_) {
        layout.message = "The baseline has no complete result to compare it with.";
      } else if (!pair_up(sweep_, trials_.front(), trials_[i]).same_requests) {
        layout.message = "It was not sent the same requests as the baseline.";
      } else if (!scores || !layout.objective) {
        layout.message = unusable_figure("Its");
      } else {
        const double level = results::estimate_level(*scores, 0).value;
        contenders_.push_back({.layout = &layout, .scores = std::move(*scores), .level = level});
        layout.message = unusable_figure("The baseline's");
      }
    }
  }

  std::string unusable_figure(std::string_view whose) const {
    return fmt::format("{} {} is zero, missing or disturbed in a round.", whose,
                       results::metric_title(sweep_.objective.metric));
  }

  void rank_contenders() {
    if (!baseline_scores_) return;
    const Contender* best = nullptr;
    for (Contender& contender : contenders_) {
      const double change = 100 * (*contender.layout->objective / *baseline().objective - 1);
      contender.standing =
          standing_of(sweep_, *baseline_scores_, contender.scores, change, candidates_);
      explain(*contender.layout, *contender.standing);
      if (contender.standing != Standing::kWins) continue;
      if (best == nullptr || is_behind(*best, contender)) best = &contender;
    }
    if (best != nullptr) winner_ = best->layout;
  }

  void explain(Assessment& layout, Standing standing) const {
    std::string remark;
    if (standing == Standing::kWins) {
      layout.reason = layout.different_work.empty() ? Reason::kBetter : Reason::kWithheld;
    } else if (standing == Standing::kWithinNoise) {
      remark = "; that gain is within noise";
    } else if (standing == Standing::kLoses) {
      layout.reason = Reason::kWorse;
    } else {
      layout.reason = Reason::kNotBetter;
      remark = fmt::format("; its mean gain is under {:g}%", sweep_.min_improvement_percent);
    }
    layout.message = facts(layout) + remark + "." + work_remark(layout);
  }

  Verdict conclude() {
    if (candidates_ == 0) return without_candidates();
    if (!baseline_measured_) {
      return {Outcome::kInconclusive,
              "The baseline was not measured, so nothing can be compared with it. " +
                  baseline().message};
    }
    if (winner_ != nullptr) return with_winner();
    const auto candidates = std::span(decision_.layouts).subspan(1);
    if (std::ranges::none_of(candidates, &Assessment::passed)) return without_passing_candidate();

    const auto best = std::ranges::max_element(contenders_, is_behind);
    if (best != contenders_.end() && failed_gate(baseline()) != nullptr)
      return as_remedy(*best->layout);
    if (best != contenders_.end() && best->standing == Standing::kWithinNoise) {
      return {Outcome::kInconclusive,
              best->layout->message + " The baseline stays; more rounds or passes may settle it."};
    }
    for (const Assessment& layout : candidates) {
      if (!layout.passed || layout.reason != Reason::kInconclusive) continue;
      return {Outcome::kInconclusive, fmt::format("{} cannot be ranked, so the baseline stays. {}",
                                                  layout.name, layout.message)};
    }
    return {
        Outcome::kBaselineRetained,
        fmt::format(
            "No candidate's mean gain reaches {:g}%, so the baseline stays: {}. The closest: {}.{}",
            sweep_.min_improvement_percent, facts(baseline()), facts(*best->layout),
            work_remark(*best->layout))};
  }

  Verdict without_candidates() {
    const std::string figures =
        baseline().passed || !baseline().objective ? "" : facts(baseline()) + ". ";
    return {Outcome::kBaselineRetained,
            fmt::format("{}{} There is no candidate to compare.", figures,
                        results::sentence(baseline().message))};
  }

  Verdict with_winner() {
    winner_->reason = Reason::kWinner;
    decision_.winner = winner_->name;
    const std::string message = facts(*winner_) + confounding(*winner_) + ".";
    const Trial& trial = trials_[winner_ - decision_.layouts.data()];
    const auto reasons = reasons_for_approval(sweep_, trials_.front(), trial, *winner_);
    if (reasons.empty()) return {Outcome::kWinner, message};
    return {Outcome::kNeedsApproval, fmt::format("{} It needs approval, because {}.", message,
                                                 fmt::join(reasons, "; and "))};
  }

  Verdict as_remedy(const Assessment& best) {
    decision_.winner = best.name;
    const results::GateResult& gate = *failed_gate(baseline());
    return {
        Outcome::kNeedsApproval,
        fmt::format(
            "The baseline failed {}: {}. The best candidate that passes is not clearly better on "
            "the objective, so it needs approval: {}.{}",
            gate.gate, gate.message, facts(best), work_remark(best))};
  }

  Verdict without_passing_candidate() const {
    constexpr size_t kMostNamed = 3;
    std::string message = "No candidate passed, so the baseline stays.";
    size_t named = 0;
    for (const Assessment& layout : std::span(decision_.layouts).subspan(1)) {
      if (layout.reason == Reason::kDuplicate || ++named > kMostNamed) continue;
      message +=
          fmt::format(" {}: {}", layout.name, results::sentence(ellipsize(layout.message, 400)));
    }
    if (named > kMostNamed)
      message += fmt::format(" The status lists {} more.", named - kMostNamed);
    return {Outcome::kNoCandidatePassed, message};
  }

  void add_insight() {
    const Assessment* proposed = find_layout(decision_, decision_.winner);
    decision_.effects = effects_of(sweep_, trials_);
    decision_.trade_offs =
        trade_offs_of(proposed != nullptr ? *proposed : baseline(), decision_.layouts);

    auto& warnings = decision_.warnings;
    if (winner_ != nullptr && winner_->differences.size() > 1) {
      warnings.push_back(fmt::format(
          "{} differs from the baseline in {} settings, so its gain belongs to none alone; {}.",
          winner_->name, winner_->differences.size(),
          explains(*winner_) ? "other layouts show each one's effect"
                             : "sweep.vary can tell them apart"));
    }
    if (candidates_ > 0 && baseline_measured_ && !baseline().passed) {
      warnings.push_back("baseline: " + baseline().message);
    }
    for (std::string& warning : measurement_warnings(trials_))
      warnings.push_back(std::move(warning));
  }

  bool explains(const Assessment& layout) const {
    return std::ranges::all_of(layout.differences, [&](const std::string& setting) {
      return std::ranges::count(decision_.effects, setting, &Effect::setting) > 0;
    });
  }

  const api::SweepSpec& sweep_;
  std::span<const Trial> trials_;
  Decision decision_;
  size_t candidates_ = 0;
  bool baseline_measured_ = false;
  std::vector<std::string> cases_;
  std::optional<results::Launches> baseline_scores_;
  std::vector<Contender> contenders_;
  Assessment* winner_ = nullptr;
};

}  // namespace

Decision decide(const api::SweepSpec& sweep, std::span<const Trial> trials) {
  if (trials.empty()) return {.message = "Nothing was measured."};
  return Jury(sweep, trials).decide();
}

const Assessment* find_layout(const Decision& decision, std::string_view name) {
  const auto found = std::ranges::find(decision.layouts, name, &Assessment::name);
  return found == decision.layouts.end() ? nullptr : &*found;
}

Json to_json(const Decision& decision) { return decision; }
Decision parse_decision(const Json& json) { return json.get<Decision>(); }

}  // namespace relayout::decision
