#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace relayout {

struct HostPort {
  // A name or an address, without brackets. For listening, empty is every address of both families.
  std::string host;
  uint16_t port = 0;

  // "example.com:80", "[::1]:80".
  std::string to_string() const;
  bool operator==(const HostPort&) const = default;
};

// "HOST:PORT", "[IPV6]:PORT" or ":PORT". Throws BadInput.
HostPort parse_host_port(std::string_view text);

// The same, with a `port` for text that has none. Nothing if it is not an address.
std::optional<HostPort> to_host_port(std::string_view text, std::optional<uint16_t> port);

struct Url {
  bool tls = false;
  HostPort address;
  // Whatever follows the port, less a trailing slash or a fragment: "" or "/v1".
  std::string path;
  std::string user;
  std::string password;

  // The value for a Host header, without the scheme's default port.
  std::string authority() const;
  // Without the user and password, so it is safe to show.
  std::string to_string() const;
  bool operator==(const Url&) const = default;
};

// What parse_url() lets through that it would otherwise refuse.
struct UrlLeniency {
  std::string_view default_scheme;
  bool credentials = false;
};

// An http:// or https:// URL. Throws BadInput, whose message leaves out any password.
Url parse_url(std::string_view text, const UrlLeniency& leniency = {});

// Percent-encodes all but letters, digits and "-._~".
std::string url_escape(std::string_view text);

}  // namespace relayout
