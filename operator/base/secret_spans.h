// Where the secrets in a text are. base/redact.h is what the rest of the program uses.
#pragma once

#include <string_view>
#include <vector>

namespace relayout {

// Views into `text`, which may overlap.
std::vector<std::string_view> find_secrets(std::string_view text);

// Whether every word up to the next flag is this flag's value.
bool takes_several_secrets(std::string_view flag);

// Whether this word after a flag is the next flag, and not a value that begins with a dash.
bool looks_like_flag(std::string_view word);

}  // namespace relayout
