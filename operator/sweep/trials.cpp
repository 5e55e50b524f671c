#include "sweep/trials.h"

#include "base/encoding.h"
#include "base/text.h"
#include "sweep/result.h"

namespace relayout::sweep {
namespace {

void add_step(decision::Trial& trial, const cluster::Observed& seen, const Step& step) {
  trial.restarts += step.restarts();
  if (std::optional<results::Run> run = read_result(seen, step)) {
    trial.measurements.push_back({step.pass, step.suite, std::move(*run)});
  }
}

}  // namespace

decision::Trial trial_of(const Context& context, const Sweep& sweep, const std::string& layout) {
  decision::Trial trial{.variant = context.variant(layout)};
  for (const Step& step : sweep.steps) {
    if (step.candidate == layout) add_step(trial, context.seen, step);
  }
  if (const auto found = sweep.failures.find(layout); found != sweep.failures.end()) {
    trial.failure = found->second;
  }
  return trial;
}

std::vector<decision::Trial> trials_of(const Context& context, const Sweep& sweep) {
  std::vector<decision::Trial> trials;
  trials.reserve(context.layout.variants.size());
  for (const api::Variant& variant : context.layout.variants) {
    trials.push_back(trial_of(context, sweep, variant.name));
  }
  return trials;
}

std::string evidence_hash(const Sweep& sweep) {
  std::string evidence = dump(sweep.spec) + dump(sweep.failures);
  const auto add = [&](const Step& step) {
    if (!step.attempt) return;
    const Attempt& attempt = *step.attempt;
    if (!attempt.result && attempt.restarts + attempt.gateway_restarts == 0) return;
    evidence += fmt::format("/{} {} {} {}", attempt.config_map,
                            attempt.result ? attempt.result->version : "", attempt.restarts,
                            attempt.gateway_restarts);
  };
  std::ranges::for_each(sweep.steps, add);
  if (sweep.soak) add(*sweep.soak);
  return short_hash(evidence, 16);
}

decision::Trial soak_trial(const Context& context, const Step& soak) {
  decision::Trial trial{.variant = context.variant(soak.candidate)};
  if (soak.attempt) trial.restarts = soak.attempt->gateway_restarts;
  add_step(trial, context.seen, soak);
  return trial;
}

std::string describe_soak(const Context& context, const Step& soak) {
  int64_t requests = 0;
  int64_t valid = 0;
  const results::Run run = read_result(context.seen, soak).value();
  for (const results::Case& measured : run.cases) {
    const results::Round summary = results::summary_of(measured.rounds);
    requests += summary.requests;
    valid += summary.valid;
  }
  return fmt::format(
      "In a soak of {}, {} of {} were valid, with {} of workers and {} of the gateway.",
      format_duration(*context.sweep_spec().soak), format_number(static_cast<double>(valid)),
      count_of(requests, "response"), count_of(soak.restarts(), "restart"),
      soak.attempt->gateway_restarts);
}

}  // namespace relayout::sweep
