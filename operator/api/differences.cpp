#include <fmt/ranges.h>

#include <set>

#include "api/canonical.h"
#include "api/overrides.h"
#include "api/resolve.h"
#include "api/schema.h"
#include "base/redact.h"
#include "base/text.h"

namespace relayout::api {
namespace {

std::string parallelism_text(const WorkerSpec& workers) {
  const int experts = workers.layout.expert_parallel.value_or(1);
  const int pods = workers.topology().pods_per_replica;
  return workers.shape() + (experts > 1 ? fmt::format(" EP{}", experts) : "") +
         (pods > 1 ? fmt::format(" over {} nodes", pods) : "");
}

std::string speculation_text(const WorkerSpec& workers) {
  const auto& speculative = workers.layout.speculative;
  if (!speculative) return "none";
  std::vector<std::string> details;
  if (speculative->tokens) details.push_back(count_of(*speculative->tokens, "token"));
  if (speculative->draft_model) details.push_back(*speculative->draft_model);
  const std::string method{name_of(speculative->method)};
  return details.empty() ? method : fmt::format("{} ({})", method, fmt::join(details, ", "));
}

std::string setting_text(const Json& value) {
  if (value.is_null()) return "unset";
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array() || value.empty() || !value.front().is_string()) return dump(value);
  std::vector<std::string> words;
  for (const Json& word : value) words.push_back(setting_text(word));
  return fmt::format("{}", fmt::join(words, " "));
}

// Speculation brings such a contextLength with it, so that is no second difference.
bool has_unstated_context(const WorkerSpec& workers) {
  const Layout& layout = workers.layout;
  return !layout.context_length ||
         (layout.speculative && layout.context_length == longest_context(workers));
}

// The canonical form, flattened to the settings that people would tell apart.
Json settings_of(const WorkerSpec& workers) {
  Json form = canonical_form(workers);
  Json settings = form.at("layout");
  for (const char* key :
       {"tensorParallel", "dataParallel", "pipelineParallel", "expertParallel", "speculative"}) {
    settings.erase(key);
  }
  form["gpus"].erase("perNode");
  for (const Json& variable : workers.engine.env) {
    settings["engine.env." + dig_string(variable, {"name"})] =
        variable.value("valueFrom", variable.value("value", Json("")));
  }
  form["engine"].erase("env");
  for (const char* section : {"engine", "model", "gpus"}) {
    for (const auto& [key, value] : form[section].items()) {
      settings[join_path(section, key)] = value;
    }
  }
  for (const auto& [part, fields] : form["podTemplate"].items()) {
    for (const auto& [key, value] : fields.items()) {
      settings[fmt::format("podTemplate.{}.{}", part, key)] = value;
    }
  }
  return settings;
}

}  // namespace

std::vector<Difference> differences(const WorkerSpec& from, const WorkerSpec& to) {
  std::vector<Difference> found{
      {"parallelism", parallelism_text(from), parallelism_text(to)},
      {"speculation", speculation_text(from), speculation_text(to)},
  };
  std::erase_if(found, [](const Difference& each) { return each.from == each.to; });

  const Json before = settings_of(from);
  const Json after = settings_of(to);
  const Secrets secrets = secrets_of(Json::array({before, after}));
  for (Difference& each : found) {
    each = {each.setting, redact(each.from, secrets), redact(each.to, secrets)};
  }
  std::set<std::string> settings;
  for (const Json* side : {&before, &after}) {
    for (const std::string& key : keys_of(*side)) settings.insert(key);
  }
  if (speculation_text(from) != speculation_text(to) && has_unstated_context(from) &&
      has_unstated_context(to)) {
    settings.erase("contextLength");
  }
  for (const std::string& setting : settings) {
    const Json& old_value = dig(before, {setting});
    const Json& new_value = dig(after, {setting});
    if (old_value == new_value) continue;
    found.push_back({setting, setting_text(redact_json(old_value, setting, secrets)),
                     setting_text(redact_json(new_value, setting, secrets))});
  }
  // Only the order of variables is left, which matters to $(NAME).
  if (found.empty() && !same_layout(from, to)) {
    found.push_back({"engine.env", dump(redact_json(from.engine.env, "", secrets)),
                     dump(redact_json(to.engine.env, "", secrets))});
  }
  return found;
}

}  // namespace relayout::api
