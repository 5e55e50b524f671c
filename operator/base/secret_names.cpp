#include "base/secret_names.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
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
// These count anywhere in a word, as in SECRETKEYBASE.
constexpr std::string_view kSecretParts[] = {"accesskey", "apikey", "password", "secret"};
// Other "tokens" are a model's, except in the name of a variable.
constexpr std::string_view kTokenOwners[] = {"access", "admin", "api", "client", "github", "hf"};
// As a name's last word: it says where a secret is, or how it is used.
constexpr std::string_view kSettingEndings[] = {
    "backend", "dir",    "dtype", "enabled", "error", "file", "format", "host", "ids",
    "map",     "method", "mode",  "name",    "path",  "port", "ref",    "type"};
// Before "token" or "key": it is a model's token, or a key to look something up by.
constexpr std::string_view kHarmlessKinds[] = {
    "bos", "cache", "end",    "eos",     "first", "image", "label",    "mask",
    "pad", "per",   "public", "special", "start", "stop",  "topology", "unk"};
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

enum class Secrecy : uint8_t { kNone, kUnlessNumber, kSecret };

Secrecy secrecy_of(std::span<const std::string> words, size_t at, bool is_variable) {
  const std::string_view word = words[at];
  const std::string_view before = at > 0 ? std::string_view{words[at - 1]} : "";
  if (word == "pass" && at + 1 < words.size() && words[at + 1] == "config") return Secrecy::kNone;
  if (word == "tokens" && is_one_of(kTokenOwners, before)) return Secrecy::kSecret;
  // InfiniBand's partition key is a number, and a cache may count tokens or ask for one.
  if (word == "pkey" || (word.starts_with("token") && before == "cache" && is_variable)) {
    return Secrecy::kUnlessNumber;
  }
  if ((word.starts_with("token") || word.starts_with("key")) && is_one_of(kHarmlessKinds, before)) {
    return Secrecy::kNone;
  }
  if (is_one_of(kSecretWords, word) ||
      std::ranges::any_of(kSecretEndings, [&](auto ending) { return word.ends_with(ending); })) {
    return Secrecy::kSecret;
  }
  const bool has_part =
      std::ranges::any_of(kSecretParts, [&](auto part) { return word.find(part) != word.npos; });
  return has_part || (word == "tokens" && is_variable) ? Secrecy::kUnlessNumber : Secrecy::kNone;
}

// Also "32k" and "0x8001".
bool is_number(std::string_view value) {
  if (value.starts_with("0x")) return value.size() <= 6;
  return to_number<double>(value.substr(0, value.find_last_not_of("kKmM") + 1)).has_value();
}

// As in `curl -u bob:PASSWORD`, but not `docker run -u 1000:1000` or `python -u URL`.
bool is_login(std::string_view flag, std::string_view value) {
  return is_one_of(kLoginFlags, flag) && value.find(':') != value.npos &&
         value.find("://") == value.npos && value.find_first_not_of("0123456789:") != value.npos;
}

bool is_reference(std::string_view value) {
  return value.starts_with("$(") && value.find(')') == value.size() - 1;
}

}  // namespace

bool names_secret(std::string_view name) { return is_secret(name, "any text"); }

bool is_secret(std::string_view name, std::string_view value) {
  if (is_login(name, value)) return true;
  const std::vector<std::string> words = words_of_name(name);
  if (words.empty() || is_one_of(kSettingEndings, words.back())) return false;
  const bool is_variable =
      std::ranges::none_of(name.substr(name.rfind('.') + 1),
                           [](unsigned char letter) { return std::islower(letter) != 0; });
  for (size_t at = words.size(); at-- > 0;) {
    const Secrecy secrecy = secrecy_of(words, at, is_variable);
    if (secrecy == Secrecy::kNone || (secrecy == Secrecy::kUnlessNumber && is_number(value)))
      continue;
    // API_KEY_PROD is a secret, and --prefill-token-threshold is not: the value tells them apart.
    if (at + 1 < words.size() && value.size() <= 7 && to_number<double>(value)) return false;
    return !is_one_of(kPlainValues, to_lower(value.substr(0, 6))) && !is_reference(value);
  }
  return false;
}

}  // namespace relayout
