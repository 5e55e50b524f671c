// All that the operator remembers about one ServingLayout. It lives in an owned ConfigMap, and
// status is only a view of it. Later releases must open it: add members, never rename one.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "api/spec.h"
#include "base/json.h"
#include "decision/decision.h"
#include "sweep/schedule.h"

namespace relayout::sweep {

struct Failure {
  std::string reason;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(Failure, (), (reason, message))

inline std::optional<Failure> spelled(const std::optional<api::Failure>& failure) {
  return Json(failure).get<std::optional<Failure>>();
}

BOOST_DEFINE_ENUM_CLASS(StepState, kWaiting, kRunning, kDone, kSkipped)
BOOST_DEFINE_ENUM_CLASS(Phase, kMeasuring, kPromoting, kSoaking, kCompleted, kAborted, kFailed)
// The reasons of the Promoted condition.
BOOST_DEFINE_ENUM_CLASS(Verdict, kCandidatePromoted, kBaselineRetained, kInconclusive,
                        kNoCandidatePassed, kAwaitingApproval, kPromotionDisabled, kSoakFailed,
                        kAborted, kReverted)

// The progress of one measurement.
struct Step : Slot {
  StepState state = StepState::kWaiting;
  int attempt = 0;
  int losses = 0;          // attempts whose Job ended without a result
  std::string config_map;  // holds the result, and names the Job; empty while waiting
  bool job_seen = false;
  std::optional<Time> started;
  std::map<std::string, int> restarts_before;  // by Pod uid, as the attempt began
  int restarts = 0;                            // of workers, during it
  int gateway_restarts = 0;
  std::string subject;  // a hash of what the attempt measures, which its result must bear out
  std::string setback;  // why the last attempt did not count
  std::optional<Time> overdue_since;  // when the attempt was first seen past its deadline
  bool gates_edited = false;          // since it began or was skipped
};
BOOST_DESCRIBE_STRUCT(Step, (Slot),
                      (state, attempt, losses, config_map, job_seen, started, restarts_before,
                       restarts, gateway_restarts, subject, setback, overdue_since, gates_edited))

struct Sweep {
  int number = 0;
  std::string id;            // "3-9f2c1a": the number, and what was measured
  Json spec;                 // the ServingLayout's, with defaults and the latest rules
  std::string workers_hash;  // of every layout; an edit that changes it outdates the results
  Phase phase = Phase::kMeasuring;
  bool underway = false;  // it has passed the checks for starting, and is not suspended
  bool closed = false;    // it has ended, and the resulting layout has served
  std::optional<Time> started;
  std::optional<Time> progressed;  // when the current wait began
  std::optional<Time> ended;
  std::vector<std::string> nodes;
  std::vector<Step> steps;
  std::optional<Step> soak;                    // of the winner, with the suite "soak"
  std::map<std::string, Failure> failures;     // by layout: it could not be started or measured
  std::optional<decision::Decision> decision;  // on the results so far, while measuring
  std::optional<Verdict> verdict;
  std::string message;  // explains the verdict
  // What an edit to the rules has overtaken.
  bool had_promoted = false;
  std::vector<std::string> earlier_soaks;  // the ConfigMaps of other winners' soaks

  bool has_ended() const { return phase >= Phase::kCompleted; }
  bool has_results() const;
  // Null if it is not underway, or has none left.
  Step* current_step();
  const Step* current_step() const { return const_cast<Sweep*>(this)->current_step(); }
};
BOOST_DESCRIBE_STRUCT(Sweep, (),
                      (number, id, spec, workers_hash, phase, underway, closed, started, progressed,
                       ended, nodes, steps, soak, failures, decision, verdict, message,
                       had_promoted, earlier_soaks))

struct Promotion {
  std::string candidate;
  Json overrides;
  Json overridden;  // the base's values that they replaced
  std::string sweep_fingerprint;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(Promotion, (), (candidate, overrides, overridden, sweep_fingerprint, message))

struct NamedWorkers {
  std::string name;  // "baseline" or a candidate's
  api::WorkerSpec workers;
};
BOOST_DESCRIBE_STRUCT(NamedWorkers, (), (name, workers))

// Workers that could not start, and are not tried again until an edit or `rerun`.
struct Rejection : Failure {
  std::string identity;
};
BOOST_DESCRIBE_STRUCT(Rejection, (Failure), (identity))

struct Outage {
  Time start;
  std::optional<Duration> duration;  // unset while it lasts
};
BOOST_DESCRIBE_STRUCT(Outage, (), (start, duration))

// A worker's Pod that a ResourceQuota has kept out since then.
struct QuotaWait {
  std::string pod;
  Time since;
};
BOOST_DESCRIBE_STRUCT(QuotaWait, (), (pod, since))

// A worker that its node has turned away since then, however often its Pod was made again.
struct AdmissionWait {
  std::string pod;
  Time since;
  std::optional<Failure> failure;  // once that has gone on for too long
};
BOOST_DESCRIBE_STRUCT(AdmissionWait, (), (pod, since, failure))

struct Record {
  int schema_version = 1;
  Json spec;  // the last one that was accepted: it stays in force while an edit is refused
  std::optional<Promotion> promotion;
  std::optional<NamedWorkers> last_ready;  // what comes back when new workers fail
  std::optional<Rejection> rejection;
  std::string sweep_fingerprint;                    // of the newest sweep; empty without spec.sweep
  std::vector<Sweep> sweeps;                        // oldest first; see prune_history()
  std::map<std::string, std::string> last_handled;  // by command
  std::vector<std::string> prefetched;              // images and weights, hashed
  std::map<std::string, std::string> model_commits;  // by source@revision
  // By image: the flags of relayout's own that its engine has rejected.
  std::map<std::string, std::vector<std::string>> omitted_flags;
  std::optional<Outage> outage;
  std::optional<QuotaWait> quota_wait;
  std::optional<AdmissionWait> admission_wait;
  std::optional<Rejection> fetch_failure;  // stands while the fetch is tried again
  // By Pod uid. Kubernetes does not say since when a container cannot be pulled or created.
  std::map<std::string, Time> blocked_since;
  std::map<std::string, int> gateway_restarts;  // of the replicas that have served, by Pod uid
  std::optional<Time> traffic_forgotten;        // when one of them last went, with what it knew

  // The ConfigMaps of all its sweeps.
  std::set<std::string> result_names() const;
  // The sweep that spec.sweep asked for, if there is one.
  Sweep* sweep() { return sweep_fingerprint.empty() || sweeps.empty() ? nullptr : &sweeps.back(); }
  const Sweep* sweep() const { return const_cast<Record*>(this)->sweep(); }
  const Step* current_step() const {
    return sweep() != nullptr ? sweep()->current_step() : nullptr;
  }
};
BOOST_DESCRIBE_STRUCT(Record, (),
                      (schema_version, spec, promotion, last_ready, rejection, sweep_fingerprint,
                       sweeps, last_handled, prefetched, model_commits, outage, quota_wait,
                       admission_wait, fetch_failure, blocked_since, omitted_flags,
                       gateway_restarts, traffic_forgotten))

inline constexpr std::string_view kRecordKey = "record.json";
inline constexpr std::string_view kChecksumKey = "record.sha256";

// The name of the ConfigMap.
std::string record_name(std::string_view layout_name);

// Throws BadInput for a damaged record, or one from a later release. Its checksum is optional.
Record read_record(const Json& config_map);
std::string write_record(const Record& record);
// The ConfigMap's data, for what write_record() returned.
Json record_data(const std::string& text);

// A stored spec, resolved under the name of `layout`, a ServingLayout object.
api::Resolved resolve_stored(const Json& layout, const Json& spec);

}  // namespace relayout::sweep
