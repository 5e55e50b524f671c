#include "base/url.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace relayout {
namespace {

constexpr UrlLeniency kAnything{.default_scheme = "https", .credentials = true};

TEST(Url, IsTakenApartAndPutTogether) {
  EXPECT_EQ(parse_url("HTTP://host/"), (Url{false, {"host", 80}, ""}));
  EXPECT_EQ(parse_url("https://[::1]:8443/v1/#top"), (Url{true, {"::1", 8443}, "/v1"}));
  EXPECT_EQ(parse_url("https://[::1]:8443/v1").to_string(), "https://[::1]:8443/v1");
  for (const char* host : {"10.0.0.1", "10.0.0.1.example.com", "10.0.0.1a", "my_host", "1st"}) {
    EXPECT_EQ(parse_url(fmt::format("http://{}:81", host)).address, (HostPort{host, 81}));
  }
  EXPECT_EQ(parse_url("https://host:443").authority(), "host");
  for (const char* bad : {"", "host:80", "ftp://host", "http://", "http://host:", "http://host:0",
                          "http://host:65536", "http://::1", "http://[::1", "http://me:pw@host",
                          "http://host/a b", "http://[]:80"}) {
    EXPECT_THROW(parse_url(bad), BadInput) << bad;
  }
}

TEST(HostPort, NeedsAPort) {
  EXPECT_EQ(parse_host_port(":8000"), (HostPort{"", 8000}));
  EXPECT_EQ(parse_host_port("[::]:0"), (HostPort{"::", 0}));
  for (const char* bad : {"", "8000", "host", "host:-1", "::1:80", "[::1]80", "host:80x"}) {
    EXPECT_THROW(parse_host_port(bad), BadInput) << bad;
  }
}

TEST(Url, MayHaveCredentialsOrNoSchemeWhereTheCallerAllows) {
  const Url url = parse_url("HTTPS://me:p%40ss%4@[FD00::1]:6443/prefix?a=b://c/", kAnything);
  EXPECT_EQ(url, (Url{true, {"fd00::1", 6443}, "/prefix?a=b://c/", "me", "p@ss%4"}));
  EXPECT_EQ(url.to_string(), "https://[fd00::1]:6443/prefix?a=b://c/");
  EXPECT_EQ(parse_url("host?a", kAnything), (Url{true, {"host", 443}, "/?a"}));
  EXPECT_EQ(parse_url("me:1.2.3.4@host", kAnything).password, "1.2.3.4");
  EXPECT_EQ(parse_url("host//a/", kAnything).path, "//a");
  EXPECT_EQ(parse_url("me:^|{ü}[%@host", kAnything).password, "^|{ü}[%");
  EXPECT_EQ(parse_url("host/a|b%20c", kAnything).path, "/a%7Cb%20c");
  EXPECT_EQ(parse_url("me:p@ss@host", kAnything).password, "p@ss");
  EXPECT_THROW(parse_url("http://host/a\r\nb", kAnything), BadInput);
}

TEST(Url, AnErrorNeverShowsThePassword) {
  for (const char* bad : {"http://me:secret@host:99999", "http://me:secret/x@host:99999"}) {
    EXPECT_THAT(
        [&] { parse_url(bad, kAnything); },
        testing::ThrowsMessage<BadInput>(testing::StartsWith("\"http://host:99999\" is not")));
  }
}

TEST(Url, EscapesAllButTheUnreservedCharacters) {
  EXPECT_EQ(url_escape("aZ9-._~ /+é"), "aZ9-._~%20%2F%2B%C3%A9");
}

}  // namespace
}  // namespace relayout
