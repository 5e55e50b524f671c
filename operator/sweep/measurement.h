// One step of a sweep: a ConfigMap with the order, and a Job that writes the result into it.
#pragma once

#include <optional>
#include <string>

#include "results/bench_request.h"
#include "sweep/action.h"
#include "sweep/fleet.h"

namespace relayout::sweep {

api::Suite suite_of(const Context& context, const Step& step);

// Why no measurement can begin on this settled fleet yet, if there is a reason.
std::optional<std::string> gateway_lag(const Context& context, const Record& record,
                                       const Fleet& fleet);

void begin_attempt(const Context& context, const Record& record, const Fleet& fleet, Step& step);

// Leaves a running step running, done, or waiting for another attempt. Fails once its Job has been
// lost twice.
std::optional<Failure> follow_attempt(const Context& context, const Fleet& fleet, Step& step);

// The attempt does not count, and the step waits for another. `why` is a sentence, if it needs one.
void void_attempt(Step& step, std::string why = "");

// The part of an order that says where the workers and their telemetry are.
results::BenchRequest telemetry_order(const Context& context, const Fleet& fleet);

// Starts the running step's Job, unless it exists.
void add_measurement_actions(Actions& actions, const Context& context, const Fleet& fleet,
                             const Sweep& sweep, const Step& step);

}  // namespace relayout::sweep
