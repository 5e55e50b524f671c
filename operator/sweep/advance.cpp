#include "sweep/advance.h"

#include "api/names.h"
#include "base/text.h"
#include "sweep/history.h"
#include "sweep/job.h"
#include "sweep/machine.h"
#include "sweep/preflight.h"
#include "sweep/result.h"
#include "sweep/stages.h"

namespace relayout::sweep {
namespace {

using fleet::Pool;

// Follows an edit to `passes`, and repeats a measurement whose result has since been lost.
void update_steps(const Context& context, Sweep& sweep) {
  for (const Step& step : sweep.steps) context.variant(step.candidate);  // Throws for damage.
  std::vector<Step> steps;
  for (const MeasurementId& id : schedule(context.layout)) {
    const auto known = std::find(sweep.steps.begin(), sweep.steps.end(), id);
    Step& step = steps.emplace_back(known == sweep.steps.end() ? Step{id} : *known);
    if (step.state != StepState::kDone || is_complete(*step.attempt)) continue;
    step.retry(refusal_of(*step.attempt)
                   .value_or(fmt::format("The result in ConfigMap {} is gone.",
                                         step.attempt->config_map)));
  }
  // What a pass has measured stays, though the pass is no longer asked for.
  std::ranges::copy_if(sweep.steps, std::back_inserter(steps), [&](const Step& step) {
    return step.state == StepState::kDone && step.pass > context.sweep_spec().passes;
  });
  sweep.steps = std::move(steps);
  for (Step& step : sweep.steps) {
    if (step.state == StepState::kRunning && &step != sweep.current_step()) step.retry();
  }
}

// A soak vouches only for the length that it was started with.
void update_soak(const Context& context, Sweep& sweep) {
  const auto length_in = [](const Json& spec) { return dig(spec, {"sweep", "soak"}); };
  if (length_in(sweep.spec) == length_in(context.layout.raw_spec)) return;
  sweep.soak->retry();
  sweep.progressed = context.now;
  if (context.sweep_spec().soak) return;
  sweep.soak.reset();
  if (sweep.running() != nullptr) {
    sweep.state = Running{Stage::kPromoting};
  } else {
    sweep.state = Paused{Stage::kPromoting};
  }
}

void update_spec(const Context& context, Sweep& sweep) {
  const Json passes = dig(sweep.spec, {"sweep", "passes"});
  const Json suites = dig(sweep.spec, {"sweep", "suites"});
  sweep.spec = context.layout.raw_spec;
  // Some edits change the requests and start no sweep: see sweep_fingerprint().
  if (suites.is_array()) sweep.spec["sweep"]["suites"] = suites;
  // Once the winner is chosen, it says how many passes there were.
  if (sweep.stage() != Stage::kMeasuring) sweep.spec["sweep"]["passes"] = passes;
}

// All candidates are fetched before the first is measured. One whose fetch fails is out.
std::optional<fleet::Prefetch> fetch_candidates(const Context& context, Sweep& sweep) {
  if (sweep.running() == nullptr || sweep.stage() != Stage::kMeasuring) return std::nullopt;
  for (const api::Variant& variant : context.layout.variants) {
    if (!variant.is_tried() || sweep.failures.contains(variant.name)) continue;
    auto prefetch = next_prefetch(context, context.fleet.record, {variant.name, variant.workers});
    if (!prefetch) continue;
    sweep.running()->fetching = true;
    if (!prefetch->failure) return prefetch;
    sweep.failures[variant.name] = *prefetch->failure;
  }
  // That may have taken hours, in which outside requests may have begun.
  if (sweep.running()->fetching) pause_sweep(sweep);
  return std::nullopt;
}

std::optional<Wait> resume(const Context& context, const PoolState& resting, SweepRecord& record) {
  if (auto wait = preflight(context, resting)) return wait;
  if (const Sweep& old = *record.sweep(); old.stage() == Stage::kMeasuring && !old.nodes.empty()) {
    // Results from different nodes are not paired.
    const auto lost = context.lookups.ask(cluster::AskUnusableNodes{old.nodes});
    if (!lost.empty()) {
      abort_sweep(
          record,
          fmt::format("The sweep began again, because node {} takes no Pods.", join_words(lost)),
          context.now);
      start_sweep(context, record);
    }
  }
  Sweep& sweep = *record.sweep();
  sweep.state = Running{*sweep.stage()};
  sweep.judged_evidence.clear();
  sweep.progressed = context.now;
  if (!sweep.started) sweep.started = context.now;
  if (sweep.nodes.empty()) sweep.nodes = resting.nodes_in_use();
  return std::nullopt;
}

// None unless the sweep is running and has something left to run.
std::optional<Pool> trial_pool(const Context& context, const Sweep& sweep) {
  const Step* step = sweep.current_step();
  const bool measuring = sweep.stage() == Stage::kMeasuring;
  if (sweep.running() == nullptr || (measuring && step == nullptr)) return std::nullopt;

  const std::string& name = measuring ? step->candidate : sweep.decision->winner;
  Pool pool{{name, context.variant(name).workers}};
  pool.nodes = sweep.nodes;
  pool.launch = fmt::format("{}/{}", sweep.id, measuring ? step->pass : 0);
  // Each pass is a launch of its own, but the first takes the workers that it finds.
  if (measuring) pool.keep = step->pass == 1 ? Pool::Keep::kIfOnPoolNodes : Pool::Keep::kNone;
  if (step != nullptr && context.sweep_spec().live_traffic == api::LiveTraffic::kRefuse) {
    pool.audience = Pool::Audience::kBenchmark;
  }
  // Also under Refuse, which ends while the last candidate is still there.
  pool.vetted = name != api::kBaseline;
  pool.must_chat = std::ranges::any_of(context.sweep_spec().suites, [](const api::Suite& suite) {
    return !suite.traits().fixed_length;
  });
  return pool;
}

// A lost node pauses the sweep, and the layout returns to rest wherever it can. A sweep that has a
// winner goes on there; one that is measuring wants the same nodes again.
std::optional<Wait> watch_nodes(const Context& context, const PoolState& pool, Sweep& sweep) {
  if (pool.settled) return std::nullopt;
  const auto unusable = context.lookups.ask(cluster::AskUnusableNodes{sweep.nodes});
  if (unusable.empty()) return std::nullopt;
  const auto& workers = context.seen.workers;
  const auto is_there = [&](const Pod& pod) { return std::ranges::count(unusable, pod.node) > 0; };
  const bool only_cordoned =
      std::ranges::all_of(workers, &Pod::ready) && std::ranges::any_of(workers, is_there);
  if (!only_cordoned) {
    pause_sweep(sweep, fmt::format("Node {} was lost.", join_words(unusable)));
    if (sweep.stage() != Stage::kMeasuring) sweep.nodes.clear();
  }
  return Wait{Wait::Kind::kTransient, fmt::format("node {} takes no Pods", join_words(unusable))};
}

void enforce_deadline(const Context& context, const std::optional<Wait>& wait, Sweep& sweep) {
  const Step* step = sweep.current_step();
  if (sweep.running() == nullptr || (step != nullptr && step->state == StepState::kRunning)) return;
  // Long enough for every worker to be replaced in turn; a worker that hangs fails much sooner.
  const api::RolloutSpec& rollout = context.layout.spec.rollout;
  const Duration each = rollout.startup_timeout + rollout.drain_timeout;
  if (!context.alarm.has_passed(sweep.progressed + each * (context.layout.budget + 1))) return;
  fail_sweep(sweep,
             fmt::format("It had been waiting since {}: {}.", format_time(sweep.progressed),
                         wait ? wait->message : "the rollout did not finish"),
             context.now);
}

Next advance_open_sweep(const Context& context, const Pool& resting, SweepRecord& record) {
  Sweep& sweep = *record.sweep();
  summarize_results(context.seen, sweep);
  if (sweep.stage() == Stage::kSoaking) update_soak(context, sweep);
  update_spec(context, sweep);
  if (context.sweep_spec().suspend) {
    pause_sweep(sweep);
    return {.wait = Wait{Wait::Kind::kSuspended, "spec.sweep.suspend is set; unset it to go on."}};
  }
  if (sweep.stage() == Stage::kMeasuring) update_steps(context, sweep);
  if (sweep.running() != nullptr && resting.fallback) return {};

  Next next{.prefetch = fetch_candidates(context, sweep)};
  if (sweep.running() == nullptr) {
    next.wait = resume(context, state_of(context, context.fleet, resting), record);
    next.prefetch = fetch_candidates(context, *record.sweep());
  } else if (!next.prefetch) {
    const PoolState pool =
        state_of(context, context.fleet, trial_pool(context, sweep).value_or(resting));
    next.wait = watch_nodes(context, pool, sweep);
    if (!next.wait) next.wait = run_stage(context, pool, record);
    enforce_deadline(context, next.wait, sweep);
  }
  if (!next.prefetch) next.trial = trial_pool(context, *record.sweep());
  return next;
}

}  // namespace

Next advance(const Context& context, const std::optional<Pool>& resting, SweepRecord& record) {
  Next next;
  if (Sweep* sweep = record.sweep(); sweep != nullptr && resting) {
    if (Ended* ended = sweep->ended(); ended == nullptr) {
      next = advance_open_sweep(context, *resting, record);
    } else if (!ended->closed) {
      ended->closed = state_of(context, context.fleet, *resting).settled;
    }
  }
  prune_history(record);
  next.actions = job_actions(context, next.trial, record);
  return next;
}

}  // namespace relayout::sweep
