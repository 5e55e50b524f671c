#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace relayout::http {

struct Header {
  std::string name;
  std::string value;
};
using Headers = std::vector<Header>;

bool equals_ignoring_case(std::string_view a, std::string_view b);

// The first value under that name, in any case; empty if there is none.
std::string_view find_header(const auto& headers, std::string_view name) {
  for (const auto& header : headers) {
    if (equals_ignoring_case(header.name, name)) return header.value;
  }
  return {};
}

struct Request {
  std::string method = "GET";
  std::string target = "/";  // the path and the query
  Headers headers;
  std::string body;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  std::string_view header(std::string_view name) const { return find_header(headers, name); }
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;

  std::string_view header(std::string_view name) const { return find_header(headers, name); }
};

Response text_response(int status, std::string body);
Response json_response(int status, std::string body);

// OpenAI's error object: {"error": {"message", "type", "param", "code"}}.
std::string error_body(int status, std::string_view code, std::string_view message);
Response error_response(int status, std::string_view code, std::string_view message);

// The status line and the headers, without the blank line that ends them.
std::string format_head(int status, const Headers& headers);

}  // namespace relayout::http
