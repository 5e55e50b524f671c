// What would import as something that it is not. Each refusal is a BadInput that names the cause.
#pragma once

#include <string_view>

#include "base/error.h"
#include "engines/reader.h"
#include "importer/pasted_command.h"

namespace relayout::importer {

// An unknown word after a flag's first value may be more flags, which must not be dropped with it.
void refuse_hidden_flags(const PastedCommand& pasted, const engines::Reader& in);

// `in` still has every flag that the manifest would depend on.
void refuse_what_is_unsure(const PastedCommand& pasted, const engines::Reader& in);

// `env` is as in engine.env.
void refuse_model(std::string_view model, const Json& env);

BadInput set_under_a_condition(std::string_view variable);

}  // namespace relayout::importer
