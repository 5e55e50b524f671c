// A measurement's objects: a ConfigMap with the request, and a Job that writes the result into it.
#pragma once

#include "results/bench_request.h"
#include "sweep/context.h"

namespace relayout::sweep {

api::Suite suite_named(const api::SweepSpec& spec, const std::string& name);

// An attempt at the step on this pool, as it is now.
Attempt new_attempt(const Context& context, const PoolState& pool, const Sweep& sweep,
                    const Step& step);

// The part of a request that says where the workers and their telemetry are.
results::BenchRequest telemetry_request(const Context& context, const PoolState& pool);

// Starts the running step's Job, and deletes the Jobs and results that the record has let go.
cluster::Actions job_actions(const Context& context, const std::optional<fleet::Pool>& trial,
                             const SweepRecord& record);

}  // namespace relayout::sweep
