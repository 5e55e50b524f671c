#include "base/secret_names.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"

namespace relayout {
namespace {

using NameWords = std::span<const std::string_view>;

constexpr std::string_view kSecretWords[] = {
    "authentication", "authorization", "bearer", "cookie", "creds", "hft", "hmac",      "jwt",
    "pass",           "pat",           "pw",     "pwd",    "sas",   "sig", "signature", "webhook"};
// These count at the end of a longer word too, as in PGPASSWORD.
constexpr std::string_view kSecretEndings[] = {"auth",      "credential", "credentials", "key",
                                               "keys",      "passphrase", "passwd",      "password",
                                               "passwords", "secret",     "secrets",     "token"};
// Other "tokens" are a model's.
constexpr std::string_view kTokenOwners[] = {"access", "admin", "api", "client", "hf"};
// As a name's last word: it says where a secret is, or how it is used.
constexpr std::string_view kSettingEndings[] = {
    "backend", "dir",    "dtype", "enabled", "error", "file", "format", "host", "ids",
    "map",     "method", "mode",  "name",    "path",  "port", "ref",    "type"};
// Before "token" or "key": it is a model's token, or a key to look something up by.
constexpr std::string_view kHarmlessKinds[] = {"bos",    "cache", "end",  "eos",      "first",
                                               "image",  "label", "mask", "pad",      "per",
                                               "public", "start", "stop", "topology", "unk"};
constexpr std::string_view kPlainValues[] = {"",     "0",   "1",  "auto", "false", "no", "none",
                                             "null", "off", "on", "true", "unset", "yes"};

bool is_one_of(NameWords list, std::string_view word) { return std::ranges::count(list, word) > 0; }

// "X-Api-Key2" and "apiKey" give "x api key" and "api key".
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  unsigned char before = 0;
  for (const unsigned char letter : name) {
    if (std::isalpha(letter)) {
      if (!std::isalpha(before) || (std::islower(before) && std::isupper(letter))) {
        words.emplace_back();
      }
      words.back() += static_cast<char>(std::tolower(letter));
    }
    before = letter;
  }
  return words;
}

bool is_secret_word(std::string_view word, std::string_view before) {
  if (word == "tokens") return is_one_of(kTokenOwners, before);
  if ((word == "token" || word.starts_with("key")) && is_one_of(kHarmlessKinds, before)) {
    return false;
  }
  return is_one_of(kSecretWords, word) ||
         std::ranges::any_of(kSecretEndings, [&](auto ending) { return word.ends_with(ending); });
}

bool is_reference(std::string_view value) {
  return value.starts_with("$(") && value.find(')') == value.size() - 1;
}

}  // namespace

bool names_secret(std::string_view name) { return is_secret(name, "any text"); }

bool is_secret(std::string_view name, std::string_view value) {
  const std::vector<std::string> words = words_of_name(name);
  if (words.empty() || is_one_of(kSettingEndings, words.back())) return false;
  for (size_t at = words.size(); at-- > 0;) {
    if (!is_secret_word(words[at], at > 0 ? words[at - 1] : "")) continue;
    // API_KEY_PROD is a secret, and --prefill-token-threshold is not: the value tells them apart.
    if (at + 1 < words.size() && value.size() <= 7 && to_number<double>(value)) return false;
    return !is_one_of(kPlainValues, to_lower(value.substr(0, 6))) && !is_reference(value);
  }
  return false;
}

}  // namespace relayout
