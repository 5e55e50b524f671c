#include "http/message.h"

#include <algorithm>
#include <boost/beast/http/status.hpp>

#include "base/json.h"

namespace relayout::http {

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

Response text_response(int status, std::string body) {
  return {status, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, std::move(body)};
}

Response json_response(int status, std::string body) {
  return {status, {{"Content-Type", "application/json"}}, std::move(body)};
}

std::string error_body(int status, std::string_view code, std::string_view message) {
  const Json error = {{"message", message},
                      {"type", status < 500 ? "invalid_request_error" : "server_error"},
                      {"param", nullptr},
                      {"code", code}};
  return dump({{"error", error}});
}

Response error_response(int status, std::string_view code, std::string_view message) {
  return json_response(status, error_body(status, code, message));
}

std::string format_head(int status, const Headers& headers) {
  namespace beast = boost::beast::http;
  const std::string_view reason = beast::obsolete_reason(beast::int_to_status(status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", status, reason);
  for (const auto& [name, value] : headers) head.append(name + ": ").append(value).append("\r\n");
  return head;
}

}  // namespace relayout::http
