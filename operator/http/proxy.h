// Which proxy, if any, the environment names for an API server.
#pragma once

#include <string>
#include <string_view>

#include "base/url.h"

namespace relayout::http {

// HTTPS_PROXY or HTTP_PROXY, in either case of letters; empty where NO_PROXY exempts the server.
std::string proxy_from_environment(const Url& server);

// Whether `address` is reached directly under this NO_PROXY value: a comma-separated list of "*",
// domains, addresses and CIDR ranges, with optional ports. Loopback always is.
bool bypasses_proxy(const HostPort& address, std::string_view no_proxy);

}  // namespace relayout::http
