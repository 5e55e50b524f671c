#include "http/fetch.h"

#include "base/encoding.h"
#include "base/error.h"

namespace relayout::http {

Response fetch(const FetchRequest& request) {
  const Url url = parse_url(request.url, {.default_scheme = "http", .credentials = true});
  Request message{request.method, url.path.empty() ? "/" : url.path, request.headers, request.body};
  if (!message.body.empty() && message.header("Content-Type").empty()) {
    message.headers.push_back({"Content-Type", "application/json"});
  }
  if (!url.user.empty() && message.header("Authorization").empty()) {
    message.headers.push_back(
        {"Authorization", "Basic " + base64_encode(url.user + ":" + url.password)});
  }
  std::string body;
  const auto collect = [&](const Response&, std::string_view data) {
    append_within(body, data, request.max_bytes);
    return true;
  };
  const std::string shown = url.to_string().substr(0, url.to_string().find('?'));
  try {
    Response response =
        BlockingConnection({.url = url})
            .perform(
                {.message = std::move(message), .timeout = request.timeout, .on_data = collect});
    response.body = std::move(body);
    return response;
  } catch (const NoListener& error) {
    throw NoListener("{}: {}", shown, error.what());
  } catch (const Error& error) {
    throw Error("{}: {}", shown, error.what());
  }
}

}  // namespace relayout::http
