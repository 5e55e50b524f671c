// What a request's target means to an engine. Pure.
#pragma once

#include <optional>
#include <string_view>

namespace relayout::gateway {

// The path and query of "/a?b" or "http://host/a?b"; nothing for any other form.
std::optional<std::string_view> origin_form(std::string_view target);

inline std::string_view path_of(std::string_view target) {
  return target.substr(0, target.find_first_of("?#"));
}

// Whether some engine could take the request as one that changes its state or shows its secrets,
// in any spelling. Paths with ".." count too, since servers differ in where those lead.
bool is_administrative(std::string_view method, std::string_view path);

// Whether some engine could take it for /v1/responses, or for a stored response, in any spelling.
enum class ResponsesPath { kNo, kItself, kBelow };
ResponsesPath responses_path(std::string_view path);

// The ID of /v1/responses/ID and what lies below it; otherwise empty.
std::string_view response_id_in(std::string_view path);

}  // namespace relayout::gateway
