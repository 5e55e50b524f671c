// From a ServingLayout as written to the layouts that it stands for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "api/problem.h"
#include "api/spec.h"

namespace relayout::api {

struct Resolved {
  std::string name;
  // Empty where a manifest names none.
  std::string namespace_name;
  std::string uid;
  int64_t generation = 0;
  // `spec` with the schema's defaults, as the API server stores it.
  Json raw_spec;
  Spec spec;
  // The baseline, then `candidates`, then the product of `vary`. Never empty.
  std::vector<Variant> variants;
  int budget = 0;

  const Variant& baseline() const { return variants.front(); }
  // Null if there is none.
  const Variant* find_variant(std::string_view name) const;
};

// Why an engine is sure to exit on these workers, if it is.
using StartupFailures = std::vector<Problem> (*)(const WorkerSpec&);

// Checks a whole object, fills in defaults and expands candidates. Throws InvalidSpec. What an
// engine cannot express is left to engines::check(). Outside api, call engines::resolve().
Resolved resolve(const Json& object, StartupFailures failures = nullptr);

// The path, for a Problem, at which a variant's `setting` ("layout.engram") is or would be written.
std::string field_of(const Variant& variant, std::string_view setting);

// A list of suites (or one suite, or {suites: [...]}), checked and with defaults. Throws
// InvalidSpec, with fields like "[0].chat.users".
std::vector<Suite> parse_suites(const Json& suites);

// The layout that `overrides` make of a spec. Throws InvalidSpec if they no longer fit it.
Variant apply_overrides(const Json& raw_spec, std::string name, const Json& overrides);

// The spec with `overrides` written in and without `sweep`. Its baseline is the same layout as
// apply_overrides() gives, under the same budget.
Json spec_with_overrides(const Json& raw_spec, const Json& overrides);

// For each field that `overrides` set or derive, its path ("layout.tensorParallel") and the spec's
// own value or null. After a promotion, a change in this object is a conflict.
Json overridden_fields(const Json& raw_spec, const Json& overrides);

struct Difference {
  // "parallelism" (TP, DP, PP, EP and replicas), "speculation", or a field: "kvCacheDtype",
  // "engine.image", "engine.env.NAME".
  std::string setting;
  // For people: "4×TP2", "DSpark (3 tokens)", "unset".
  std::string from;
  std::string to;

  bool operator==(const Difference&) const = default;
};
BOOST_DESCRIBE_STRUCT(Difference, (), (setting, from, to))

// Empty exactly for the same layout.
std::vector<Difference> differences(const WorkerSpec& from, const WorkerSpec& to);

// Changes exactly when what a sweep measures does: `candidates`, `vary` or `suites`. Empty without
// a sweep. Stable across releases.
std::string sweep_fingerprint(const Json& raw_spec);

// A manifest for people: fields in the reference's order.
std::string manifest_yaml(const Json& object);

// The spec without the values that the schema would fill in anyway.
Json without_defaults(const Json& raw_spec);

}  // namespace relayout::api
