#include "sweep/stages.h"

#include "api/names.h"
#include "fleet/group.h"
#include "sweep/machine.h"
#include "sweep/measurement.h"
#include "sweep/result.h"
#include "sweep/rules.h"
#include "sweep/trials.h"

namespace relayout::sweep {
namespace {

struct StepOutcome {
  std::optional<Failure> failure;  // of the layout
  std::optional<Wait> wait;
};

// Gets the step's layout serving and its Job running.
StepOutcome drive_step(const Context& context, const PoolState& pool, Sweep& sweep, Step& step) {
  if (step.state == StepState::kRunning) {
    auto failure = follow_attempt(context, pool, step);
    if (step.state != StepState::kRunning) sweep.progressed = context.now;
    if (step.state == StepState::kWaiting) sweep.judged_evidence.clear();  // It may be out by now.
    return {.failure = std::move(failure)};
  }
  if (!pool.settled) return {.failure = pool.failure};
  return {.wait = begin_attempt(context, pool, sweep, step)};
}

// False if it had been judged already.
bool mark_evidence_judged(Sweep& sweep) {
  const std::string evidence = evidence_hash(sweep);
  return std::exchange(sweep.judged_evidence, evidence) != evidence;
}

// The restart gate only counts; the log says why.
Failure with_crash_cause(const Context& context, Failure failure, const PoolState& pool,
                         const Step& step) {
  if (step.restarts() == 0) return failure;
  if (const auto crash = tally_groups(context.fleet.record, pool).crash) return *crash;
  for (const Pod* pod : pool.pods()) {
    if (pod->exit) return fleet::crash_of(*pod);
  }
  return failure;
}

void skip_steps(Sweep& sweep, const std::string& candidate) {
  for (Step& step : sweep.steps) {
    if (step.candidate == candidate && !step.is_over()) step.state = StepState::kSkipped;
  }
}

// Skips what is left of a candidate that is already out.
void judge_early(const Context& context, const PoolState& pool, Sweep& sweep, const Step& step) {
  // A Job that stops itself keeps its evidence.
  const bool job_judges_itself = step.state == StepState::kRunning && step.restarts() == 0;
  if (step.candidate == api::kBaseline || job_judges_itself) return;
  const auto failure =
      decision::certain_failure(context.sweep_spec(), trial_of(context, sweep, step.candidate),
                                trial_of(context, sweep, api::kBaseline));
  if (!failure) return;
  if (step.restarts() > 0) {
    sweep.failures.emplace(step.candidate, with_crash_cause(context, *failure, pool, step));
  }
  skip_steps(sweep, step.candidate);
}

// Whether the results say nothing of the promoted layout: its Job was lost, say, or its GPUs taken.
bool promoted_was_not_compared(const decision::Decision& decision, const SweepRecord& record) {
  if (!record.promotion) return false;
  const decision::Assessment* promoted =
      decision::find_layout(decision, record.promotion->candidate);
  return promoted == nullptr || !(promoted->passed || promoted->reason == Reason::kGateFailed);
}

void conclude(const Context& context, SweepRecord& record) {
  using enum api::PromotionPolicy;
  Sweep& sweep = *record.sweep();
  const decision::Decision& decision = *sweep.decision;
  api::PromotionPolicy policy = context.sweep_spec().promotion;
  // What a person chose, only a person replaces.
  if (policy == kAutomatic && record.promotion && record.promotion->chosen == true)
    policy = kManual;
  const bool not_compared = promoted_was_not_compared(decision, record);
  const bool already_promoted = record.promotion && record.promotion->candidate == decision.winner;
  if (decision.outcome == decision::Outcome::kWinner && !not_compared &&
      (policy == kAutomatic || (policy == kManual && already_promoted))) {
    sweep.state = Running{Stage::kPromoting};
    sweep.progressed = context.now;
    return;
  }
  const std::string caveat =
      not_compared ? fmt::format(" {} could not be compared.", record.promotion->candidate) : "";
  end_sweep(sweep, Ending::kCompleted, verdict_of(decision), decision.message + caveat,
            context.now);
  follow_policy(context, sweep);
  if (sweep.has_verdict(Verdict::kBaselineRetained) && policy == kAutomatic && !not_compared) {
    record.promotion.reset();
  }
}

std::optional<Wait> measure(const Context& context, const PoolState& pool, SweepRecord& record) {
  Sweep& sweep = *record.sweep();
  Step* step = sweep.current_step();
  const auto [failure, wait] =
      step != nullptr ? drive_step(context, pool, sweep, *step) : StepOutcome{};
  if (failure) {
    sweep.failures.emplace(step->candidate, *failure);
    sweep.progressed = context.now;
  }
  // Results are unpacked only when there is something new to judge.
  if (step != nullptr && (step->is_over() || evidence_hash(sweep) != sweep.judged_evidence)) {
    for (const Step* last = nullptr; step != nullptr && step != last; step = sweep.current_step()) {
      judge_early(context, pool, sweep, *step);
      last = step;
    }
  }
  readmit_candidates(context, sweep);
  for (const auto& failed : sweep.failures) skip_steps(sweep, failed.first);
  if (mark_evidence_judged(sweep)) {
    sweep.decision = decision::decide(context.sweep_spec(), trials_of(context, sweep));
  }

  if (const auto baseline = sweep.failures.find(api::kBaseline); baseline != sweep.failures.end()) {
    fail_sweep(sweep, "The baseline could not be measured. " + baseline->second.message,
               context.now);
  } else if (sweep.current_step() == nullptr) {
    conclude(context, record);
  }
  return wait;
}

void promote(const Context& context, SweepRecord& record, const std::string& epilogue) {
  Sweep& sweep = *record.sweep();
  const api::Variant& winner = context.variant(sweep.decision->winner);
  const std::string message = sweep.decision->message + epilogue;
  record.promotion = Promotion{winner.name,
                               winner.overrides,
                               api::overridden_fields(context.layout.raw_spec, winner.overrides),
                               record.sweep_fingerprint,
                               message,
                               sweep.decision->chosen};
  end_sweep(sweep, Ending::kCompleted, Verdict::kCandidatePromoted, message, context.now);
  sweep.ended()->closed = true;  // The winner is serving already.
}

void roll_to_winner(const Context& context, const PoolState& pool, SweepRecord& record) {
  Sweep& sweep = *record.sweep();
  const std::string& winner = sweep.decision->winner;
  if (pool.failure) {
    sweep.failures[winner] = *pool.failure;
    fail_sweep(
        sweep,
        fmt::format("{}, but did not start again. {}", how_it_won(sweep), pool.failure->message),
        context.now);
  } else if (pool.settled && context.sweep_spec().soak) {
    Step soak{{1, winner, api::kSoakSuite}};
    if (const auto& earlier = sweep.soak) {
      soak.attempts = earlier->attempts;  // so that the two have ConfigMaps of different names
      if (read_result(context.seen, *earlier))
        sweep.earlier_soaks.push_back(earlier->attempt->config_map);
    }
    sweep.soak = std::move(soak);
    sweep.soaked_suite = context.sweep_spec().objective.suite;
    sweep.state = Running{Stage::kSoaking};
    sweep.progressed = context.now;
  } else if (pool.settled) {
    promote(context, record, "");
  }
}

std::optional<Wait> soak(const Context& context, const PoolState& pool, SweepRecord& record) {
  Sweep& sweep = *record.sweep();
  Step& step = *sweep.soak;
  const auto [failure, wait] = drive_step(context, pool, sweep, step);
  if (failure) {
    fail_sweep(sweep,
               fmt::format("{}, but could not be soaked. {}", how_it_won(sweep), failure->message),
               context.now);
    return wait;
  }
  // The Job ends itself at a breach, but it cannot see restarts.
  if (step.state != StepState::kDone) {
    if (!step.attempt || step.restarts() + step.attempt->gateway_restarts == 0) return wait;
    if (!mark_evidence_judged(sweep)) return wait;
  }
  if (step.gates_edited && was_cut_short(step) && !soak_breach(context, sweep)) {
    step.retry("It had stopped at a gate that has been edited since.");
  } else if (auto breach = decision::judge_soak(context.sweep_spec(), soak_trial(context, step),
                                                trials_of(context, sweep))) {
    breach = with_crash_cause(context, *breach, pool, step);
    if (step.state != StepState::kDone) step.state = StepState::kSkipped;
    sweep.failures[step.candidate] = *breach;
    if (record.promotion && record.promotion->candidate == step.candidate) record.promotion.reset();
    sweep.choice.reset();
    if (record.promotion && record.promotion->chosen == true) {
      sweep.choice = record.promotion->candidate;
    }
    end_sweep(sweep, Ending::kCompleted, Verdict::kSoakFailed,
              fmt::format("{}, but failed its soak. {}", how_it_won(sweep), breach->message),
              context.now);
  } else if (step.state == StepState::kDone) {
    promote(context, record, " " + describe_soak(context, step));
  }
  return wait;
}

}  // namespace

std::optional<Wait> run_stage(const Context& context, const PoolState& pool, SweepRecord& record) {
  const std::optional<Stage> stage = record.sweep()->stage();
  if (stage == Stage::kMeasuring) return measure(context, pool, record);
  if (stage == Stage::kSoaking) return soak(context, pool, record);
  roll_to_winner(context, pool, record);
  return std::nullopt;
}

}  // namespace relayout::sweep
