#include "gateway/paths.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "http/message.h"

namespace relayout::gateway {
namespace {

// From the routes of SGLang 0.5.23, vLLM 0.33 and llama-server. Matching words, not whole routes,
// also covers the next /update_weights_from_something.
constexpr std::string_view kAdministrativeWords[] = {"cache",
                                                     "weight",
                                                     "profil",
                                                     "lora",
                                                     "memory_occupation",
                                                     "elastic_ep",
                                                     "external_corp",
                                                     "server_info",
                                                     "transfer_engine",
                                                     "expert_distribution"};
constexpr std::string_view kAdministrativeStarts[] = {"abort_request",
                                                      "adapters",
                                                      "close_session",
                                                      "health_generate",
                                                      "open_session",
                                                      "collective_rpc",
                                                      "configure_logging",
                                                      "continue_generation",
                                                      "dumper",
                                                      "fault_tolerance",
                                                      "freeze_gc",
                                                      "kv_event_sources",
                                                      "metrics",
                                                      "pause",
                                                      "pd_role_switch",
                                                      "resume",
                                                      "set_",
                                                      "sleep",
                                                      "slots",
                                                      "slow_down",
                                                      "wake_up"};
// llama-server's, which are harmless to read.
constexpr std::string_view kReadOnlyStarts[] = {"props", "models", "tools"};

constexpr int kMostEncodings = 4;

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    // cpp-httplib, in llama-server, also reads %uXXXX.
    const size_t marker = http::equals_ignoring_case(text.substr(i, 2), "%u") ? 2 : 1;
    const std::string_view digits = text.substr(std::min(i + marker, text.size()), marker * 2);
    unsigned code = 0;
    const bool escaped =
        text[i] == '%' && digits.size() == marker * 2 &&
        std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.end();
    decoded += escaped ? static_cast<char>(code) : text[i];
    if (escaped) i += marker + digits.size() - 1;
  }
  return decoded;
}

bool starts_with_any(std::string_view segment, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return segment.starts_with(start); });
}

bool names_administration(std::string_view segment) {
  return starts_with_any(segment, kAdministrativeStarts) ||
         std::ranges::any_of(kAdministrativeWords,
                             [&](auto word) { return segment.find(word) != segment.npos; });
}

// As the most lenient server would read them. Nothing if that cannot be told.
std::optional<std::vector<std::string>> segments_of(std::string_view path) {
  std::string plain(path);
  for (int i = 0; i < kMostEncodings; ++i) plain = percent_decode(plain);
  if (plain != percent_decode(plain)) return std::nullopt;
  plain = to_lower(plain);
  std::ranges::replace(plain, '\\', '/');

  std::vector<std::string> segments;
  for (std::string_view segment : split(plain, '/')) {
    segment = trim(segment.substr(0, segment.find(';')));
    if (segment == "..") return std::nullopt;
    if (!segment.empty() && segment != ".") segments.emplace_back(segment);
  }
  return segments;
}

bool is_usual(std::string_view path) {
  return path == "/v1/chat/completions" || path == "/v1/completions";
}

// vLLM's, which is no response's id.
constexpr std::string_view kRenderRoute = "/v1/responses/render";

}  // namespace

std::optional<std::string_view> origin_form(std::string_view target) {
  if (target.starts_with('/')) return target;
  constexpr std::string_view kScheme = "http://";
  if (!http::equals_ignoring_case(target.substr(0, kScheme.size()), kScheme)) return std::nullopt;
  const size_t path = target.find_first_of("/?#", kScheme.size());
  return path == target.npos || target[path] != '/' ? "/" : target.substr(path);
}

bool is_administrative(std::string_view method, std::string_view path) {
  if (is_usual(path)) return false;
  const auto found = segments_of(path);
  if (!found) return true;
  const std::vector<std::string>& segments = *found;
  const bool reads = method == "GET" || method == "HEAD" || method == "OPTIONS";
  if (!reads && !segments.empty() && starts_with_any(segments[0], kReadOnlyStarts)) return true;
  // What follows these is a name, which may be anything.
  const bool names_follow = segments.size() > 2 && segments[0] == "v1" &&
                            (segments[1] == "models" || segments[1] == "responses");
  return !names_follow && std::ranges::any_of(segments, names_administration);
}

ResponsesPath responses_path(std::string_view path) {
  if (is_usual(path)) return ResponsesPath::kNo;
  const auto segments = segments_of(path).value_or(std::vector<std::string>());
  if (segments.size() < 2 || segments[0] != "v1" || segments[1] != "responses") {
    return ResponsesPath::kNo;
  }
  return segments.size() == 2 || path == kRenderRoute ? ResponsesPath::kItself
                                                      : ResponsesPath::kBelow;
}

std::string_view response_id_in(std::string_view path) {
  constexpr std::string_view kResponses = "/v1/responses/";
  if (!path.starts_with(kResponses) || path == kRenderRoute) return {};
  path.remove_prefix(kResponses.size());
  return path.substr(0, path.find('/'));
}

}  // namespace relayout::gateway
