#include "gateway/heads.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "gateway/engine_ranks.h"
#include "protocol/gateway_names.h"

namespace relayout::gateway {
namespace {

using http::equals_ignoring_case;

constexpr size_t kLongestRequestId = 128;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [name](std::string_view other) {
    return name.size() == other.size() && equals_ignoring_case(name, other);
  });
}

void append_field(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append(http::kLineEnd);
}

// What Connection headers name. The length is never dropped: the next hop could not do without.
std::vector<std::string_view> connection_options(const http::Head& head) {
  std::vector<std::string_view> options;
  for (const auto& [name, value] : head.fields) {
    if (!is_one_of(name, {"Connection"}) || is_one_of(value, {"keep-alive", "close"})) continue;
    for (const std::string_view option : split(value, ',')) {
      if (!is_one_of(trim(option), {"Content-Length"})) options.push_back(trim(option));
    }
  }
  return options;
}

void append_end_to_end_fields(std::string& out, const http::Head& head,
                              std::initializer_list<std::string_view> replaced) {
  const auto options = connection_options(head);
  for (const http::Field& field : head.fields) {
    const bool hop_by_hop =
        is_one_of(field.name,
                  {"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
                   "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"}) ||
        std::ranges::any_of(options, [&](auto option) { return is_one_of(field.name, {option}); });
    if (!hop_by_hop && !is_one_of(field.name, replaced)) append_field(out, field.name, field.value);
  }
}

// An engine redirects "/v1/models/" to the Host that it was sent, which leads past the gateway.
std::string_view location_for_client(std::string_view location, std::string_view worker_authority) {
  const std::string origin = "http://" + std::string(worker_authority);
  if (!location.starts_with(origin + "/")) return location;
  const std::string_view path = location.substr(origin.size());
  return path.starts_with("//") ? location : path;  // that would name another host
}

}  // namespace

std::string_view offered_request_id(const http::Head& request) {
  const std::string_view id = request.find(kRequestIdHeader);
  const bool printable = std::ranges::all_of(id, [](char c) { return c > ' ' && c <= '~'; });
  return printable && id.size() <= kLongestRequestId ? id : std::string_view();
}

std::string forwarded_head(const http::Head& request, std::string_view target,
                           std::string_view request_id) {
  std::string out;
  out.reserve(512);
  out.append(request.method).append(" ").append(target).append(" HTTP/1.1\r\n");
  append_end_to_end_fields(out, request,
                           {"Host", "Content-Length", "Expect", protocol::kBenchKeyHeader,
                            protocol::kRetriesHeader, kRequestIdHeader, kEngineRankHeader});
  append_field(out, kRequestIdHeader, request_id);
  return out;
}

std::string authorization_in(const std::string& forwarded) {
  const std::string text = forwarded + std::string(http::kLineEnd);
  http::Head head;
  return http::parse_request_head(text, head) ? std::string(head.find("Authorization")) : "";
}

bool is_event_stream(const http::Head& response) {
  constexpr std::string_view kType = "text/event-stream";
  return equals_ignoring_case(response.find("Content-Type").substr(0, kType.size()), kType);
}

void append_relayed_head(std::string& out, const http::Head& response, const Delivery& delivery) {
  out.append("HTTP/1.1 ").append(std::to_string(response.status)).append(" ");
  out.append(response.reason).append(http::kLineEnd);
  append_end_to_end_fields(out, response,
                           {protocol::kWorkerHeader, protocol::kRankHeader, kRequestIdHeader,
                            "Location", "X-Accel-Buffering"});
  if (const auto location = response.find("Location"); !location.empty()) {
    append_field(out, "Location", location_for_client(location, delivery.worker_authority));
  }
  append_field(out, protocol::kWorkerHeader, delivery.worker);
  if (delivery.rank) append_field(out, protocol::kRankHeader, std::to_string(*delivery.rank));
  append_field(out, kRequestIdHeader, delivery.request_id);
  if (is_event_stream(response)) append_field(out, "X-Accel-Buffering", "no");
  if (delivery.chunked) append_field(out, "Transfer-Encoding", "chunked");
  if (!delivery.keep_alive) append_field(out, "Connection", "close");
  out.append(http::kLineEnd);
}

}  // namespace relayout::gateway
