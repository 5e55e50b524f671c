#include "kube/fetch.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace relayout::kube {

FetchResponse fetch(const FetchRequest& request) {
  const Url url = parse_url(request.url, {.default_scheme = "http", .credentials = true});
  std::string body;
  HttpExchange exchange{.method = request.method,
                        .target = url.path.empty() ? "/" : url.path,
                        .headers = request.headers,
                        .body = request.body,
                        .timeout = request.timeout,
                        .on_data = [&](const HttpHead&, std::string_view data) {
                          if (body.size() + data.size() > request.max_bytes) {
                            throw Error("the reply is over {} bytes", request.max_bytes);
                          }
                          body += data;
                          return true;
                        }};
  const auto add_unless_given = [&](const std::string& name, const std::string& value) {
    const auto same = [&](const auto& header) { return to_lower(header.first) == to_lower(name); };
    if (std::ranges::none_of(request.headers, same)) exchange.headers[name] = value;
  };
  if (!request.body.empty()) add_unless_given("Content-Type", "application/json");
  if (!url.user.empty()) {
    add_unless_given("Authorization", "Basic " + base64_encode(url.user + ":" + url.password));
  }
  const std::string shown = url.to_string().substr(0, url.to_string().find('?'));
  try {
    HttpHead head = HttpConnection({.url = url}).perform(exchange);
    return {head.status, std::move(head.headers), std::move(body)};
  } catch (const NoListener& error) {
    throw NoListener("{}: {}", shown, error.what());
  } catch (const Error& error) {
    throw Error("{}: {}", shown, error.what());
  }
}

}  // namespace relayout::kube
