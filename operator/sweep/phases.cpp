#include "sweep/phases.h"

#include <algorithm>

#include "api/names.h"
#include "sweep/health.h"
#include "sweep/measurement.h"
#include "sweep/result.h"
#include "sweep/rules.h"
#include "sweep/trials.h"

namespace relayout::sweep {
namespace {

bool is_on_trial(const Fleet& fleet, const std::string& name) {
  return fleet.target.role == Target::Role::kTrial && fleet.target.name == name;
}

// Gets the step's layout serving and its Job running. What goes wrong is the layout's failure.
std::optional<Failure> drive_step(const Context& context, const Fleet& fleet, Record& record,
                                  Step& step, std::optional<Hold>& hold) {
  Sweep& sweep = *record.sweep();
  if (step.state == StepState::kRunning) {
    auto failure = follow_attempt(context, fleet, step);
    if (step.state != StepState::kRunning) sweep.progressed = context.now;
    return failure;
  }
  if (!fleet.settled) return fleet.failure;
  if (const auto lag = gateway_lag(context, record, fleet)) {
    hold = Hold{Hold::Kind::kWaiting, *lag};
  } else {
    begin_attempt(context, record, fleet, step);
  }
  return std::nullopt;
}

// The restart gate only counts; the log says why.
Failure with_crash_cause(Failure failure, const Fleet& fleet, const Step& step) {
  const auto crashed =
      std::ranges::find_if(fleet.wanted, [](const Pod* p) { return p->exit.has_value(); });
  return step.restarts > 0 && crashed != fleet.wanted.end() ? crash_of(**crashed) : failure;
}

void skip_steps(Sweep& sweep, const std::string& layout) {
  for (Step& step : sweep.steps) {
    if (step.layout == layout && step.state != StepState::kDone) step.state = StepState::kSkipped;
  }
}

// Skips what is left of a candidate that is already out.
void judge_early(const Context& context, const Fleet& fleet, Sweep& sweep, const Step& step) {
  if (step.layout == api::kBaseline) return;
  const auto failure =
      decision::certain_failure(context.sweep_spec(), trial_of(context, sweep, step.layout),
                                trial_of(context, sweep, api::kBaseline));
  if (!failure) return;
  if (step.restarts > 0) {
    sweep.failures.emplace(step.layout, with_crash_cause(*spelled(failure), fleet, step));
  }
  // A Job that stops itself first keeps its evidence.
  if (step.state != StepState::kRunning || step.restarts > 0) skip_steps(sweep, step.layout);
}

// Whether the results say nothing of the promoted layout: its Job was lost, say, or its GPUs taken.
bool overlooks_promotion(const decision::Decision& decision, const Record& record) {
  if (!record.promotion) return false;
  const decision::Assessment* promoted =
      decision::find_layout(decision, record.promotion->candidate);
  return promoted == nullptr || !(promoted->passed || promoted->reason == api::Reason::kGateFailed);
}

void conclude(const Context& context, Record& record) {
  Sweep& sweep = *record.sweep();
  const decision::Decision& decision = *sweep.decision;
  const api::PromotionPolicy policy = context.sweep_spec().promotion;
  const bool overlooks = overlooks_promotion(decision, record);
  const std::string caveat =
      overlooks ? fmt::format(" {} could not be compared.", record.promotion->candidate) : "";
  const auto complete = [&](Verdict verdict) {
    end_sweep(sweep, Phase::kCompleted, verdict, decision.message + caveat, context.now);
  };
  switch (decision.outcome) {
    case decision::Outcome::kInconclusive:
      return complete(Verdict::kInconclusive);
    case decision::Outcome::kNoCandidatePassed:
      return complete(Verdict::kNoCandidatePassed);
    case decision::Outcome::kBaselineRetained:
      if (policy == api::PromotionPolicy::kAutomatic && !overlooks) record.promotion.reset();
      return complete(Verdict::kBaselineRetained);
    case decision::Outcome::kWinner:
    case decision::Outcome::kNeedsApproval:
      break;
  }
  if (policy == api::PromotionPolicy::kNever) return complete(Verdict::kPromotionDisabled);
  const bool won = decision.outcome == decision::Outcome::kWinner;
  const bool defends_title = record.promotion && record.promotion->candidate == decision.winner;
  if (!won || overlooks || (policy == api::PromotionPolicy::kManual && !defends_title)) {
    return complete(Verdict::kAwaitingApproval);
  }
  sweep.phase = Phase::kPromoting;
  sweep.progressed = context.now;
}

std::optional<Hold> measure(const Context& context, const Fleet& fleet, Record& record) {
  Sweep& sweep = *record.sweep();
  std::optional<Hold> hold;
  // The fleet was surveyed for the step that was current then.
  if (Step* step = sweep.current_step();
      step != nullptr && is_on_trial(fleet, step->layout) && fleet.target.pass == step->pass) {
    if (const auto failure = drive_step(context, fleet, record, *step, hold)) {
      sweep.failures.emplace(step->layout, *failure);
      sweep.progressed = context.now;
    }
    judge_early(context, fleet, sweep, *step);
  }
  readmit_candidates(context, sweep);
  for (const auto& [layout, failure] : sweep.failures) skip_steps(sweep, layout);
  sweep.decision = decision::decide(context.sweep_spec(), trials_of(context, sweep));

  if (const auto failure = sweep.failures.find(api::kBaseline); failure != sweep.failures.end()) {
    fail_sweep(sweep, "The baseline could not be measured. " + failure->second.message,
               context.now);
  } else if (sweep.current_step() == nullptr) {
    conclude(context, record);
  }
  return hold;
}

void promote(const Context& context, Record& record, const std::string& epilogue) {
  Sweep& sweep = *record.sweep();
  const api::Variant& winner = context.variant(sweep.decision->winner);
  const std::string message = sweep.decision->message + epilogue;
  record.promotion = Promotion{winner.name, winner.overrides,
                               api::overridden_fields(context.layout.raw_spec, winner.overrides),
                               record.sweep_fingerprint, message};
  end_sweep(sweep, Phase::kCompleted, Verdict::kCandidatePromoted, message, context.now);
  sweep.closed = true;  // The winner is serving already.
}

void roll_to_winner(const Context& context, const Fleet& fleet, Record& record) {
  Sweep& sweep = *record.sweep();
  const std::string& winner = sweep.decision->winner;
  if (fleet.failure) {
    sweep.failures[winner] = *fleet.failure;
    fail_sweep(sweep,
               fmt::format("{} won, but did not start again. {}", winner, fleet.failure->message),
               context.now);
  } else if (fleet.settled && context.sweep_spec().soak) {
    sweep.phase = Phase::kSoaking;
    // Attempts count on, so that the result of an earlier soak is not taken for this one's.
    const int attempts = sweep.soak ? sweep.soak->attempt : 0;
    if (sweep.soak && result_of(context.seen, *sweep.soak) != nullptr) {
      sweep.earlier_soaks.push_back(sweep.soak->config_map);
    }
    sweep.soak = Step{{1, winner, api::kSoakSuite}, StepState::kWaiting, attempts};
    sweep.progressed = context.now;
  } else if (fleet.settled) {
    promote(context, record, "");
  }
}

std::optional<Hold> soak(const Context& context, const Fleet& fleet, Record& record) {
  Sweep& sweep = *record.sweep();
  Step& step = *sweep.soak;
  std::optional<Hold> hold;
  if (const auto failure = drive_step(context, fleet, record, step, hold)) {
    fail_sweep(sweep,
               fmt::format("{} won, but could not be soaked. {}", step.layout, failure->message),
               context.now);
    return hold;
  }
  // The Job ends itself at a breach, but it cannot see restarts.
  if (step.state != StepState::kDone && step.restarts + step.gateway_restarts == 0) return hold;
  if (step.gates_edited && was_cut_short(context.seen, step) && !soak_breach(context, sweep)) {
    void_attempt(step, "It had stopped at a gate that has been edited since.");
  } else if (auto breach = spelled(decision::judge_soak(
                 context.sweep_spec(), soak_trial(context, step), trials_of(context, sweep)))) {
    breach = with_crash_cause(*breach, fleet, step);
    if (step.state != StepState::kDone) step.state = StepState::kSkipped;
    sweep.failures[step.layout] = *breach;
    if (record.promotion && record.promotion->candidate == step.layout) record.promotion.reset();
    end_sweep(sweep, Phase::kCompleted, Verdict::kSoakFailed,
              fmt::format("{} won, but failed its soak. {}", step.layout, breach->message),
              context.now);
  } else if (step.state == StepState::kDone) {
    promote(context, record, " " + describe_soak(context, step));
  }
  return hold;
}

}  // namespace

std::optional<Hold> run_phase(const Context& context, const Fleet& fleet, Record& record) {
  const Sweep& sweep = *record.sweep();
  if (sweep.phase == Phase::kMeasuring) return measure(context, fleet, record);
  if (!is_on_trial(fleet, sweep.decision->winner)) return std::nullopt;
  if (sweep.phase == Phase::kSoaking) return soak(context, fleet, record);
  roll_to_winner(context, fleet, record);
  return std::nullopt;
}

}  // namespace relayout::sweep
