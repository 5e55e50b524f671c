// Tells the name of a secret (HF_TOKEN, --admin-api-key, clientSecret) from that of a setting
// (--max-total-tokens, --tokenizer, --ssl-key-file).
#pragma once

#include <string_view>

namespace relayout {

// Their value may be "user:password".
inline constexpr std::string_view kLoginFlags[] = {"-u", "-U", "--user", "--proxy-user"};

bool names_secret(std::string_view name);

// Whether `value` must be hidden under this name of a variable, flag, header or member. One that
// cannot be a secret, such as "true" or "$(OTHER)", need not.
bool is_secret(std::string_view name, std::string_view value);

}  // namespace relayout
