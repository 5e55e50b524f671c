#include "base/url.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace relayout {
namespace {

std::optional<HostPort> split_authority(std::string_view text, std::optional<uint16_t> port) {
  std::string_view host = text.substr(0, text.find(':'));
  if (text.starts_with('[')) {
    const size_t end = text.find(']');
    if (end == std::string_view::npos || end == 1) return std::nullopt;
    host = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
  } else {
    text.remove_prefix(host.size());
  }
  if (host.find_first_of(" /@[]") != std::string_view::npos) return std::nullopt;
  if (!text.empty())
    port = text.front() == ':' ? to_number<uint16_t>(text.substr(1)) : std::nullopt;
  if (!port) return std::nullopt;
  return HostPort{to_lower(host), *port};
}

std::string bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

uint16_t default_port(bool tls) { return tls ? 443 : 80; }

std::string url_unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool has_room = text.starts_with('%') && text.size() >= 3;
    const auto byte = has_room ? to_number<uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 3 : 1);
  }
  return plain;
}

// Removes `text`'s scheme, and returns it; empty if it has none.
std::string take_scheme(std::string_view& text) {
  const size_t end = text.find("://");
  if (end >= text.find_first_of("/?#")) return {};
  std::string scheme = to_lower(text.substr(0, end));
  text.remove_prefix(end + 3);
  return scheme;
}

// Moves "USER:PASSWORD@" from the start of `text` into `url`. False if there is none.
bool take_credentials(std::string_view& text, Url& url) {
  const size_t at = text.substr(0, text.find_first_of("/?#")).rfind('@');
  if (at == std::string_view::npos) return false;
  const size_t colon = std::min(text.find(':'), at);
  url.user = url_unescape(text.substr(0, colon));
  if (colon < at) url.password = url_unescape(text.substr(colon + 1, at - colon - 1));
  text.remove_prefix(at + 1);
  return true;
}

std::string tidy_path(std::string_view path) {
  path = path.substr(0, path.find('#'));
  if (path.starts_with('?')) return "/" + std::string(path);
  if (path.find('?') != std::string_view::npos) return std::string(path);
  return std::string(path.substr(0, path.find_last_not_of('/') + 1));
}

}  // namespace

std::string HostPort::to_string() const { return fmt::format("{}:{}", bracketed(host), port); }

HostPort parse_host_port(std::string_view text) {
  if (auto address = split_authority(text, std::nullopt)) return *address;
  throw BadInput("\"{}\" is not an address; write HOST:PORT, [IPV6]:PORT or :PORT", text);
}

std::string Url::authority() const {
  return address.port == default_port(tls) ? bracketed(address.host) : address.to_string();
}

std::string Url::to_string() const { return (tls ? "https://" : "http://") + authority() + path; }

Url parse_url(std::string_view text, const UrlLeniency& leniency) {
  Url url;
  const std::string written_scheme = take_scheme(text);
  if (take_credentials(text, url) && !leniency.credentials) {
    throw BadInput("a URL with a user name or password is not supported; leave them out");
  }
  const auto not_a_url = [&](std::string_view way_out) {
    // A password with an unescaped slash in it has been taken for a host and a path.
    const std::string_view harmless = text.substr(text.rfind('@') + 1);
    return BadInput("\"{}{}{}\" is not a URL; {}", written_scheme,
                    written_scheme.empty() ? "" : "://", harmless, way_out);
  };
  const std::string_view scheme = written_scheme.empty() ? leniency.default_scheme : written_scheme;
  if (scheme != "http" && scheme != "https") throw not_a_url("start it with http:// or https://");
  // The path goes into a request line as it is.
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte <= ' '; })) {
    throw not_a_url("it holds a space or a control character; write a space as %20");
  }
  url.tls = scheme == "https";
  const std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  const std::optional<HostPort> address = split_authority(authority, default_port(url.tls));
  if (!address || address->host.empty() || address->port == 0) {
    throw not_a_url("write it like http://HOST:PORT");
  }
  url.address = *address;
  url.path = tidy_path(text.substr(authority.size()));
  return url;
}

std::string url_escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").find(letter) != std::string::npos) {
      escaped += letter;
    } else {
      escaped += fmt::format("%{:02X}", byte);
    }
  }
  return escaped;
}

}  // namespace relayout
