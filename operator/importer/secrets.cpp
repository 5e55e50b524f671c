#include "importer/secrets.h"

#include <algorithm>

#include "base/text.h"
#include "importer/words.h"

namespace relayout::importer {

bool is_hub_token_variable(std::string_view name) {
  return is_one_of(name, {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
}

void collect_secrets(const PastedCommand& pasted, const engines::Reader& in, Secrets& secrets) {
  const auto add = [&](std::string_view text, bool unresolved) {
    if (!unresolved && !text.empty()) secrets.emplace(text);
    if (secrets.size() > kMaxExports) throw BadInput("this has more than {} keys", kMaxExports);
    // As in `KEY=x vllm serve --api-key $KEY`, and in ${KEY:?}.
    for (size_t at = text.find('$'); unresolved && at != text.npos; at = text.find('$', at + 1)) {
      std::string_view rest = text.substr(at + 1);
      if (rest.starts_with('{') || rest.starts_with('(')) rest.remove_prefix(1);
      const auto named = pasted.env.find(rest.substr(0, name_length(rest)));
      if (named != pasted.env.end() && !named->second.unresolved && !named->second.text.empty()) {
        secrets.insert(named->second.text);
      }
    }
  };
  for (const engines::Argument& argument : in.arguments()) {
    if (!argument.variable.empty() ||
        !is_one_of(argument.flag,
                   {"--api-key", "--admin-api-key", "--hf-token", "--ssl-keyfile-password"})) {
      continue;
    }
    const auto words = std::span(pasted.args).subspan(argument.position, argument.words.size());
    for (const std::string& value : argument.values) {
      add(value, std::ranges::any_of(words, [&](const ShellWord& word) {
            return word.unresolved && word.text.ends_with(value);
          }));
    }
  }
  for (const auto& [name, value] : pasted.env) {
    if (is_hub_token_variable(name) || is_one_of(name, {"VLLM_API_KEY", "LLAMA_API_KEY"})) {
      add(value.text, value.unresolved);
    }
  }
}

bool holds_secret(const Json& value, const Secrets& secrets) {
  if (value.is_structured()) {
    return std::any_of(value.begin(), value.end(),
                       [&](const Json& part) { return holds_secret(part, secrets); });
  }
  // A shorter one is part of other texts by chance.
  constexpr size_t kShortestPart = 6;
  const std::string text = value.is_string() ? value.get<std::string>() : dump(value);
  return std::ranges::any_of(secrets, [&](const std::string& secret) {
    return secret.size() < kShortestPart ? text == secret : mentions(text, {secret});
  });
}

}  // namespace relayout::importer
