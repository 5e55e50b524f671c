// Checks of a spec as written.
#include <set>

#include "api/checks.h"
#include "api/names.h"
#include "api/schema.h"
#include "base/text.h"
#include "base/yaml.h"

namespace relayout::api {
namespace {

// The record's ConfigMap holds a copy for each of the last five sweeps.
constexpr size_t kMaxSpecBytes = size_t{64} << 10;

// What the API server asks of any object's metadata. The CRD may not restate it.
const Json& metadata_schema() {
  static const Json kSchema = parse_yaml(R"(
type: object
required: [name]
properties:
  name:
    title: a name of lower-case letters, digits, "-" and ".", with a letter or digit at each end
    type: string
    maxLength: 253
    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
  namespace:
    title: a namespace of lower-case letters, digits and "-"
    type: string
    maxLength: 63
    pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'
  labels:
    type: object
    additionalProperties:
      title: a label's value (letters, digits, "-", "_" and ".")
      type: string
      maxLength: 63
      pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
  annotations: {type: object, additionalProperties: {type: string}}
  finalizers: {type: array, items: {type: string}}
  ownerReferences: &objects
    {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  managedFields: *objects
  generateName: {type: string}
  uid: {type: string}
  resourceVersion: {type: string}
  selfLink: {type: string}
  creationTimestamp: {type: string}
  deletionTimestamp: {type: string}
  generation: {type: integer}
  deletionGracePeriodSeconds: {type: integer}
)",
                                         "the schema of metadata");
  return kSchema;
}

void find_nulls(const Json& value, const std::string& path, std::vector<Problem>& problems) {
  if (!value.is_object()) return;
  for (const auto& [key, child] : value.items()) {
    if (problems.size() >= kMaxProblems) return;
    const std::string field = join_path(path, ellipsize(key, 80));
    if (child.is_null()) {
      problems.push_back({field,
                          "null does not survive kubectl apply; to remove the base's value, list "
                          "its path under unset"});
    }
    find_nulls(child, field, problems);
  }
}

void check_not_both(const Json& object, const std::string& path, const char* one, const char* other,
                    std::vector<Problem>& problems) {
  if (object.contains(one) && object.contains(other)) {
    problems.push_back({path, fmt::format("set {} or {}, not both", one, other)});
  }
}

void check_location(const Json& location, const std::string& path, std::vector<Problem>& problems) {
  try {
    if (location.is_string()) parse_location(location.get<std::string>());
  } catch (const BadInput& error) {
    problems.push_back({path, error.what()});
  }
}

void check_fidelity(const Json& suite, const std::string& path, std::vector<Problem>& problems) {
  constexpr int64_t kMostPrompts = 1024;
  constexpr int64_t kMostAtOnce = 8 << 20;  // Tokens of prompts, which the load generator holds.
  if (!suite.contains("fidelity")) return;
  const auto fidelity = suite.at("fidelity").get<FidelitySuite>();
  const int64_t prompts = dig_int(suite, {"rounds"}) *
                          std::max<int64_t>(fidelity.prompts, std::ssize(fidelity.documents));
  int64_t at_once = 0;
  for (const auto& [tokens, count] : prompts_by_size(fidelity)) at_once += int64_t{tokens} * count;
  if (prompts > kMostPrompts || prompts * fidelity.output_tokens > kMostFidelityTokens) {
    problems.push_back(
        {path + ".fidelity",
         fmt::format(
             "its rounds have {} prompts and {} output tokens, and a result holds {} and {}; "
             "lower rounds, prompts or outputTokens",
             prompts, prompts * fidelity.output_tokens, kMostPrompts, kMostFidelityTokens)});
  } else if (at_once > kMostAtOnce) {
    problems.push_back({path + ".fidelity.prompts",
                        fmt::format("together they have {} tokens, and the limit is {}; ask for "
                                    "fewer, or for shorter documents",
                                    at_once, kMostAtOnce)});
  }
}

void check_suite(const Json& suite, const std::string& path, std::vector<Problem>& problems) {
  std::vector<std::string> fields;
  for (const SuiteTraits& kind : kSuiteTraits) fields.emplace_back(kind.field);
  if (std::ranges::count_if(fields, [&](auto& field) { return suite.contains(field); }) != 1) {
    problems.push_back({path, "set exactly one of " + join_words(fields)});
  }
  if (suite.at("name") == kSoakSuite) {
    problems.push_back({path + ".name", "soak is the name of the winner's soak; choose another"});
  }
  check_fidelity(suite, path, problems);
  for (const char* kind : {"chat", "capacity"}) {
    const Json& chat = dig(suite, {kind});
    check_not_both(chat, join_path(path, kind), "corpus", "conversations", problems);
    for (const char* input : {"corpus", "conversations"}) {
      check_location(dig(chat, {input}), fmt::format("{}.{}.{}", path, kind, input), problems);
    }
  }
  if (suite.contains("capacity") && dig(suite, {"capacity", "limits"}).empty()) {
    problems.push_back(
        {path + ".capacity.limits", "set maxTtftP95, maxAnswerStartP95 or maxTpotP95"});
  }
  for (const char* key : {"model", "messages", "prompt", "stream"}) {
    if (!dig(suite, {"extraBody"}).contains(key)) continue;
    problems.push_back({path + ".extraBody." + key, "the benchmark sets this itself; remove it"});
  }
}

// `owner` is the spec, or a candidate.
void check_model_and_engine(const Json& owner, const std::string& path,
                            std::vector<Problem>& problems) {
  check_location(dig(owner, {"model", "source"}), path + ".model.source", problems);
  if (const Json& cache = dig(owner, {"model", "cache"}); !cache.is_null() && cache.size() != 1) {
    problems.push_back({path + ".model.cache", "set exactly one of claimName and hostPath"});
  }
  for (const auto& [index, variable] : dig(owner, {"engine", "env"}).items()) {
    check_not_both(variable, fmt::format("{}.engine.env[{}]", path, index), "value", "valueFrom",
                   problems);
  }
}

void check_gpus(const Json& gpus, std::vector<Problem>& problems) {
  if (gpus.contains("claim") &&
      gpus.at("resourceName") != dig(spec_schema({"gpus", "resourceName"}), {"default"})) {
    problems.push_back({"spec.gpus.claim", "set resourceName or claim, not both"});
  }
  std::set<std::string> named;
  for (const auto& [index, uuid] : dig(gpus, {"claim", "uuids"}).items()) {
    if (named.insert(uuid.get<std::string>()).second) continue;
    problems.push_back(
        {fmt::format("spec.gpus.claim.uuids[{}]", index), dump(uuid) + " is listed twice"});
  }
  const auto share = gpus.value("resourcesPerGpu", ResourcesPerGpu{});
  if (share.memory && share.shared_memory > share.memory) {
    problems.push_back(
        {"spec.gpus.resourcesPerGpu.sharedMemory",
         fmt::format("{} is more than memory, {}, which must hold it",
                     format_quantity(*share.shared_memory), format_quantity(*share.memory))});
  }
}

void check_gateway_sizes(const Json& gateway, std::vector<Problem>& problems) {
  for (const auto& [key, limit] : dig(gateway, {"limits"}).items()) {
    if (key.ends_with("Size") && limit.get<Quantity>() < Quantity::of(1024)) {
      problems.push_back({"spec.gateway.limits." + key,
                          dump(limit) + " is under 1Ki, so no request would fit; add a unit"});
    }
  }
}

}  // namespace

std::vector<Problem> envelope_problems(const Json& object) {
  std::vector<Problem> problems;
  for (const auto& [key, wanted] : {std::pair{"apiVersion", kApiVersion}, {"kind", kKind}}) {
    const Json& found = dig(object, {key});
    if (found.is_null() || found == wanted) continue;
    problems.push_back({key, fmt::format("{} is not known; write {}, letter for letter",
                                         ellipsize(dump(found), 80), wanted)});
  }
  // What a server has stored has passed its checks, and may have fields of a later Kubernetes.
  if (!dig_string(object, {"metadata", "uid"}).empty()) return problems;
  for (Problem& problem :
       schema_problems(metadata_schema(), object.value("metadata", Json::object()), "metadata")) {
    problems.push_back(std::move(problem));
  }
  return problems;
}

std::vector<Problem> null_override_problems(const Json& spec) {
  std::vector<Problem> problems;
  for (const auto& [index, candidate] : dig(spec, {"sweep", "candidates"}).items()) {
    find_nulls(candidate, fmt::format("spec.sweep.candidates[{}]", index), problems);
  }
  return problems;
}

std::vector<Problem> suites_problems(const Json& suites, const std::string& path) {
  std::vector<Problem> problems;
  for (const auto& [index, suite] : suites.items()) {
    check_suite(suite, fmt::format("{}[{}]", path, index), problems);
  }
  return problems;
}

std::vector<Problem> concurrency_problems(const Json& suites, const std::string& path) {
  std::vector<Problem> problems;
  for (const auto& [index, suite] : suites.items()) {
    for (const auto& [place, one] : dig(suite, {"matrix", "cases"}).items()) {
      const int64_t concurrency = dig_int(one, {"concurrency"});
      const int64_t requests = dig_int(one, {"requests"});
      if (requests >= concurrency) continue;
      problems.push_back({fmt::format("{}[{}].matrix.cases[{}].requests", path, index, place),
                          fmt::format("{} is less than concurrency, {}, so that many would never "
                                      "run at once; raise requests, or lower concurrency",
                                      requests, concurrency)});
    }
  }
  return problems;
}

std::vector<Problem> spec_problems(const Json& spec) {
  if (const size_t bytes = dump(spec).size(); bytes > kMaxSpecBytes) {
    return {{"spec", fmt::format("is {} KiB, and the limit is {} KiB; move large values into a "
                                 "ConfigMap, and mount it",
                                 bytes >> 10, kMaxSpecBytes >> 10)}};
  }
  const Json& sweep = dig(spec, {"sweep"});
  std::vector<Problem> problems = suites_problems(dig(sweep, {"suites"}), "spec.sweep.suites");
  check_model_and_engine(spec, "spec", problems);
  check_gpus(spec.at("gpus"), problems);
  check_gateway_sizes(spec.at("gateway"), problems);
  check_not_both(dig(sweep, {"telemetry"}), "spec.sweep.telemetry", "dcgmService", "prometheusUrl",
                 problems);
  for (const auto& [index, candidate] : dig(sweep, {"candidates"}).items()) {
    const std::string path = fmt::format("spec.sweep.candidates[{}]", index);
    check_model_and_engine(candidate, path, problems);
    if (candidate.at("name") == kBaseline) {
      problems.push_back(
          {path + ".name", "baseline is the name of the base layout; choose another"});
    }
  }
  return problems;
}

}  // namespace relayout::api
