#include "sweep/record.h"

#include <algorithm>

#include "api/names.h"
#include "base/encoding.h"

namespace relayout::sweep {
namespace {

std::string checksum_of(std::string_view text) { return short_hash(text, 64); }

void require(bool holds, std::string_view member) {
  if (!holds) throw BadInput("{} is missing", member);
}

// What the code takes for granted of a record, which a well-formed one may still lack.
void check_whole(const Sweep& sweep) {
  const bool has_chosen = sweep.phase == Phase::kPromoting || sweep.phase == Phase::kSoaking ||
                          sweep.verdict == Verdict::kAwaitingApproval ||
                          sweep.verdict == Verdict::kPromotionDisabled;
  const auto is_timed = [](const Step& step) {
    return step.state != StepState::kRunning || step.started;
  };
  require(!has_chosen || (sweep.decision && !sweep.decision->winner.empty()), "a sweep's winner");
  require(sweep.phase != Phase::kSoaking || (sweep.soak && sweep.soak->state != StepState::kDone),
          "a sweep's unfinished soak");
  require(!sweep.underway || sweep.progressed, "a sweep's time of progress");
  require(std::ranges::all_of(sweep.steps, is_timed) && (!sweep.soak || is_timed(*sweep.soak)),
          "a running step's start");
}

void check_whole(const Record& record) {
  const bool needs_fallback =
      record.rejection || std::ranges::any_of(record.sweeps, &Sweep::underway);
  require(record.spec.is_object(), "spec");
  require(record.last_ready || !needs_fallback, "lastReady");
  if (const auto& promotion = record.promotion) {
    require(!promotion->candidate.empty() && promotion->overrides.is_object(), "what was promoted");
  }
  for (const Sweep& sweep : record.sweeps) check_whole(sweep);
}

}  // namespace

bool Sweep::has_results() const {
  return std::ranges::count(steps, StepState::kDone, &Step::state) > 0;
}

Step* Sweep::current_step() {
  if (!underway) return nullptr;
  if (phase == Phase::kSoaking) return &*soak;
  if (phase != Phase::kMeasuring) return nullptr;
  const auto open = std::ranges::find_if(steps, [](const Step& step) {
    return step.state == StepState::kWaiting || step.state == StepState::kRunning;
  });
  return open == steps.end() ? nullptr : &*open;
}

std::set<std::string> Record::result_names() const {
  std::set<std::string> names;
  for (const Sweep& each : sweeps) {
    for (const Step& step : each.steps) names.insert(step.config_map);
    if (each.soak) names.insert(each.soak->config_map);
    names.insert(each.earlier_soaks.begin(), each.earlier_soaks.end());
  }
  return names;
}

std::string record_name(std::string_view layout_name) {
  return api::child_name(layout_name, "record");
}

Record read_record(const Json& config_map) {
  const std::string source = "ConfigMap " + dig_string(config_map, {"metadata", "name"});
  const std::string text = dig_string(config_map, {"data", kRecordKey});
  const Json json = parse_json(text, source);
  const int64_t version = dig_int(json, {"schemaVersion"});
  if (version > Record{}.schema_version) {
    throw BadInput("{} has schemaVersion {}, which this release cannot read; upgrade relayout",
                   source, version);
  }
  try {
    require(version > 0, "schemaVersion");
    const Json& checksum = dig(config_map, {"data", kChecksumKey});
    if (!checksum.is_null() && checksum != checksum_of(text)) {
      throw BadInput("{} does not match {}", kRecordKey, kChecksumKey);
    }
    auto record = json.get<Record>();
    check_whole(record);
    return record;
  } catch (const std::exception& error) {
    throw BadInput("{} is damaged: {}", source, error.what());
  }
}

std::string write_record(const Record& record) {
  // A ConfigMap holds 1 MiB. With very large specs, history gives way to the present.
  constexpr size_t kMaxBytes = 1'000'000;
  Json json = record;
  std::string text = dump(json);
  while (text.size() > kMaxBytes && json["sweeps"].size() > 1) {
    json["sweeps"].erase(0);
    text = dump(json);
  }
  return text;
}

Json record_data(const std::string& text) {
  Json data;
  data[kRecordKey] = text;
  data[kChecksumKey] = checksum_of(text);
  return data;
}

api::Resolved resolve_stored(const Json& layout, const Json& spec) {
  Json object = layout;
  object["spec"] = spec;
  return api::resolve(object);
}

}  // namespace relayout::sweep
