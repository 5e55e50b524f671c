#include "base/secret_spans.h"

#include <algorithm>
#include <cctype>

#include "base/secret_names.h"
#include "base/text.h"

namespace relayout {
namespace {

using Spans = std::vector<std::string_view>;

constexpr std::string_view kWordEnds = " \t\r\n\"'";

// How vendors begin their keys, and how long the shortest is.
constexpr std::pair<std::string_view, size_t> kKeyPrefixes[] = {
    {"hf_", 30},    {"sk-", 20},    {"ghp_", 30},  {"gho_", 30},       {"ghs_", 30},
    {"glpat-", 20}, {"xoxb-", 20},  {"xoxp-", 20}, {"AKIA", 20},       {"ASIA", 20},
    {"AIza", 30},   {"nvapi-", 30}, {"eyJ", 40},   {"github_pat_", 30}};

// A message may name a flag, and go on: "--api-key is not allowed".
constexpr std::string_view kProseWords[] = {
    "and",     "are", "cannot", "could", "does",  "for",   "has", "in",
    "instead", "is",  "may",    "must",  "names", "needs", "or",  "requires",
    "takes",   "to",  "was",    "will",  "with",  "would"};

bool is_name_letter(unsigned char letter) {
  return std::isalnum(letter) || letter == '_' || letter == '-' || letter == '.';
}

std::string_view before_any(std::string_view text, std::string_view ends) {
  return text.substr(0, text.find_first_of(ends));
}

std::string_view after_any(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

std::string_view without_trailing(std::string_view text, std::string_view letters) {
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

// An image's "name:tag@sha256:…" looks much like "user:password@host".
bool is_digest_at(std::string_view text, size_t sign) {
  return text.substr(sign).starts_with("@sha256:");
}

bool is_vendor_key(std::string_view word) {
  return std::ranges::any_of(kKeyPrefixes, [&](const auto& known) {
    const auto& [prefix, shortest] = known;
    // Not hf_hub_download_timeout_in_seconds.
    const bool is_phrase = prefix == "hf_" && word.find('_', prefix.size()) != word.npos;
    return word.starts_with(prefix) && word.size() >= shortest && !is_phrase;
  });
}

// The value that `rest` begins with: quoted, a list, or a bare word.
std::string_view value_in(std::string_view rest, std::string_view ends) {
  if (rest.starts_with("\\\"")) return rest.substr(2, rest.find("\\\"", 2) - 2);
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    size_t end = 1;
    while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') {
      end += rest[end] == '\\' ? 2 : 1;
    }
    return rest.substr(1, end - 1);
  }
  if (rest.starts_with('[')) return rest.substr(0, std::min(rest.find(']'), rest.size() - 1) + 1);
  if (rest.starts_with('{')) return {};  // Its members speak for themselves.
  if (rest.starts_with("$(")) return before_any(rest, kWordEnds);
  return without_trailing(before_any(rest, ends), ",;)}]\\");
}

// "--api-key a b", or "--api-key", "a" in a list.
std::string_view value_after_flag(std::string_view flag, std::string_view rest) {
  const bool in_list = rest.starts_with("\",") || rest.starts_with("',");
  if (!in_list && !rest.starts_with(' ')) return {};
  rest = after_any(rest.substr(in_list ? 2 : 1), " ");
  std::string_view value = value_in(rest, kWordEnds);
  if (looks_like_flag(value) || std::ranges::count(kProseWords, value) > 0) return {};
  if (takes_several_secrets(flag) && value.data() == rest.data() && is_secret(flag, value)) {
    for (size_t end = value.size(); end < rest.size() && rest[end] == ' ';) {
      const std::string_view next = before_any(rest.substr(end + 1), kWordEnds);
      if (next.empty() || next.starts_with('-')) break;
      value = rest.substr(0, end += 1 + next.size());
    }
  }
  return value;
}

// As value_in(), but of "Bearer KEY" it is the key.
std::string_view value_after_scheme(std::string_view rest) {
  const std::string_view value = value_in(rest, kWordEnds);
  const std::string lower = to_lower(value);
  const bool is_scheme = lower == "bearer" || lower == "basic" || lower == "token";
  return is_scheme && rest.substr(value.size()).starts_with(' ')
             ? value_in(after_any(rest.substr(value.size()), " "), kWordEnds)
             : value;
}

// Sentences have colons too: "invalid token: it has expired", "spec.model.tokenSecret: is unknown".
std::string_view value_after_colon(std::string_view name, std::string_view rest) {
  if (name.starts_with('-') || name.starts_with("spec.") || to_lower(name) == "key") return {};
  const std::string_view value = value_after_scheme(rest);
  const bool opens_sentence = value.data() == rest.data() &&
                              after_any(value, "abcdefghijklmnopqrstuvwxyz").empty() &&
                              rest.substr(value.size()).starts_with(' ');
  return opens_sentence ? std::string_view{} : value;
}

// What `rest`, which follows a name, gives as that name's value. Empty if it gives none.
std::string_view value_of_name(std::string_view name, std::string_view rest, bool in_query) {
  const std::string_view unquoted = after_any(rest, "\\\"'");
  const std::string_view sign = after_any(unquoted, " ");
  if (in_query && rest.starts_with('=')) return value_in(rest.substr(1), " \t\r\n\"'&");
  if (rest.starts_with('=')) return value_after_scheme(rest.substr(1));
  if (sign.starts_with("= ")) return value_in(after_any(sign, "= "), kWordEnds);
  if (unquoted.starts_with(':')) {
    const std::string_view value = after_any(unquoted.substr(1), " ");
    // Kubernetes calls the key of a label, of a taint and in a Secret just that.
    if (unquoted.size() < rest.size()) return name == "key" ? "" : value_in(value, kWordEnds);
    return value.size() + 1 < unquoted.size() ? value_after_colon(name, value) : "";
  }
  if (name.starts_with('-')) return value_after_flag(name, rest);
  if (name == "Bearer" && rest.starts_with(' ')) return value_in(rest.substr(1), kWordEnds);
  return {};
}

void find_by_name(std::string_view text, Spans& found) {
  for (size_t at = 0; at < text.size();) {
    const std::string_view from = text.substr(at);
    const std::string_view word(from.begin(), std::ranges::find_if_not(from, is_name_letter));
    const bool in_query = at > 0 && (text[at - 1] == '?' || text[at - 1] == '&');
    at += std::max<size_t>(word.size(), 1);
    if (is_vendor_key(word)) found.push_back(without_trailing(word, "."));
    // The name is asked about first, as reading the value of every word would take squared time.
    if (word.empty() || !names_secret(word)) continue;
    const std::string_view value = value_of_name(word, text.substr(at), in_query);
    if (value.empty()) continue;
    if (is_secret(word, value)) found.push_back(value);
    at = value.data() + value.size() - text.data();
  }
}

// The "user:password" of a URL that `rest` is the part of after "://".
std::string_view credentials_in_url(std::string_view rest) {
  rest = before_any(rest.substr(0, rest.find("://")), " \t\r\n\"");
  const std::string_view authority = before_any(rest, "/");
  if (const size_t sign = authority.rfind('@'); sign != rest.npos) {
    return rest.substr(0, is_digest_at(rest, sign) ? 0 : sign);
  }
  // A colon that no port follows: the password has a slash in it, or the text was cut short.
  const size_t colon = authority.find(':');
  if (colon == rest.npos || authority.starts_with('[') ||
      to_number<int>(before_any(authority.substr(colon + 1), ",;)"))) {
    return {};
  }
  const size_t end = std::min(rest.rfind('@'), rest.find("…"));
  return end == rest.npos ? std::string_view{} : rest.substr(0, end);
}

void find_credentials(std::string_view text, Spans& found) {
  for (size_t at = text.find("://"); at != text.npos; at = text.find("://", at + 3)) {
    found.push_back(credentials_in_url(text.substr(at + 3)));
  }
  // A proxy's address may lack the scheme.
  for (size_t at = text.find('@', 1); at != text.npos; at = text.find('@', at + 1)) {
    const size_t start = text.find_last_of(" \t\r\n\"'=,(/@", at - 1) + 1;
    const std::string_view pair = text.substr(start, at - start);
    if (pair.find(':') != pair.npos && !is_digest_at(text, at)) found.push_back(pair);
  }
}

void find_logins(std::string_view text, Spans& found) {
  for (const std::string_view flag : kLoginFlags) {
    for (size_t at = text.find(flag); at != text.npos; at = text.find(flag, at + 1)) {
      if (at > 0 && is_name_letter(text[at - 1])) continue;
      const std::string_view rest = text.substr(at + flag.size());
      std::string_view value = value_after_flag(flag, rest);
      if (rest.starts_with('=')) {
        value = value_in(rest.substr(1), kWordEnds);
      } else if (value.empty() && !flag.starts_with("--")) {
        value = before_any(rest, kWordEnds);  // -ubob:PASSWORD
      }
      if (is_secret(flag, value)) found.push_back(value);
    }
  }
}

void find_private_keys(std::string_view text, Spans& found) {
  constexpr std::string_view kMark = "PRIVATE KEY-----";
  for (size_t at = text.find(kMark); at != text.npos;) {
    const size_t end = text.find("-----END", at += kMark.size());
    found.push_back(text.substr(at, end - at));
    const size_t closing = text.find(kMark, end);
    at = closing == text.npos ? closing : text.find(kMark, closing + 1);
  }
}

}  // namespace

std::vector<std::string_view> find_secrets(std::string_view text) {
  Spans found;
  find_by_name(text, found);
  find_credentials(text, found);
  find_logins(text, found);
  find_private_keys(text, found);
  std::erase(found, std::string_view{});
  return found;
}

bool takes_several_secrets(std::string_view flag) {
  return flag == "--api-key" || flag == "--api_key";
}

bool looks_like_flag(std::string_view word) {
  return word.starts_with("--") || (word.starts_with('-') && word.size() <= 5);
}

}  // namespace relayout
