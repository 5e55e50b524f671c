#include "controller/reconciler.h"

#include <spdlog/spdlog.h>

#include "api/names.h"
#include "controller/investigator.h"
#include "controller/observe.h"
#include "controller/writer.h"
#include "engines/diagnose.h"
#include "kube/events.h"
#include "kube/object.h"
#include "planner/events.h"

namespace relayout::controller {
namespace {

// The layout is then about to go too, so there is nothing to mend or to report.
bool is_namespace_going(const Error& error) {
  const auto* refused = dynamic_cast<const kube::ApiError*>(&error);
  return refused != nullptr && refused->namespace_is_going();
}

bool is_going(const Cached& snapshot) {
  return snapshot.layout == nullptr || kube::is_deleting(*snapshot.layout);
}

// There is then status to write at least, which takes no plan to tell.
bool is_freshly_edited(const Json& layout) {
  return dig_int(layout, {"status", "observedGeneration"}) != kube::generation(layout);
}

bool changes_status(const planner::Plan& plan, const Json& layout) {
  return plan.status && api::to_json(*plan.status) != dig(layout, {"status"});
}

const Json* find_child(const Cached& snapshot, const Json& like) {
  for (const auto& child : snapshot.children) {
    if (kube::kind(*child) == kube::kind(like) && kube::name(*child) == kube::name(like) &&
        kube::is_controlled_by(*child, *snapshot.layout)) {
      return child.get();
    }
  }
  return nullptr;
}

// One look at one layout.
struct Pass {
  kube::Client& client;
  const Settings& settings;
  LiveReader& reader;
  Investigator& investigator;
  const RunBlocking& run_blocking;
  Time now;
  cluster::Answers answers{};

  std::optional<Duration> run(const Cached& cached) {
    if (is_going(cached)) return std::nullopt;
    if (!is_freshly_edited(*cached.layout)) {
      const planner::Plan plan = plan_for(observe(cached));
      if (!plan.record && plan.actions.empty() && !changes_status(plan, *cached.layout)) {
        return plan.wake_after;
      }
    }

    // The cache may lag behind our own writes, so nothing is written on its word alone.
    Cached live = reader.read(cached);
    if (is_going(live)) return std::nullopt;
    cluster::Observed seen = observe(live);
    read_crash_logs(seen);
    // These came from the Pods that the cache knew.
    answers.traffic.reset();
    answers.claimed_gpus.reset();
    planner::Plan plan = plan_for(seen);
    if (const auto refusal = carry_out(plan, live)) {
      live = reader.read(cached);
      if (is_going(live)) return std::nullopt;
      plan = plan_around(*refusal, live);
    }
    write_status(*live.layout, plan);
    return plan.wake_after;
  }

  planner::Plan plan_for(const cluster::Observed& seen) {
    while (true) {
      planner::Plan plan = planner::plan(seen, answers, settings, now);
      if (!plan.question) return plan;
      run_blocking([&] { investigator.answer(*plan.question, seen, answers); });
    }
  }

  // A Pod's status keeps only the last 2 KiB of a crashed container's log, and an engine's last
  // words are often a traceback far below the cause. This looks further up, where it can.
  void read_crash_logs(cluster::Observed& seen) {
    for (cluster::Pod& pod : seen.workers) {
      if (pod.ready || pod.terminating || !pod.exit) continue;
      // After a first crash the kubelet restarts it at once, perhaps before its status says so.
      if (pod.restarts > 0 || !read_crash_log(seen, pod, false)) read_crash_log(seen, pod, true);
    }
  }

  // False if that run's log tells no more than the status does.
  bool read_crash_log(const cluster::Observed& seen, cluster::Pod& pod, bool previous) {
    const kube::LogOptions run{
        .container = api::kEngineContainer, .tail_lines = 3000, .previous = previous};
    try {
      std::string log;
      run_blocking([&] { log = client.pod_log(kube::namespace_name(seen.layout), pod.name, run); });
      const engines::Diagnosis found = engines::diagnose(log);
      if (!found.is_fatal && !found.lost_peer && found.cause == api::Reason::kCrashed) return false;
      pod.exit->message = std::move(log);
      return true;
    } catch (const Error& error) {
      spdlog::debug("no log of {}: {}", pod.name, error.what());
      return false;
    }
  }

  std::optional<cluster::ApiRefusal> save_record(const planner::Plan& plan, const Cached& live) {
    if (!plan.record) return std::nullopt;
    return Writer{client, *live.layout}.save_record(*plan.record, find_child(live, *plan.record));
  }

  // One refused object does not hold up the others, unless they cannot do without it.
  std::optional<cluster::ApiRefusal> carry_out(const planner::Plan& plan, const Cached& live) {
    std::optional<cluster::ApiRefusal> first = save_record(plan, live);
    if (first) return first;
    Writer writer{client, *live.layout};
    for (const cluster::Action& action : plan.actions) {
      reader.expect_change(*live.layout, action.object);
      std::optional<cluster::ApiRefusal> refusal;
      try {
        refusal = writer.perform(action);
      } catch (const Error& error) {
        // A write that keeps failing must not freeze status too.
        if (!is_namespace_going(error)) write_status(*live.layout, plan);
        throw;
      }
      if (refusal && action.vital) return refusal;
      if (!first) first = std::move(refusal);
    }
    return first;
  }

  // Records and reports a refusal. What follows from it is left to the next pass.
  planner::Plan plan_around(const cluster::ApiRefusal& refusal, const Cached& live) {
    cluster::Observed seen = observe(live);
    seen.refusal = refusal;
    planner::Plan plan = plan_for(seen);
    save_record(plan, live);
    return plan;
  }

  void write_status(Json layout, const planner::Plan& plan) {
    if (!changes_status(plan, layout)) return;
    const api::Status before = api::read_status(layout);
    layout["status"] = api::to_json(*plan.status);
    client.update_status(layout);
    for (const planner::Event& event : planner::events_between(before, *plan.status)) {
      spdlog::info("{}: {}: {}", kube::key_of(layout), event.reason, event.note);
      kube::record_event(client, layout, event.warning ? kube::kWarning : kube::kNormal,
                         event.reason, event.note, settings.instance);
    }
  }
};

}  // namespace

Reconciler::Reconciler(kube::Client& client, Settings settings,
                       std::shared_ptr<Investigator> investigator)
    : client_(client),
      settings_(std::move(settings)),
      investigator_(investigator ? std::move(investigator) : cluster_investigator(client)) {}

std::optional<Duration> Reconciler::reconcile(const Cached& cached, Time now,
                                              const RunBlocking& run_blocking) {
  try {
    return Pass{client_, settings_, reader_, *investigator_, run_blocking, now}.run(cached);
  } catch (const Error& error) {
    if (!is_namespace_going(error)) throw;
    return std::nullopt;
  }
}

}  // namespace relayout::controller
