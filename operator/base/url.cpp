#include "base/url.h"

#include <algorithm>
#include <boost/url.hpp>

#include "base/error.h"
#include "base/text.h"

namespace relayout {
namespace {

namespace urls = boost::urls;

std::string bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

std::string escape_for_parser(std::string_view text) {
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_escape =
        text[at] == '%' && at + 3 <= text.size() && urls::make_pct_string_view(text.substr(at, 3));
    escaped += is_escape ? "%" : urls::encode(text.substr(at, 1), urls::pchars + "/?#");
  }
  return escaped;
}

uint16_t default_port(bool tls) { return tls ? 443 : 80; }

}  // namespace

std::string HostPort::to_string() const { return fmt::format("{}:{}", bracketed(host), port); }

// Not by Boost.URL, which in 1.81 reads the name 10.0.0.1.example.com as the address 10.0.0.1.
std::optional<HostPort> to_host_port(std::string_view text, std::optional<uint16_t> port) {
  const bool has_brackets = text.starts_with('[');
  std::string_view host = text.substr(0, has_brackets ? text.find(']') + 1 : text.find(':'));
  text.remove_prefix(host.size());
  if (host.size() > 2 && has_brackets) host = host.substr(1, host.size() - 2);
  if (!text.empty()) port = text[0] == ':' ? to_number<uint16_t>(text.substr(1)) : std::nullopt;
  if (!port || host.find_first_of(" /@[]") != std::string_view::npos) return std::nullopt;
  return HostPort{to_lower(host), *port};
}

HostPort parse_host_port(std::string_view text) {
  if (auto address = to_host_port(text, std::nullopt)) return *address;
  throw BadInput("\"{}\" is not an address; write HOST:PORT, [IPV6]:PORT or :PORT", text);
}

std::string Url::authority() const {
  return address.port == default_port(tls) ? bracketed(address.host) : address.to_string();
}

std::string Url::to_string() const { return (tls ? "https://" : "http://") + authority() + path; }

Url parse_url(std::string_view text, const UrlLeniency& leniency) {
  const size_t scheme_end = text.find("://");
  const bool has_scheme = scheme_end < text.find_first_of("/?#");
  const std::string_view start = text.substr(0, has_scheme ? scheme_end + 3 : 0);
  const std::string_view rest = text.substr(start.size());
  const auto not_a_url = [&](std::string_view way_out) {
    return BadInput("\"{}{}\" is not a URL; {}", to_lower(start), rest.substr(rest.rfind('@') + 1),
                    way_out);
  };
  const std::string scheme =
      to_lower(has_scheme ? text.substr(0, scheme_end) : leniency.default_scheme);
  if (scheme != "http" && scheme != "https") throw not_a_url("start it with http:// or https://");
  if (std::ranges::any_of(rest, [](unsigned char byte) { return byte <= ' '; })) {
    throw not_a_url("it holds a space or a control character; write a space as %20");
  }
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  const size_t host_start = authority.rfind('@') + 1;
  // As in kubectl, a password or a path may hold any character unescaped, even "@".
  std::string login = escape_for_parser(authority.substr(0, host_start));
  while (login.find('@') != login.rfind('@')) login.replace(login.find('@'), 1, "%40");
  const std::string without_host = "//" + login + escape_for_parser(rest.substr(authority.size()));
  const auto parts = urls::parse_relative_ref(without_host);
  if (!parts) throw not_a_url("write each special character in its password or path as %XX");
  if (parts->has_userinfo() && !leniency.credentials) {
    throw BadInput("a URL with a user name or password is not supported; leave them out");
  }
  const bool tls = scheme == "https";
  const auto address = to_host_port(authority.substr(host_start), default_port(tls));
  if (!address || address->host.empty() || address->port == 0) {
    throw not_a_url("write it like http://HOST:PORT");
  }
  std::string path(parts->encoded_target());
  if (path.starts_with('?')) path.insert(0, "/");
  if (!parts->has_query()) path.erase(path.find_last_not_of('/') + 1);
  return {tls, *address, path, parts->user(), parts->password()};
}

std::string url_escape(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

}  // namespace relayout
