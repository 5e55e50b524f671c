#include "sweep/plan.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "sweep/adoption.h"
#include "sweep/health.h"
#include "sweep/history.h"
#include "sweep/measurement.h"
#include "sweep/preflight.h"
#include "sweep/status.h"
#include "sweep/steering.h"
#include "workloads/serving.h"

namespace relayout::sweep {
namespace {

constexpr Duration kPrefetchRetry = std::chrono::minutes{1};

// How often a question is asked again: while workers or a measurement wait for the answer, and
// while a sweep that has not begun does, which may last for days.
constexpr Duration kBusyPoll = std::chrono::milliseconds{500};
constexpr Duration kIdlePoll = std::chrono::milliseconds{1500};
constexpr Duration kRefusalRetry = std::chrono::seconds{5};
constexpr Duration kRecordRetry = std::chrono::seconds{30};
constexpr Duration kLongestSleep = std::chrono::minutes{1};

const Step* running_step(const Record& record) {
  const Step* step = record.current_step();
  return step != nullptr && step->state == StepState::kRunning ? step : nullptr;
}

std::set<std::string> useful_jobs(const Context& context, const Standing& standing) {
  if (const auto& prefetch = standing.prefetch) {
    std::set<std::string> useful{prefetch->done.begin(), prefetch->done.end()};
    const Job* job = context.seen.find_job(prefetch->job_name());
    const bool due_again = job != nullptr && job->failure &&
                           context.alarm.has_passed(job->failure->since + kPrefetchRetry);
    if (!due_again) useful.insert(prefetch->job_name());
    return useful;
  }
  if (const Step* step = running_step(standing.record)) return {step->config_map};
  return {};
}

void add_tidying(Actions& actions, const Context& context, const Standing& standing) {
  const std::set<std::string> jobs = useful_jobs(context, standing);
  const std::set<std::string> results = standing.record.result_names();
  for (const Object& object : context.seen.objects) {
    if (object.terminating || object.orphan) continue;
    const bool spent_job = object.kind == "Job" && !jobs.contains(object.name);
    const bool void_result = object.kind == "ConfigMap" &&
                             object.component == api::kBenchComponent &&
                             !results.contains(object.name);
    if (spent_job || void_result) actions.push_back(deletion_of(object));
  }
}

void add_serving_actions(Actions& actions, const Context& context, const Standing& standing) {
  const api::Spec& spec = context.layout.spec;
  const api::WorkerSpec& workers =
      standing.fleet ? standing.fleet->target.workers : context.layout.baseline().workers;
  const bool refuses = standing.fleet && refuses_outside(context, standing.record, *standing.fleet);
  apply_changed(actions, context.seen,
                workloads::serving_objects(context.site, spec.gateway, spec.rollout, refuses,
                                           workers.layout.replicas));
}

// A write that fails holds up those after it. So the gateway comes first once it has clients;
// until then the workers do, as they take longest to start. A measurement needs all the rest.
Actions actions_for(const Context& context, const Standing& standing) {
  const bool has_clients = standing.record.last_ready.has_value();
  Actions actions;
  if (has_clients) add_serving_actions(actions, context, standing);
  if (standing.fleet) add_worker_actions(actions, context, standing.record, *standing.fleet);
  add_tidying(actions, context, standing);
  const auto& prefetch = standing.prefetch;
  if (prefetch && context.seen.find_job(prefetch->job_name()) == nullptr) {
    actions.push_back({Action::Verb::kCreate, prefetch->job});
  }
  if (!has_clients) add_serving_actions(actions, context, standing);
  if (const Step* step = running_step(standing.record); step != nullptr && !prefetch) {
    add_measurement_actions(actions, context, *standing.fleet, *standing.record.sweep(), *step);
  }
  return actions;
}

bool is_at_rest(const Context& context, const Standing& standing) {
  const Sweep* sweep = standing.record.sweep();
  const bool sweeping = sweep != nullptr && !sweep->has_ended() && !context.sweep_spec().suspend;
  return !sweeping && !standing.prefetch && standing.fleet->settled &&
         context.seen.gateway_rolled_out;
}

// Watches report every change but these: an answer to a question, the end of a refusal, and the
// passing of a deadline.
std::optional<Duration> wake_after(const Context& context, const Standing& standing) {
  if (context.inquiry.was_used()) {
    const auto& hold = standing.hold;
    if (!hold || hold->kind == Hold::Kind::kWaiting || !standing.fleet->settled) return kBusyPoll;
    // Quiet cannot come before the alarm that is set for it.
    if (hold->kind != Hold::Kind::kLiveTraffic) return kIdlePoll;
  }
  if (awaits_quota(context, standing.record)) return kIdlePoll;
  if (context.seen.refusal) return kRefusalRetry;
  if (is_at_rest(context, standing)) return std::nullopt;
  return std::min(context.alarm.time_left().value_or(kLongestSleep), kLongestSleep);
}

workloads::Site site_of(const api::Resolved& layout, const Installation& installation) {
  workloads::Site site = installation.site;
  site.layout = layout.name;
  site.namespace_name = layout.namespace_name;
  return site;
}

api::Telemetry telemetry_of(const api::Resolved& layout, const Installation& installation) {
  const auto& sweep = layout.spec.sweep;
  const bool has_own = sweep && (sweep->telemetry.dcgm_service || sweep->telemetry.prometheus_url);
  return has_own ? sweep->telemetry : installation.telemetry;
}

Plan stalled(const Observed& seen, const Failure& why, Time now) {
  return {.status = stalled_status(seen, why, now)};
}

Plan stalled_by_damage(const Observed& seen, const std::string& damage, Time now) {
  return stalled(seen, {"RecordUnreadable", damage + ". Restore it, or delete it to start afresh."},
                 now);
}

Plan plan_from_record(const Observed& seen, const Answers& answers,
                      const Installation& installation, Time now) {
  Record record = seen.record.value_or(Record{});
  const Accepted accepted = accept_spec(seen, now, record);
  if (!accepted.layout) return stalled(seen, *accepted.objection, now);

  const api::Resolved& layout = *accepted.layout;
  Inquiry inquiry{answers};
  Alarm alarm{now};
  const Context context{layout,
                        seen,
                        inquiry,
                        alarm,
                        site_of(layout, installation),
                        telemetry_of(layout, installation),
                        now};
  steer(context, accepted.objection.has_value(), record);
  note_blocked_pods(context, record);

  std::optional<Prefetch> prefetch = advance_prefetch(context, record);
  std::optional<Fleet> fleet = survey(context, record, prefetch.has_value());
  std::optional<Hold> hold;
  if (fleet) {
    note_serving(context, *fleet, record);
    note_gateways(context, record);
    hold = advance_sweep(context, *fleet, record);
    // What should be fetched and running may just have changed.
    prefetch = advance_prefetch(context, record);
    fleet = survey(context, record, prefetch.has_value());
  }
  prune_history(record);

  const Standing standing{record, accepted.objection, prefetch, fleet, hold};
  Plan result{.actions = actions_for(context, standing), .status = status_of(context, standing)};
  if (const std::string text = write_record(record);
      !seen.record || text != write_record(*seen.record)) {
    result.record = config_map(layout.name, record_name(layout.name), "record", record_data(text));
  }
  result.wake_after = wake_after(context, standing);
  result.question = inquiry.unanswered();
  return result;
}

Plan unredacted_plan(const Observed& seen, const Answers& answers, const Installation& installation,
                     Time now) {
  const std::string record = record_name(seen.layout_name());
  if (!seen.record_damage.empty()) return stalled_by_damage(seen, seen.record_damage, now);
  if (seen.refusal && seen.refusal->kind == "ConfigMap" && seen.refusal->name == record) {
    return {.status = stalled_status(seen, {seen.refusal->reason, seen.refusal->message}, now),
            .wake_after = kRecordRetry};
  }
  if (const auto objection = objection_to_adoption(seen)) return stalled(seen, *objection, now);
  if (Actions actions = adoptions(seen); !actions.empty()) {
    return {.actions = std::move(actions),
            .status = dig(seen.layout, {"status"}),
            .wake_after = Duration::zero()};
  }
  try {
    return plan_from_record(seen, answers, installation, now);
  } catch (const BadInput& error) {
    // The spec has been checked by then, so the fault is in what the record adds to it.
    if (!seen.record) throw;
    return stalled_by_damage(seen, fmt::format("ConfigMap {} is damaged: {}", record, error.what()),
                             now);
  }
}

}  // namespace

Plan plan(const Observed& seen, const Answers& answers, const Installation& installation,
          Time now) {
  // Times are stored in whole seconds.
  Plan result =
      unredacted_plan(seen, answers, installation, std::chrono::floor<std::chrono::seconds>(now));
  if (!result.question) redact_status(seen, result.status);
  return result;
}

}  // namespace relayout::sweep
