#include "results/run.h"

#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

#include "base/text.h"
#include "results/bounds.h"
#include "results/findings.h"

namespace relayout::results {
namespace {

// Larger figures are damage, and sums of smaller ones cannot overflow.
constexpr double kLargestFigure = 1e13;
// A sweep can have 16 suites, of 64 cases, of 100 rounds.
constexpr size_t kMostSuites = 64;
constexpr size_t kMostCases = 2048;
constexpr size_t kMostRounds = 10'000;  // Of one case.

double to_seven_digits(double value) {
  const std::string text = fmt::format("{:.7g}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

bool says_nothing(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
}

// Drops empty members, and the digits of a fraction that no measurement has.
void tidy(Json& json) {
  if (json.is_number_float()) {
    const auto value = json.get<double>();
    if (!std::isfinite(value)) {
      json = nullptr;
    } else if (value != std::floor(value)) {
      json = to_seven_digits(value);
    }
  }
  if (!json.is_structured()) return;
  for (auto member = json.begin(); member != json.end();) {
    tidy(*member);
    const bool drop = json.is_object() && says_nothing(*member) && member.key() != "invalid";
    member = drop ? json.erase(member) : std::next(member);
  }
}

void check_figures(const Json& json, const std::string& path, bool may_be_negative) {
  if (json.is_number()) {
    const auto value = json.get<double>();
    if (!(std::abs(value) <= kLargestFigure) || (value < 0 && !may_be_negative)) {
      throw BadInput("{}: {} is not a possible figure", path, dump(json));
    }
  } else if (json.is_array()) {
    for (const Json& item : json) check_figures(item, path, may_be_negative);
  } else if (json.is_object()) {
    for (auto member = json.begin(); member != json.end(); ++member) {
      const std::string& key = member.key();
      check_figures(*member, path + "." + key,
                    may_be_negative || key == "drift" || key == "seconds" || key == "lagMs" ||
                        key == "tokenIds");
    }
  }
}

void check_series(const Series& series, const std::string& path) {
  if (series.seconds.size() != series.values.size()) {
    throw BadInput("{}: a series has {} times and {} values", path, series.seconds.size(),
                   series.values.size());
  }
}

Round parse_round(const Json& json, const std::string& path) {
  for (const char* key : {"requests", "valid"}) {
    if (!dig(json, {key}).is_number()) throw BadInput("{}.{}: a count is required", path, key);
  }
  check_figures(json, path, true);  // First, as converting 1e300 to an integer is undefined.
  Round round;
  try {
    json.get_to(round);
  } catch (const std::exception& error) {
    throw BadInput("{}.{}", path, error.what());
  }
  // Only of what was understood: a later release may add figures that can be negative.
  check_figures(Json(round), path, false);

  int64_t invalid = 0;
  for (const auto& [reason, count] : round.invalid) {
    if ((invalid += count) > round.requests) break;
  }
  if (round.valid + invalid > round.requests) {
    throw BadInput("{}: {} valid and {} invalid responses are more than its {}", path, round.valid,
                   invalid, count_of(round.requests, "request"));
  }
  if (round.work &&
      (round.work->responses > round.valid || round.work->cut > round.work->responses)) {
    throw BadInput("{}.work: it counts more responses than were valid", path);
  }
  for_each_series(round, [&](const Series& series) { check_series(series, path); });
  return round;
}

Case parse_case(const Json& json, const std::string& path) {
  Case result{.suite = dig_string(json, {"suite"}), .name = dig_string(json, {"name"})};
  if (result.suite.empty()) throw BadInput("{}.suite: a name is required", path);
  if (result.name.empty()) throw BadInput("{}.name: a name is required", path);
  // A kind from a later release is read as none.
  if (api::SuiteKind kind{};
      boost::describe::enum_from_string(("k" + dig_string(json, {"kind"})).c_str(), kind)) {
    result.kind = kind;
  }
  const Json& rounds = list_in(json, "rounds", kMostRounds, path + ".rounds");
  for (size_t i = 0; i < rounds.size(); ++i) {
    result.rounds.push_back(parse_round(rounds[i], fmt::format("{}.rounds[{}]", path, i)));
  }
  return result;
}

void check_version(const Json& json) {
  const Json& version = dig(json, {"schemaVersion"});
  if (version.is_null()) throw BadInput("schemaVersion is missing: this is not a result file");
  if (version != kSchemaVersion) {
    throw BadInput("schemaVersion is {}, and this release reads {}; use the release that wrote it",
                   ellipsize(dump(version), 40), kSchemaVersion);
  }
}

}  // namespace

std::string reason_key(InvalidReason reason) {
  std::string key{name_of(reason)};
  key.front() = static_cast<char>(std::tolower(key.front()));
  return key;
}

Counts lapses_by_reason(const Round& round) {
  Counts counts;
  for (const InvalidReason reason : kLapses) {
    const auto found = round.invalid.find(reason_key(reason));
    if (found != round.invalid.end()) counts.insert(*found);
  }
  return counts;
}

int64_t lapses_in(const Round& round) {
  int64_t total = 0;
  for (const auto& [reason, count] : lapses_by_reason(round)) total += count;
  return total;
}

bool has_invalid(const Round& round) {
  const auto falls_short = [](const auto& load) { return load.valid < load.requests; };
  return falls_short(round) ||
         (round.search && std::ranges::any_of(round.search->loads, falls_short));
}

bool is_clean(const Round& round) {
  const int64_t lapses = lapses_in(round);
  return round.valid + lapses == round.requests && 2 * lapses <= round.requests;
}

std::optional<double> headroom_bytes(const Round& summary) {
  std::optional<double> least;
  for (const GpuTelemetry& gpu : summary.gpus) {
    if (gpu.min_free_bytes && (!least || gpu.min_free_bytes < least)) least = gpu.min_free_bytes;
  }
  return least;
}

Json to_json(const Run& run) {
  Json json = run;
  for (size_t i = 0; i < run.cases.size(); ++i) {
    const auto& rounds = run.cases[i].rounds;
    if (!rounds.empty()) json["cases"][i]["summary"] = summary_of(rounds);
  }
  json["findings"] = findings_of(run);
  tidy(json);
  json.emplace("cases", Json::array());
  for (Json& one : json["cases"]) one.emplace("rounds", Json::array());
  return json;
}

Run parse_run(const Json& json) {
  check_version(json);
  const Json& cases = list_in(json, "cases", kMostCases, "cases");

  Json head = Json::object();
  for (auto member = json.begin(); member != json.end(); ++member) {
    if (member.key() != "cases") head[member.key()] = *member;
  }
  auto run = head.get<Run>();

  std::set<std::pair<std::string, std::string>> seen;
  std::set<std::string> suites;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case& added = run.cases.emplace_back(parse_case(cases[i], fmt::format("cases[{}]", i)));
    if (!seen.emplace(added.suite, added.name).second) {
      throw BadInput("cases[{}]: suite {} has the case {} twice", i, added.suite, added.name);
    }
    suites.insert(added.suite);
    if (suites.size() > kMostSuites) {
      throw BadInput("cases[{}].suite: the limit is {} suites", i, kMostSuites);
    }
  }
  return run;
}

const Case* find_case(const Run& run, std::string_view suite, std::string_view name) {
  for (const Case& one : run.cases) {
    if (one.suite == suite && one.name == name) return &one;
  }
  return nullptr;
}

}  // namespace relayout::results
