// Hides secrets in whatever relayout shows or stores. It knows one by its name (HF_TOKEN=…), by its
// form (a URL's password, a vendor's prefix), or from having found it so elsewhere. Redacting twice
// changes nothing.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace relayout {

inline constexpr std::string_view kRedacted = "[redacted]";

using Secrets = std::set<std::string>;

// The values that redact_json() would hide. An engine may quote one without its name.
Secrets secrets_of(const Json& document);

// Of prose, a log or a shell command.
std::string redact(std::string_view text, const Secrets& known = {});

// Of a command line, where a flag and its value may be two words.
std::vector<std::string> redact_words(const std::vector<std::string>& words);

// Of a document, with its `env` lists and command lines. `name` is what it is the value of.
Json redact_json(Json document, std::string_view name = "", const Secrets& known = {});

}  // namespace relayout
