#include "api/resolve.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "api/candidates.h"
#include "api/checks.h"
#include "api/names.h"
#include "api/schema.h"
#include "base/yaml.h"

namespace relayout::api {
namespace {

void add_new_problems(std::vector<Problem>& problems, const std::vector<Problem>& more) {
  for (const Problem& problem : more) {
    if (std::ranges::count(problems, problem) == 0) problems.push_back(problem);
  }
}

// In `extraBody` a null is a value: it removes a field from each request.
void restore_nulls(const Json& written, Json& stored) {
  for (const auto& [key, value] : written.items()) {
    if (value.is_null()) stored[key] = nullptr;
    if (value.is_object()) restore_nulls(value, stored[key]);
  }
}

// `stored` has passed the schema.
void restore_extra_bodies(const Json& written, Json& stored) {
  for (size_t i = 0; i < stored.size(); ++i) {
    const Json& body = dig(written.is_array() ? written[i] : written, {"extraBody"});
    if (body.is_object()) restore_nulls(body, stored[i]["extraBody"]);
  }
}

// The spec as the API server would store it, once it has passed every check of what is written.
Json checked_spec(const Json& object) {
  if (!object.is_object()) throw InvalidSpec({Problem{"", "a ServingLayout must be a mapping"}});
  Json stored = object;
  stored.erase("status");
  stored = as_stored(std::move(stored));
  std::vector<Problem> problems = envelope_problems(stored);
  for (const char* key : {"apiVersion", "kind", "metadata"}) stored.erase(key);
  fill_defaults(object_schema(), stored);
  stored.erase("status");
  add_new_problems(problems, schema_problems(object_schema(), stored, ""));
  throw_if_any(std::move(problems));

  Json& spec = stored.at("spec");
  throw_if_any(spec_problems(spec));
  if (spec.contains("sweep")) {
    Json& suites = spec["sweep"].at("suites");
    restore_extra_bodies(dig(object, {"spec", "sweep", "suites"}), suites);
  }
  throw_if_any(null_override_problems(object.at("spec")));
  return spec;
}

Variant baseline_of(const Json& raw_spec) {
  return make_variant(raw_spec, {kBaseline, Json::object(), "spec"});
}

int budget_of(const Variant& baseline) {
  return baseline.workers.gpus.budget.value_or(baseline.workers.gpu_total());
}

std::vector<Problem> candidate_problems(const Json& raw_spec, const Variant& variant, int budget) {
  if (const auto uneven = uneven_share(raw_spec, variant)) return {*uneven};
  return variant_problems(variant, budget);
}

// If that is all of them, the first one's problems are the way out.
void leave_out_of_vary(Resolved& layout, StartupFailures failures) {
  auto combinations = layout.variants | std::views::filter(&Variant::is_from_vary);
  for (Variant& variant : combinations) {
    auto problems = candidate_problems(layout.raw_spec, variant, layout.budget);
    if (problems.empty() && failures != nullptr) problems = failures(variant.workers);
    if (!problems.empty()) variant.left_out = problems.front().message;
  }
  if (std::ranges::any_of(combinations, &Variant::is_tried)) return;
  for (Variant& variant : combinations) variant.left_out.reset();
}

void add_candidates(Resolved& layout, StartupFailures failures) {
  std::vector<Problem> problems;
  for (Candidate& candidate : list_candidates(dig(layout.raw_spec, {"sweep"}))) {
    try {
      layout.variants.push_back(make_variant(layout.raw_spec, std::move(candidate)));
    } catch (const InvalidSpec& error) {
      add_new_problems(problems, error.problems());
    }
  }
  leave_out_of_vary(layout, failures);
  for (const Variant& variant : layout.variants) {
    if (variant.left_out) continue;
    for (Problem problem : candidate_problems(layout.raw_spec, variant, layout.budget)) {
      // It has no place of its own in the file.
      if (variant.is_from_vary()) problem.message.insert(0, "in " + variant.name + ", ");
      add_new_problems(problems, {problem});
    }
  }
  throw_if_any(std::move(problems));
}

void mark_identical(std::vector<Variant>& variants) {
  std::map<std::pair<int, std::string>, std::string> first;
  for (Variant& variant : variants) {
    if (variant.left_out) continue;
    const auto [entry, is_new] = first.try_emplace(
        {variant.workers.layout.replicas, revision(variant.workers)}, variant.name);
    if (!is_new) variant.same_as = entry->second;
  }
}

// A suite for a layout that another is measured in place of runs on that other.
void redirect_only(Suite& suite, const std::vector<Variant>& variants) {
  for (const Variant& variant : variants) {
    if (variant.same_as && suite.runs_on(variant.name) && !suite.runs_on(*variant.same_as)) {
      suite.only.push_back(*variant.same_as);
    }
  }
}

void complete_sweep(SweepSpec& sweep, const std::vector<Variant>& variants) {
  std::vector<const Suite*> fit;
  for (Suite& suite : sweep.suites) {
    redirect_only(suite, variants);
    const bool runs_on_all = std::ranges::all_of(variants, [&](const Variant& variant) {
      return !variant.is_tried() || suite.runs_on(variant.name);
    });
    if (suite.traits().measures_speed && runs_on_all) fit.push_back(&suite);
  }
  if (!sweep.objective.suite.empty() || fit.empty()) return;
  // Only a capacity suite has users, and its other figures are of another load for each layout.
  const auto best = std::ranges::find_if(fit, [&](const Suite* suite) {
    return (suite->kind() == SuiteKind::kCapacity) ==
           (sweep.objective.metric == Metric::kUsersWithinLimits);
  });
  sweep.objective.suite = (best != fit.end() ? *best : fit.front())->name;
}

}  // namespace

const Variant* Resolved::find_variant(std::string_view name) const {
  const auto found = std::ranges::find(variants, name, &Variant::name);
  return found == variants.end() ? nullptr : &*found;
}

Resolved resolve(const Json& object, StartupFailures failures) {
  Resolved layout{.name = dig_string(object, {"metadata", "name"}),
                  .namespace_name = dig_string(object, {"metadata", "namespace"}),
                  .uid = dig_string(object, {"metadata", "uid"}),
                  .generation = dig_int(object, {"metadata", "generation"}),
                  .raw_spec = checked_spec(object)};
  layout.raw_spec.get_to(layout.spec);
  layout.variants.push_back(baseline_of(layout.raw_spec));
  layout.budget = budget_of(layout.baseline());
  // Candidates would only repeat the base's problems.
  throw_if_any(variant_problems(layout.baseline(), layout.budget));

  add_candidates(layout, failures);
  mark_identical(layout.variants);
  if (layout.spec.sweep) complete_sweep(*layout.spec.sweep, layout.variants);
  throw_if_any(sweep_problems(layout));
  return layout;
}

std::vector<Suite> parse_suites(const Json& suites) {
  const bool is_wrapped = suites.contains("suites") && suites.size() == 1;
  const std::string path = is_wrapped ? "suites" : "";
  const Json& written = is_wrapped ? suites.at("suites") : suites;
  Json list = as_stored(written);
  if (list.is_object()) list = Json::array({list});
  if (!list.is_array() || list.empty()) {
    throw InvalidSpec(
        {Problem{path, "expected a list of suites, like [{name: chat, chat: {users: [8]}}]"}});
  }
  const Json& schema = spec_schema({"sweep", "suites"});
  fill_defaults(schema, list);
  throw_if_any(schema_problems(schema, list, path));
  restore_extra_bodies(written, list);
  throw_if_any(suites_problems(list, path));
  throw_if_any(concurrency_problems(list, path));
  return list.get<std::vector<Suite>>();
}

Variant apply_overrides(const Json& raw_spec, std::string name, const Json& overrides) {
  Variant variant = make_variant(raw_spec, {std::move(name), overrides, "spec"});
  throw_if_any(candidate_problems(raw_spec, variant, budget_of(baseline_of(raw_spec))));
  return variant;
}

std::string manifest_yaml(const Json& object) { return to_yaml(object, spec_field_order()); }

Json without_defaults(const Json& raw_spec) {
  Json spec = raw_spec;
  strip_defaults(spec_schema(), spec);
  return spec;
}

}  // namespace relayout::api
