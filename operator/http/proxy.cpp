#include "http/proxy.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/environment.h"
#include "base/text.h"

namespace relayout::http {
namespace {

// As a string of ones and zeros, 32 or 128 long; empty for a name.
std::string address_bits(std::string_view host) {
  const bool is_v6 = host.find(':') != std::string_view::npos;
  std::array<unsigned char, 16> bytes{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(host).c_str(), bytes.data()) != 1)
    return {};
  std::string bits;
  for (size_t i = 0; i < (is_v6 ? 16 : 4); ++i) bits += fmt::format("{:08b}", bytes.at(i));
  return bits;
}

bool matches_rule(const HostPort& address, std::string_view rule) {
  const std::string bits = address_bits(address.host);
  if (const size_t slash = rule.find('/'); slash != std::string_view::npos) {
    const std::string range = address_bits(rule.substr(0, slash));
    const auto length = to_number<uint16_t>(rule.substr(slash + 1));
    return length && !bits.empty() && range.size() == bits.size() &&
           bits.starts_with(range.substr(0, *length));
  }
  // What is neither HOST nor HOST:PORT may be a bare IPv6 address.
  const HostPort named =
      to_host_port(rule, address.port).value_or(HostPort{std::string(rule), address.port});
  std::string_view host = named.host;
  if (host.empty() || named.port != address.port) return false;
  if (host == "*") return true;
  if (!bits.empty()) return bits == address_bits(host);
  if (host.starts_with("*.")) host.remove_prefix(1);
  if (host.starts_with('.')) return address.host.ends_with(host);
  return address.host == host || address.host.ends_with("." + std::string(host));
}

}  // namespace

std::string proxy_from_environment(const Url& server) {
  const auto either_case = [](const char* name) {
    const std::string value = environment(name);
    return value.empty() ? environment(to_lower(name).c_str()) : value;
  };
  if (bypasses_proxy(server.address, either_case("NO_PROXY"))) return {};
  return either_case(server.tls ? "HTTPS_PROXY" : "HTTP_PROXY");
}

bool bypasses_proxy(const HostPort& address, std::string_view no_proxy) {
  const std::string rules = "localhost,127.0.0.0/8,::1," + to_lower(no_proxy);
  return std::ranges::any_of(
      split(rules, ','), [&](std::string_view rule) { return matches_rule(address, trim(rule)); });
}

}  // namespace relayout::http
