#include "sweep/adoption.h"

#include <algorithm>

#include "api/resolve.h"
#include "sweep/prefetch.h"
#include "workloads/jobs.h"
#include "workloads/serving.h"
#include "workloads/worker.h"

namespace relayout::sweep {

bool may_be_named_by_us(const std::string& layout_name, const Json& object) {
  const std::string kind = dig_string(object, {"kind"});
  if (kind == "ConfigMap" || kind == "Job") return true;
  const workloads::Site site{.layout = layout_name};
  if (kind == "Pod" || kind == "ResourceClaim") return workloads::has_worker_name(site, object);
  const auto is_namesake = [&](const Json& ours) {
    return dig(ours, {"kind"}) == kind &&
           dig(ours, {"metadata", "name"}) == dig(object, {"metadata", "name"});
  };
  return std::ranges::any_of(workloads::serving_objects(site, {}, {}, false), is_namesake) ||
         std::ranges::any_of(workloads::bench_access(site, ""), is_namesake);
}

std::optional<Failure> objection_to_adoption(const Observed& seen) {
  const Object* holder = seen.find("ConfigMap", record_name(seen.layout_name()));
  if (holder == nullptr || !holder->orphan) return std::nullopt;
  try {
    const std::string fingerprint = api::sweep_fingerprint(api::resolve(seen.layout).raw_spec);
    if (fingerprint == seen.record->sweep_fingerprint) return std::nullopt;
  } catch (const BadInput& error) {
    return Failure{"InvalidSpec", error.what()};
  }
  return Failure{"NameTaken",
                 fmt::format("ConfigMap {} is the record of a layout with other candidates, vary "
                             "or suites. To take it over, apply the spec that it holds; to start "
                             "afresh, delete it.",
                             holder->name)};
}

Actions adoptions(const Observed& seen) {
  const auto is_ours = [&](const Object& object) {
    if (seen.record && seen.record->result_names().contains(object.name)) return true;
    if (object.kind == "Job") return is_prefetch_name(seen.layout_name(), object.name);
    return object.kind != "ConfigMap" || object.name == record_name(seen.layout_name());
  };
  Actions actions;
  for (const Object& object : seen.objects) {
    if (object.orphan && is_ours(object)) actions.push_back({Action::Verb::kAdopt, *object.body});
  }
  return actions;
}

}  // namespace relayout::sweep
