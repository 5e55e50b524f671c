#include "sweep/machine.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"
#include "sweep/intent.h"
#include "sweep/measurement.h"
#include "sweep/phases.h"
#include "sweep/preflight.h"
#include "sweep/result.h"

namespace relayout::sweep {
namespace {

void repeat_if_lost(const Observed& seen, Step& finished) {
  const results::Run* run = result_of(seen, finished);
  if (run != nullptr && run->complete) return;
  const std::string gone = fmt::format("The result in ConfigMap {} is gone.", finished.config_map);
  void_attempt(finished, refusal_of_result(seen, finished).value_or(gone));
}

// Follows an edit to `passes`, and repeats a measurement whose result has since been lost.
void update_steps(const Context& context, Sweep& sweep) {
  std::vector<Step> steps;
  for (const Slot& slot : schedule(context.layout)) {
    const auto known = std::ranges::find_if(sweep.steps, [&](const Slot& s) { return s == slot; });
    Step& step = steps.emplace_back(known == sweep.steps.end() ? Step{slot} : *known);
    if (step.state == StepState::kDone) repeat_if_lost(context.seen, step);
  }
  // What a pass has measured stays, though the pass is no longer asked for.
  std::ranges::copy_if(sweep.steps, std::back_inserter(steps), [&](const Step& step) {
    return step.state == StepState::kDone && step.pass > context.sweep_spec().passes;
  });
  sweep.steps = std::move(steps);
  for (Step& step : sweep.steps) {
    if (step.state == StepState::kRunning && &step != sweep.current_step()) void_attempt(step);
  }
}

// A soak vouches only for the length that it was started with.
void update_soak(const Context& context, Sweep& sweep) {
  const auto length_in = [](const Json& spec) { return dig(spec, {"sweep", "soak"}); };
  if (length_in(sweep.spec) == length_in(context.layout.raw_spec)) return;
  void_attempt(*sweep.soak);
  sweep.progressed = context.now;
  if (context.sweep_spec().soak) return;
  sweep.soak.reset();
  sweep.phase = Phase::kPromoting;
}

void update_spec(const Context& context, Sweep& sweep) {
  const Json passes = dig(sweep.spec, {"sweep", "passes"});
  const Json suites = dig(sweep.spec, {"sweep", "suites"});
  sweep.spec = context.layout.raw_spec;
  // Some edits change the requests and start no sweep: see sweep_fingerprint().
  if (suites.is_array()) sweep.spec["sweep"]["suites"] = suites;
  // Once the winner is chosen, it says how many passes there were.
  if (sweep.phase != Phase::kMeasuring) sweep.spec["sweep"]["passes"] = passes;
}

// Long enough for every worker to be replaced in turn; a worker that hangs fails much sooner.
Time wait_deadline(const Context& context, const Sweep& sweep) {
  const api::RolloutSpec& rollout = context.layout.spec.rollout;
  const Duration each = rollout.startup_timeout + rollout.drain_timeout;
  return *sweep.progressed + each * (context.layout.budget + 1);
}

// A lost node voids the running measurement, and the layout returns to rest wherever it can. A
// sweep that has a winner goes on there; one that is measuring wants the same nodes again.
std::optional<Hold> watch_nodes(const Context& context, const Fleet& fleet, Sweep& sweep) {
  if (fleet.settled) return std::nullopt;
  const std::vector<std::string> unusable = context.inquiry.ask(AskUnusableNodes{sweep.nodes});
  if (unusable.empty()) return std::nullopt;
  const std::string why = fmt::format("node {} takes no Pods", join_words(unusable));
  const auto& workers = context.seen.workers;
  const auto is_there = [&](const Pod& pod) { return std::ranges::count(unusable, pod.node) > 0; };
  const bool only_cordoned =
      std::ranges::all_of(workers, &Pod::ready) && std::ranges::any_of(workers, is_there);
  if (only_cordoned) return Hold{Hold::Kind::kWaiting, why};
  pause_sweep(sweep, fmt::format("Node {} was lost.", join_words(unusable)));
  if (sweep.phase != Phase::kMeasuring) sweep.nodes.clear();
  return Hold{Hold::Kind::kWaiting, why};
}

// Results from different nodes are not paired. So if the layout has come to serve elsewhere while
// the sweep's own nodes are still away, the sweep begins again.
bool begin_again_elsewhere(const Context& context, Record& record) {
  Sweep& sweep = *record.sweep();
  if (sweep.phase != Phase::kMeasuring || sweep.nodes.empty()) return false;
  const std::vector<std::string> unusable = context.inquiry.ask(AskUnusableNodes{sweep.nodes});
  if (unusable.empty()) return false;
  end_sweep(
      sweep, Phase::kAborted, Verdict::kAborted,
      fmt::format("The sweep began again, because node {} takes no Pods.", join_words(unusable)),
      context.now);
  start_sweep(context, record);
  return true;
}

std::optional<Hold> get_underway(const Context& context, const Fleet& fleet, Record& record) {
  if (auto hold = preflight(context, record, fleet)) return hold;
  if (begin_again_elsewhere(context, record)) return get_underway(context, fleet, record);
  Sweep& sweep = *record.sweep();
  sweep.underway = true;
  sweep.progressed = context.now;
  if (!sweep.started) sweep.started = context.now;
  if (sweep.nodes.empty()) sweep.nodes = nodes_of(fleet);
  return std::nullopt;
}

}  // namespace

void start_sweep(const Context& context, Record& record) {
  const int number = record.sweeps.empty() ? 1 : record.sweeps.back().number + 1;
  if (Sweep* running = record.sweep(); running != nullptr && !running->has_ended()) {
    end_sweep(*running, Phase::kAborted, Verdict::kAborted,
              fmt::format("Sweep {} took its place.", number), context.now);
  }

  record.sweep_fingerprint = api::sweep_fingerprint(context.layout.raw_spec);
  Sweep sweep{.number = number,
              .spec = context.layout.raw_spec,
              .workers_hash = workers_hash(context.layout)};
  sweep.id = fmt::format(
      "{}-{}", number,
      short_hash(context.layout.uid + record.sweep_fingerprint + sweep.workers_hash, 6));
  update_steps(context, sweep);
  record.sweeps.push_back(std::move(sweep));
}

void pause_sweep(Sweep& sweep, const std::string& why) {
  sweep.underway = false;
  for (Step& step : sweep.steps) {
    if (step.state == StepState::kRunning) void_attempt(step, why);
  }
  if (sweep.soak && sweep.soak->state == StepState::kRunning) void_attempt(*sweep.soak, why);
}

void end_sweep(Sweep& sweep, Phase phase, Verdict verdict, std::string message, Time now) {
  pause_sweep(sweep);
  sweep.phase = phase;
  sweep.verdict = verdict;
  sweep.message = std::move(message);
  sweep.ended = now;
}

void fail_sweep(Sweep& sweep, const std::string& why, Time now) {
  end_sweep(sweep, Phase::kFailed, Verdict::kInconclusive, "The sweep failed. " + why, now);
}

void follow_policy(const Context& context, Sweep& sweep) {
  const bool never = context.sweep_spec().promotion == api::PromotionPolicy::kNever;
  if (never && (sweep.phase == Phase::kPromoting || sweep.phase == Phase::kSoaking)) {
    end_sweep(sweep, Phase::kCompleted, Verdict::kPromotionDisabled, sweep.decision->message,
              context.now);
  }
  if (sweep.verdict == Verdict::kAwaitingApproval || sweep.verdict == Verdict::kPromotionDisabled) {
    sweep.verdict = never ? Verdict::kPromotionDisabled : Verdict::kAwaitingApproval;
  }
}

void approve_winner(const Context& context, Sweep& sweep) {
  if (sweep.verdict != Verdict::kAwaitingApproval) return;
  if (sweep.workers_hash != workers_hash(context.layout)) return;
  sweep.phase = Phase::kPromoting;
  sweep.underway = true;
  sweep.closed = false;
  sweep.progressed = context.now;
  sweep.ended.reset();
  sweep.verdict.reset();
  sweep.message.clear();
}

std::optional<Hold> advance_sweep(const Context& context, const Fleet& fleet, Record& record) {
  Sweep* sweep = record.sweep();
  if (sweep == nullptr) return std::nullopt;
  if (sweep->has_ended()) {
    sweep->closed = sweep->closed || fleet.settled;
    return std::nullopt;
  }
  if (sweep->phase == Phase::kSoaking) update_soak(context, *sweep);
  update_spec(context, *sweep);
  if (context.sweep_spec().suspend) {
    pause_sweep(*sweep);
    return Hold{Hold::Kind::kSuspended, "spec.sweep.suspend is set; unset it to go on."};
  }
  if (sweep->phase == Phase::kMeasuring) update_steps(context, *sweep);
  if (!sweep->underway) return get_underway(context, fleet, record);
  // Fetching has a deadline of its own.
  if (fleet.target.role == Target::Role::kStandIn) return std::nullopt;

  std::optional<Hold> hold = watch_nodes(context, fleet, *sweep);
  if (!hold) hold = run_phase(context, fleet, record);

  const Step* step = sweep->current_step();
  const bool measuring = step != nullptr && step->state == StepState::kRunning;
  if (sweep->underway && !measuring && context.alarm.has_passed(wait_deadline(context, *sweep))) {
    fail_sweep(*sweep,
               fmt::format("It had been waiting since {}: {}.", format_time(*sweep->progressed),
                           hold ? hold->message : "the rollout did not finish"),
               context.now);
  }
  return hold;
}

}  // namespace relayout::sweep
