#include "sweep/trials.h"

#include "base/text.h"
#include "sweep/result.h"

namespace relayout::sweep {
namespace {

void add_step(decision::Trial& trial, const Observed& seen, const Step& step) {
  trial.restarts += step.restarts;
  if (const results::Run* run = result_of(seen, step)) {
    trial.measurements.push_back({step.pass, step.suite, *run});
  }
}

}  // namespace

decision::Trial trial_of(const Context& context, const Sweep& sweep, const std::string& layout) {
  decision::Trial trial{.variant = context.variant(layout)};
  for (const Step& step : sweep.steps) {
    if (step.layout == layout) add_step(trial, context.seen, step);
  }
  if (const auto found = sweep.failures.find(layout); found != sweep.failures.end()) {
    trial.failure = Json(found->second).get<api::Failure>();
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

decision::Trial soak_trial(const Context& context, const Step& soak) {
  decision::Trial trial{.variant = context.variant(soak.layout), .restarts = soak.gateway_restarts};
  add_step(trial, context.seen, soak);
  return trial;
}

std::string describe_soak(const Context& context, const Step& soak) {
  int64_t requests = 0;
  int64_t valid = 0;
  for (const results::Case& measured : result_of(context.seen, soak)->cases) {
    const results::Round summary = results::summary_of(measured.rounds);
    requests += summary.requests;
    valid += summary.valid;
  }
  return fmt::format(
      "In a soak of {}, {} of {} were valid, with {} of workers and {} of the gateway.",
      format_duration(*context.sweep_spec().soak), format_number(static_cast<double>(valid)),
      count_of(requests, "response"), count_of(soak.restarts, "restart"), soak.gateway_restarts);
}

}  // namespace relayout::sweep
