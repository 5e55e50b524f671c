// The sweep's part of the record. Later releases must open it: add keys, never rename one.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "api/status.h"
#include "decision/decision.h"
#include "sweep/schedule.h"

namespace relayout::sweep {

using api::Failure;
using api::Reason;
using Verdict = api::ConditionReason;  // of the condition Promoted

// What a pass needs to know of a result, so that it is unpacked only when it changes.
struct ResultSummary {
  std::string version;  // of its ConfigMap
  std::string refusal;  // why it does not count; then the rest is false
  bool complete = false;
  bool stopped_early = false;
  bool has_invalid = false;
};
BOOST_DESCRIBE_STRUCT(ResultSummary, (), (version, refusal, complete, stopped_early, has_invalid))

// One Job's try at a measurement.
struct Attempt {
  std::string config_map;  // holds the result, and names the Job
  Time started;
  std::string key;      // Provenance::measured; empty in a record that 0.1.0 wrote
  std::string subject;  // shows whether the result's provenance was altered
  bool job_seen = false;
  std::optional<Time> overdue_since;           // when it was first seen past its deadline
  std::map<std::string, int> restarts_before;  // of workers and gateways, by Pod uid
  int restarts = 0;                            // of workers, during it
  int gateway_restarts = 0;
  // A group's Pods do not outlast a crash, so its record counts instead: see fleet::GroupTally.
  int crashes_before = 0;
  int other_stops_before = 0;
  std::optional<ResultSummary> result;  // what the Job has saved so far
};
BOOST_DESCRIBE_STRUCT(Attempt, (),
                      (config_map, started, key, subject, job_seen, overdue_since, restarts_before,
                       restarts, gateway_restarts, crashes_before, other_stops_before, result))

BOOST_DEFINE_ENUM_CLASS(StepState, kWaiting, kRunning, kDone, kSkipped)

// The progress of one measurement.
struct Step : MeasurementId {
  StepState state = StepState::kWaiting;
  std::optional<Attempt> attempt;  // none while it waits, or if it was skipped before it began
  int attempts = 0;
  int losses = 0;             // attempts whose Job ended without a result
  std::string retry_reason;   // why the last attempt did not count
  bool gates_edited = false;  // since it began or was skipped

  bool is_over() const { return state == StepState::kDone || state == StepState::kSkipped; }
  int restarts() const { return attempt ? attempt->restarts : 0; }
  // Discards the attempt, and waits for another. `why` is a sentence, if it needs one.
  void retry(std::string why = "");
};

enum class Stage { kMeasuring, kPromoting, kSoaking };
enum class Ending { kCompleted, kAborted, kFailed };

// Not yet begun, suspended or interrupted. It runs once preflight() passes.
struct Paused {
  Stage stage = Stage::kMeasuring;
};
struct Running {
  Stage stage = Stage::kMeasuring;
  bool fetching = false;  // for its candidates
};
struct Ended {
  Ending ending = Ending::kCompleted;
  Verdict verdict{};
  std::string message;
  Time time;
  bool closed = false;  // the resulting layout has served
};

struct Sweep {
  int number = 0;
  std::string id;            // "3-9f2c1a": the number, and what was measured
  Json spec;                 // the ServingLayout's, with defaults and the latest rules
  std::string workers_hash;  // of every layout; an edit that changes it outdates the results
  std::variant<Paused, Running, Ended> state;
  std::optional<Time> started;
  Time progressed;  // when the current wait began
  std::vector<std::string> nodes;
  std::vector<Step> steps;
  std::optional<Step> soak;                    // of the winner, with the suite "soak"
  std::optional<std::string> soaked_suite;     // whose load that was
  std::map<std::string, Failure> failures;     // by layout: it could not be started or measured
  std::optional<decision::Decision> decision;  // on the results so far, while measuring
  std::string judged_evidence;                 // a hash of the evidence that was last judged
  std::optional<std::string> choice;           // the candidate that a person chose
  // Kept when an edit to the rules changes the verdict.
  bool had_promoted = false;
  std::vector<std::string> earlier_soaks;  // the ConfigMaps of other winners' soaks

  // Null in any other state.
  Running* running() { return std::get_if<Running>(&state); }
  const Running* running() const { return std::get_if<Running>(&state); }
  Ended* ended() { return std::get_if<Ended>(&state); }
  const Ended* ended() const { return std::get_if<Ended>(&state); }

  std::optional<Stage> stage() const;
  api::SweepPhase phase() const;  // its stage, or its ending
  bool has_verdict(Verdict verdict) const {
    return ended() != nullptr && ended()->verdict == verdict;
  }
  bool has_results() const;
  // Null unless it is running and has one left.
  Step* current_step();
  const Step* current_step() const { return const_cast<Sweep*>(this)->current_step(); }
};

// Stored flat, with a phase and flags for the state. Reading throws BadInput for what cannot be.
void to_json(Json& out, const Step& step);
void from_json(const Json& in, Step& step);
void to_json(Json& out, const Sweep& sweep);
void from_json(const Json& in, Sweep& sweep);

struct Promotion {
  std::string candidate;
  Json overrides;
  Json overridden;  // the base's values that they replaced
  std::string sweep_fingerprint;
  std::string message;
  std::optional<bool> chosen;  // by a person
};
BOOST_DESCRIBE_STRUCT(Promotion, (),
                      (candidate, overrides, overridden, sweep_fingerprint, message, chosen))

struct SweepRecord {
  std::optional<Promotion> promotion;
  std::string sweep_fingerprint;  // of the newest sweep; empty without spec.sweep
  std::vector<Sweep> sweeps;      // oldest first; see prune_history()

  // The ConfigMaps of all its sweeps.
  std::set<std::string> result_names() const;
  // The sweep that spec.sweep asked for, if there is one.
  Sweep* sweep() { return sweep_fingerprint.empty() || sweeps.empty() ? nullptr : &sweeps.back(); }
  const Sweep* sweep() const { return const_cast<SweepRecord*>(this)->sweep(); }
  const Step* current_step() const {
    return sweep() != nullptr ? sweep()->current_step() : nullptr;
  }
};
BOOST_DESCRIBE_STRUCT(SweepRecord, (), (promotion, sweep_fingerprint, sweeps))

// For Sweep::workers_hash.
std::string workers_hash(const api::Resolved& layout);

// Throws BadInput that says which member of a stored record is missing.
inline void require(bool holds, std::string_view member) {
  if (!holds) throw BadInput("{} is missing", member);
}

}  // namespace relayout::sweep
