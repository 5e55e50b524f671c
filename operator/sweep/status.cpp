#include "sweep/status.h"

#include <algorithm>
#include <cmath>

#include "base/redact.h"
#include "base/text.h"
#include "sweep/intent.h"
#include "sweep/measurement.h"
#include "sweep/steering.h"

namespace relayout::sweep {
namespace {

constexpr size_t kMaxMessageBytes = 4096;
constexpr char kRepeated[] = "MeasurementRepeated";

const Json& entry_where(const Json& list, std::string_view key, const Json& value) {
  static const Json kNone;
  const auto found =
      std::ranges::find_if(list, [&](const Json& entry) { return dig(entry, {key}) == value; });
  return found == list.end() ? kNone : *found;
}

Json condition_json(const Condition& condition, const Json& layout, Time now) {
  const Json& before = entry_where(dig(layout, {"status", "conditions"}), "type", condition.type);
  const std::string status = condition.holds ? "True" : "False";
  const bool unchanged = dig_string(before, {"status"}) == status;
  return {{"type", condition.type},
          {"status", status},
          {"reason", condition.reason},
          {"message", ellipsize(condition.message, kMaxMessageBytes)},
          {"observedGeneration", dig_int(layout, {"metadata", "generation"})},
          {"lastTransitionTime", unchanged ? dig(before, {"lastTransitionTime"}) : Json(now)}};
}

// The API server would drop a null, and the difference would have status written for ever.
template <typename T>
void put(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

void put_figure(Json& object, const char* key, std::optional<double> value, double unit = 1) {
  if (value && std::isfinite(*value)) object[key] = std::round(*value / unit * 10) / 10;
}

bool is_over(const Step& step) {
  return step.state == StepState::kDone || step.state == StepState::kSkipped;
}

std::string state_of(const Sweep& sweep, const std::string& name,
                     const decision::Assessment* assessment) {
  if (sweep.failures.contains(name)) return "Failed";
  if (const Step* step = sweep.current_step(); step != nullptr && step->layout == name) {
    if (sweep.phase == Phase::kSoaking) return "Soaking";
    return step->state == StepState::kRunning ? "Measuring" : "Starting";
  }
  const auto own = std::ranges::count(sweep.steps, name, &Step::layout);
  const auto over = std::ranges::count_if(
      sweep.steps, [&](const Step& step) { return step.layout == name && is_over(step); });
  if (own == 0) return "Skipped";
  if (over < own || assessment == nullptr) return sweep.has_ended() ? "Skipped" : "Pending";
  return api::is_gate_failure(assessment->reason) ? "Failed" : "Measured";
}

Json candidate_status(const Sweep& sweep, const api::Variant& variant) {
  const decision::Assessment* assessment =
      sweep.decision ? decision::find_layout(*sweep.decision, variant.name) : nullptr;
  const std::string state = state_of(sweep, variant.name, assessment);
  Json status = {{"name", variant.name}, {"shape", variant.workers.shape()}, {"state", state}};
  if (assessment != nullptr) {
    // An outdated sweep describes what it measured, not what the spec has become.
    status["shape"] = assessment->shape;
    const bool decided = sweep.phase != Phase::kMeasuring && sweep.phase != Phase::kAborted;
    if (decided || state == "Failed") {
      status["reason"] = assessment->reason;
      status["message"] = assessment->message;
    }
    put_figure(status, "outputTokensPerSecond", assessment->output_tokens_per_second);
    put_figure(status, "answerStartP95Ms", assessment->answer_start_p95_ms);
    put_figure(status, "minGpuMemoryHeadroomMiB", assessment->headroom_bytes, 1 << 20);
    if (const auto& change = assessment->change) {
      put_figure(status, "changePercent", change->percent);
      put_figure(status, "changeLowPercent", change->low_percent);
      put_figure(status, "changeHighPercent", change->high_percent);
    }
  }
  if (const Step* step = sweep.current_step();
      step != nullptr && step->layout == variant.name && !step->setback.empty()) {
    status["reason"] = kRepeated;
    status["message"] = fmt::format("Suite {} runs again. {}", step->suite, step->setback);
  }
  if (const auto failure = sweep.failures.find(variant.name); failure != sweep.failures.end()) {
    status["reason"] = failure->second.reason;
    status["message"] = failure->second.message;
  }
  return status;
}

// From fixed times only, so that it does not change with every look. It leaves out model loads.
std::optional<Time> expected_end(const Context& context, const Sweep& sweep) {
  if (!sweep.underway) return std::nullopt;
  const Step* step = sweep.current_step();
  Time end = step != nullptr && step->started ? *step->started : *sweep.progressed;
  for (const Step& later : sweep.steps) {
    if (!is_over(later)) end += api::expected_duration(suite_of(context, later));
  }
  return end + context.sweep_spec().soak.value_or(Duration::zero());
}

Json sweep_status(const Context& context, const Sweep& sweep, const Condition& benchmarked) {
  const auto done = std::ranges::count_if(sweep.steps, is_over);
  const bool waiting = !sweep.underway && !sweep.has_ended();
  Json status = {{"id", sweep.id},
                 {"phase", waiting ? benchmarked.reason : std::string{name_of(sweep.phase)}},
                 {"progress", fmt::format("{}/{}", done, sweep.steps.size())},
                 {"stepsDone", done},
                 {"stepsTotal", sweep.steps.size()},
                 {"message", ellipsize(benchmarked.message, kMaxMessageBytes)},
                 {"nodes", sweep.nodes},
                 {"outdated", sweep.workers_hash != workers_hash(context.layout)}};
  put(status, "startTime", sweep.started);
  put(status, "endTime", sweep.ended);
  put(status, "expectedEndTime", expected_end(context, sweep));
  for (const api::Variant& variant : context.layout.variants) {
    status["candidates"].push_back(candidate_status(sweep, variant));
  }
  if (sweep.decision) {
    status["simulated"] = sweep.decision->simulated;
    if (std::cmp_equal(done, sweep.steps.size()) && sweep.phase != Phase::kMeasuring) {
      status["warnings"] = sweep.decision->warnings;
      if (!sweep.decision->winner.empty()) status["winner"] = sweep.decision->winner;
    }
  }
  return status;
}

Json serving_status(const Context& context, const Fleet& fleet, const Record& record) {
  const api::WorkerSpec& workers = fleet.target.workers;
  Json status = {{"candidate", fleet.target.name},
                 {"shape", workers.shape()},
                 {"replicas", workers.layout.replicas},
                 {"readyReplicas", fleet.ready},
                 {"tensorParallel", workers.layout.tensor_parallel}};
  for (const Pod& pod : context.seen.workers) {
    if (pod.ejected_for.empty()) continue;
    status["ejected"].push_back({{"name", pod.name}, {"reason", pod.ejected_for}});
  }
  put(status, "lastOutage", record.outage);
  return status;
}

std::optional<Event> event_of_condition(const Json& old, const Json& condition) {
  const std::string type = condition["type"];
  const bool holds = condition["status"] == "True";
  const bool flipped = condition["status"] != dig(old, {"status"});
  const bool new_reason = condition["reason"] != dig(old, {"reason"});
  const auto event_if = [&](bool is_news, bool warning) -> std::optional<Event> {
    if (!is_news) return std::nullopt;
    return Event{warning, condition["reason"], condition["message"]};
  };
  if (type == "Available") return event_if(!holds && flipped && !old.is_null(), true);
  if (type == "Stalled") return event_if(holds && (flipped || new_reason), true);
  if (type == "Benchmarked") return event_if(new_reason, false);
  return event_if(holds && flipped, false);
}

std::optional<Event> event_of_candidate(const Json& old, const Json& candidate) {
  const std::string message = dig_string(candidate, {"message"});
  const std::string note = fmt::format("{}: {}", dig_string(candidate, {"name"}), message);
  if (candidate["state"] == "Failed" && dig(old, {"state"}) != "Failed") {
    return Event{true, "CandidateFailed", note};
  }
  if (dig(candidate, {"reason"}) == kRepeated && message != dig_string(old, {"message"})) {
    return Event{true, kRepeated, note};
  }
  return std::nullopt;
}

void redact_messages(Json& part, const Secrets& secrets, bool is_message) {
  if (is_message && part.is_string()) part = redact(part.get<std::string>(), secrets);
  if (!part.is_structured()) return;
  for (const auto& [key, value] : part.items()) {
    redact_messages(value, secrets, is_message || key == "message" || key == "warnings");
  }
}

}  // namespace

Json status_of(const Context& context, const Standing& standing) {
  const Json& layout = context.seen.layout;
  Json status = {{"observedGeneration", dig_int(layout, {"metadata", "generation"})},
                 {"endpoint", workloads::endpoint(context.site)}};
  if (!standing.record.last_handled.empty()) status["lastHandled"] = standing.record.last_handled;
  if (standing.fleet) status["serving"] = serving_status(context, *standing.fleet, standing.record);
  for (const Condition& condition : conditions_of(context, standing)) {
    status["conditions"].push_back(condition_json(condition, layout, context.now));
    if (condition.type == "Benchmarked") {
      status["sweep"] = sweep_status(context, *standing.record.sweep(), condition);
    }
  }
  return status;
}

Json stalled_status(const Observed& seen, const Failure& why, Time now) {
  const bool serves = std::ranges::any_of(seen.workers, &Pod::ready) &&
                      std::ranges::any_of(seen.gateways, &Pod::ready);
  Json status = {{"observedGeneration", dig_int(seen.layout, {"metadata", "generation"})}};
  // Commands wait for this echo. There is nothing for them to act on.
  if (const auto commands = commands_on(seen.layout); !commands.empty()) {
    status["lastHandled"] = commands;
  }
  for (const Condition& condition : {
           Condition{"Available", serves, serves ? "Serving" : "NoWorker",
                     serves ? "The workers are left as they are." : "No worker is ready."},
           Condition{"Ready", false, why.reason, why.message},
           Condition{"Stalled", true, why.reason, why.message},
           Condition{"Reconciling", false, why.reason, "No worker is being replaced."},
       }) {
    status["conditions"].push_back(condition_json(condition, seen.layout, now));
  }
  return status;
}

void redact_status(const Observed& seen, Json& status) {
  const Json& spec = dig(seen.layout, {"spec"});
  Secrets secrets = secrets_of(spec);
  const auto add = [&](const Json& earlier) {
    if (earlier != spec) secrets.merge(secrets_of(earlier));
  };
  if (seen.record) add(seen.record->spec);
  if (seen.record && seen.record->sweep() != nullptr) add(seen.record->sweep()->spec);
  redact_messages(status, secrets, false);
}

std::vector<Event> events_between(const Json& before, const Json& after) {
  std::vector<Event> events;
  for (const Json& condition : dig(after, {"conditions"})) {
    const Json& old = entry_where(dig(before, {"conditions"}), "type", condition["type"]);
    if (auto event = event_of_condition(old, condition)) events.push_back(std::move(*event));
  }
  for (const Json& worker : dig(after, {"serving", "ejected"})) {
    if (!entry_where(dig(before, {"serving", "ejected"}), "name", worker["name"]).is_null())
      continue;
    events.push_back({true, "WorkerEjected",
                      fmt::format("The gateway has ejected {}: {}.", dig_string(worker, {"name"}),
                                  dig_string(worker, {"reason"}))});
  }
  for (const Json& candidate : dig(after, {"sweep", "candidates"})) {
    const Json& old = entry_where(dig(before, {"sweep", "candidates"}), "name", candidate["name"]);
    if (auto event = event_of_candidate(old, candidate)) events.push_back(std::move(*event));
  }
  return events;
}

}  // namespace relayout::sweep
