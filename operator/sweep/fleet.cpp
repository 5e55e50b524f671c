#include "sweep/fleet.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "base/text.h"
#include "sweep/health.h"
#include "sweep/intent.h"
#include "sweep/old_engine.h"

namespace relayout::sweep {
namespace {

// A quota, and a node, get a deleted Pod's share back a moment late.
constexpr Duration kReleasePatience = std::chrono::minutes{1};

std::optional<Target> trial_target(const Context& context, const Sweep& sweep) {
  if (!sweep.underway || sweep.has_ended()) return std::nullopt;
  const Step* step = sweep.current_step();
  const bool measuring = sweep.phase == Phase::kMeasuring;
  if (measuring && step == nullptr) return std::nullopt;

  const std::string& name = measuring ? step->layout : sweep.decision->winner;
  Target target{{name, context.variant(name).workers}};
  target.role = Target::Role::kTrial;
  target.nodes = sweep.nodes;
  target.pass = measuring ? step->pass : 0;
  target.launch = fmt::format("{}/{}", sweep.id, target.pass);
  // Also under Refuse, which ends while the last candidate is still there.
  target.vetted = name != api::kBaseline;
  return target;
}

std::optional<Target> target_of(const Context& context, const Record& record, bool fetching) {
  if (fetching || record.rejection) {
    if (!record.last_ready) return std::nullopt;
    return Target{*record.last_ready, Target::Role::kStandIn};
  }
  const Sweep* sweep = record.sweep();
  const auto trial = sweep != nullptr ? trial_target(context, *sweep) : std::nullopt;
  return trial ? trial : Target{resting_layout(context.layout, record)};
}

// A Pod from before this launch serves the first pass too, unless it came up on another node while
// the sweep was paused.
bool suits_launch(const Pod& pod, const Target& target) {
  if (target.pass == 0 || pod.launch == target.launch) return true;
  return target.pass == 1 && std::ranges::count(target.nodes, pod.node) > 0;
}

bool has_served(const Record& record, const api::WorkerSpec& workers) {
  return record.last_ready && api::revision(record.last_ready->workers) == api::revision(workers);
}

bool has_seat(const Fleet& fleet, const std::string& pod) {
  return std::ranges::count(fleet.seats, pod, &Seat::name) > 0;
}

std::optional<Failure> launch_failure(const Context& context, const Record& record,
                                      const Fleet& fleet) {
  const api::WorkerSpec& workers = fleet.target.workers;
  const auto& refusal = context.seen.refusal;
  if (refusal && has_seat(fleet, refusal->name) && !awaits_quota(context, record)) {
    return Failure{refusal->reason, refusal->message};
  }
  if (const auto& wait = record.admission_wait;
      wait && wait->failure && has_seat(fleet, wait->pod)) {
    return wait->failure;
  }
  const bool room_can_be_made = std::ranges::any_of(context.seen.workers, [&](const Pod& pod) {
    return !pod.terminating && std::ranges::count(fleet.wanted, &pod) == 0;
  });
  for (const Pod* pod : fleet.wanted) {
    if (pod->terminating || (room_can_be_made && is_crowded_out(*pod, workers.gpus))) continue;
    if (!rejected_defaults(workers, *pod).empty()) continue;
    if (fleet.target.vetted && pod->ready && !pod->admitted && !pod->drain_by) {
      const Vetting vetting = vet(context, fleet, *pod);
      if (!vetting.flaw.empty()) {
        return Failure{"InvalidAnswers", fmt::format("{} {}.", pod->name, vetting.flaw)};
      }
    }
    if (auto failure = worker_failure(context, *pod, has_served(record, workers))) return failure;
  }
  return std::nullopt;
}

void note_outage(const Fleet& fleet, Time now, Record& record) {
  const bool ongoing = record.outage && !record.outage->duration;
  if (fleet.serving == 0 && !ongoing && record.last_ready) record.outage = Outage{now};
  if (fleet.serving > 0 && ongoing) {
    record.outage->duration = std::chrono::floor<std::chrono::seconds>(now - record.outage->start);
  }
}

void note_quota(const Context& context, const Fleet& fleet, Record& record) {
  const auto& refusal = context.seen.refusal;
  auto& wait = record.quota_wait;
  if (wait && (fleet.settled || context.seen.find("Pod", wait->pod) != nullptr)) wait.reset();
  if (awaits_quota(context, record) && (!wait || wait->pod != refusal->name)) {
    wait = QuotaWait{refusal->name, context.now};
  }
}

void note_admission(const Context& context, const Fleet& fleet, Record& record) {
  auto& wait = record.admission_wait;
  const auto got_in = [&](const Pod* pod) {
    return pod->name == wait->pod && !pod->ended && !pod->ip.empty();
  };
  if (wait && (!has_seat(fleet, wait->pod) || std::ranges::any_of(fleet.wanted, got_in))) {
    wait.reset();
  }
  for (const Pod* pod : fleet.wanted) {
    if (pod->rejection.empty()) continue;
    if (!wait) wait = AdmissionWait{pod->name, context.now};
    if (wait->pod != pod->name || pod->created < wait->since + kReleasePatience) continue;
    wait->failure =
        Failure{"Refused", fmt::format("Node {} keeps turning {} away: \"{}\".", pod->node,
                                       pod->name, ellipsize(pod->rejection, 500))};
  }
}

}  // namespace

std::optional<Fleet> survey(const Context& context, const Record& record, bool fetching) {
  std::optional<Target> target = target_of(context, record, fetching);
  if (!target) return std::nullopt;
  Fleet fleet{.target = std::move(*target)};
  fleet.seats = seats_of(context.layout.name, fleet.target.workers);
  for (const Pod& pod : context.seen.workers) {
    fleet.serving += pod.serves() ? 1 : 0;
    if (!has_seat(fleet, pod.name) || !suits_launch(pod, fleet.target)) continue;
    fleet.wanted.push_back(&pod);
    fleet.ready += pod.serves() ? 1 : 0;
  }
  fleet.settled =
      fleet.ready == std::ssize(fleet.seats) && context.seen.workers.size() == fleet.seats.size();
  fleet.failure = launch_failure(context, record, fleet);
  return fleet;
}

void note_serving(const Context& context, const Fleet& fleet, Record& record) {
  note_outage(fleet, context.now, record);
  note_quota(context, fleet, record);
  note_admission(context, fleet, record);
  for (const Pod* pod : fleet.wanted) note_rejected_defaults(fleet.target.workers, *pod, record);
  const Target& target = fleet.target;
  if (target.role != Target::Role::kResting) return;
  if (fleet.settled) {
    record.last_ready = NamedWorkers{target.name, target.workers};
  } else if (fleet.failure && record.last_ready && !has_served(record, target.workers)) {
    record.rejection = Rejection{*fleet.failure, identity(target.workers)};
  }
}

Vetting vet(const Context& context, const Fleet& fleet, const Pod& pod) {
  const bool chats = std::ranges::any_of(context.sweep_spec().suites, [](const api::Suite& suite) {
    return !suite.traits().fixed_length;
  });
  return context.inquiry.ask(AskVetting{pod.uid, pod.url(api::kWorkerPort),
                                        fleet.target.workers.model.served_name, chats});
}

std::vector<std::string> nodes_of(const Fleet& fleet) {
  std::set<std::string> nodes;
  for (const Pod* pod : fleet.wanted) nodes.insert(pod->node);
  return {nodes.begin(), nodes.end()};
}

bool refuses_outside(const Context& context, const Record& record, const Fleet& fleet) {
  return fleet.target.role == Target::Role::kTrial && record.current_step() != nullptr &&
         context.sweep_spec().live_traffic == api::LiveTraffic::kRefuse;
}

bool is_crowded_out(const Pod& pod, const api::Gpus& gpus) {
  // Those of our workers that hold a named GPU are stopped before its next Pod is made.
  if (!pod.unschedulable || !pod.uuids.empty()) return false;
  const std::string shortage =
      gpus.claim ? "cannot allocate all claims" : "Insufficient " + gpus.resource_name;
  return pod.unschedulable->message.find(shortage) != std::string::npos;
}

bool awaits_quota(const Context& context, const Record& record) {
  const auto& refusal = context.seen.refusal;
  if (!refusal || !refusal->over_quota || refusal->kind != "Pod") return false;
  const auto& wait = record.quota_wait;
  return !wait || wait->pod != refusal->name ||
         !context.alarm.has_passed(wait->since + kReleasePatience);
}

}  // namespace relayout::sweep
