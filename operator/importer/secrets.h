// The keys and tokens in an engine's commands, so that a manifest does not keep a copy of one.
#pragma once

#include <string_view>

#include "base/redact.h"
#include "engines/reader.h"
#include "importer/pasted_command.h"

namespace relayout::importer {

bool is_hub_token_variable(std::string_view name);

// Adds the values that the text gives. `in` has read `pasted`, and has lost nothing yet.
void collect_secrets(const PastedCommand& pasted, const engines::Reader& in, Secrets& secrets);

// Whether any text in `value` is one of them, or has one in it.
bool holds_secret(const Json& value, const Secrets& secrets);

}  // namespace relayout::importer
