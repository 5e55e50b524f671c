#include "importer/profile.h"

#include <map>

#include "api/spec.h"
#include "base/suggest.h"
#include "base/text.h"
#include "engines/arguments.h"

namespace relayout::importer {
namespace {

const std::map<std::string, std::string>& profile_fields() {
  static const std::map<std::string, std::string> kFields = {
      {"replicas", "replicas"},
      {"gpus_per_replica", "tensorParallel"},
      {"tensor_parallel_size", "tensorParallel"},
      {"expert_parallel_size", "expertParallel"},
      {"context_length", "contextLength"},
      {"chunked_prefill_size", "chunkedPrefillSize"},
      {"max_total_tokens_per_replica", "maxTotalTokens"},
      {"max_running_requests_per_replica", "maxRunningRequests"},
      {"cuda_graph_max_batch_size", "cudaGraphMaxBatchSize"},
      {"kv_cache_dtype", "kvCacheDtype"},
      {"hierarchical_cache", "hierarchicalCache"},
      {"strict_thinking", "strictThinking"},
      {"speculative_decoding", "speculative"}};
  return kFields;
}

// "DSpark block 3", "EAGLE3 4", "MTP" or "none".
Json speculation_from_words(const Json& value) {
  const std::string text = to_lower(value.is_string() ? value.get<std::string>() : dump(value));
  if (engines::is_false(text)) return {{"method", "None"}};
  std::vector<std::string_view> words = split(text, ' ');
  std::erase_if(words, [](std::string_view word) { return word.empty() || word == "block"; });

  Json speculative;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<api::SpeculativeMethod>>(
      [&](auto method) {
        const std::string_view name = name_of(method.value);
        if (!words.empty() && words[0] == to_lower(name)) speculative["method"] = name;
      });
  const double tokens = words.size() == 2 ? engines::parse_number(words[1]).value_or(0) : 0;
  const bool has_tokens = tokens >= 1 && tokens <= 1e6 && tokens == static_cast<int>(tokens);
  if (speculative.is_null() || (words.size() > 1 && !has_tokens)) {
    throw BadInput("speculative_decoding: {} is not a method and a length, like \"DSpark block 3\"",
                   ellipsize(dump(value), 100));
  }
  if (has_tokens) speculative["tokens"] = static_cast<int>(tokens);
  return speculative;
}

}  // namespace

Json layout_from_profile(const Json& profile, std::vector<std::string>& notes) {
  std::vector<std::string> keys;
  for (const auto& entry : profile_fields()) keys.push_back(entry.first);

  Json layout = Json::object();
  for (const auto& [key, value] : profile.items()) {
    const auto field = profile_fields().find(key);
    if (field == profile_fields().end()) {
      notes.push_back(fmt::format("The key \"{}\" has no field and was left out{}",
                                  ellipsize(key, 100), did_you_mean(key, keys)));
      continue;
    }
    if (value.is_null()) continue;
    if (layout.contains(field->second) && layout[field->second] != value) {
      throw BadInput(
          "gpus_per_replica is {} and tensor_parallel_size is {}, but a worker holds exactly its "
          "tensor-parallel GPUs; make them equal",
          dump(layout[field->second]), dump(value));
    }
    layout[field->second] = field->second == "speculative" ? speculation_from_words(value) : value;
  }
  if (layout.empty()) {
    throw BadInput("this JSON is not a profile: it has none of the keys {}",
                   join_words(keys, "or"));
  }
  return layout;
}

}  // namespace relayout::importer
