// Stored names depend on these hashes. Golden tests pin them: do not update those.
#include "api/canonical.h"

#include "api/layout_fields.h"
#include "api/resolve.h"
#include "api/schema.h"
#include "base/encoding.h"

namespace relayout::api {
namespace {

void erase_empty_members(Json& object) {
  if (!object.is_object()) return;
  std::erase_if(object.get_ref<Json::object_t&>(),
                [](const auto& member) { return member.second.empty(); });
}

}  // namespace

Json canonical_form(const WorkerSpec& workers) {
  WorkerSpec plain = workers;
  plain.model.max_positions.reset();
  plain.gpus.budget.reset();
  plain.gpus.price_per_hour.reset();
  plain.gpus.per_node.reset();
  if (const Topology topology = workers.topology(); topology.pods_per_replica > 1) {
    plain.gpus.per_node = topology.gpus_per_pod;
  }
  Layout& layout = plain.layout;
  for_each_layout_field([&](const auto& field) {
    if (layout.*field.member == field.same_as_unset) layout.*field.member = {};
  });
  // Any other engine may have a cache in host memory unless told otherwise, as llama-server does.
  const bool cache_is_opt_in =
      plain.engine.type == EngineType::kSGLang || plain.engine.type == EngineType::kvLLM;
  if (layout.hierarchical_cache == false && cache_is_opt_in) layout.hierarchical_cache.reset();

  Json form = as_stored(plain);
  form["layout"].erase("replicas");
  if (layout.speculative) form["layout"]["speculative"].erase("positionMargin");
  if (plain.gpus.claim) erase_empty_members(form["gpus"]["claim"]);
  for (Json& section : form) erase_empty_members(section);
  erase_empty_members(form);
  return form;
}

std::string revision(const WorkerSpec& workers) {
  return short_hash(dump(canonical_form(workers)), 10);
}

bool same_layout(const WorkerSpec& a, const WorkerSpec& b) {
  return a.layout.replicas == b.layout.replicas && canonical_form(a) == canonical_form(b);
}

std::string sweep_fingerprint(const Json& raw_spec) {
  const Json& sweep = dig(raw_spec, {"sweep"});
  if (sweep.is_null()) return "";
  const Json& schema = spec_schema({"sweep", "suites"});
  Json suites = dig(sweep, {"suites"});
  fill_defaults(schema, suites);
  // Through the types, "60s" becomes "1m". Defaults go, for a later CRD may add some.
  if (suites.is_array()) suites = suites.get<std::vector<Suite>>();
  strip_defaults(schema, suites);
  // API servers once filled this in. A manifest that lacks it is the same sweep, whether it is
  // still stored with the value or has been applied again.
  constexpr int kFormerOutputTokens = 2048;
  for (Json& suite : suites) {
    if (dig(suite, {"chat", "maxOutputTokens"}) == kFormerOutputTokens)
      suite["chat"].erase("maxOutputTokens");
  }

  Json measured = as_stored({{"candidates", dig(sweep, {"candidates"})},
                             {"vary", dig(sweep, {"vary"})},
                             {"suites", suites}});
  erase_empty_members(measured);
  return short_hash(dump(measured));
}

}  // namespace relayout::api
