#include "kube/config.h"

#include <gmock/gmock.h>

#include "http/proxy.h"
#include "kube/credentials.h"
#include "tests/kube/fakes.h"

namespace relayout::kube {
namespace {

std::string kubeconfig_with(std::string_view user,
                            std::string_view server = "https://127.0.0.1:1") {
  return fmt::format(R"(
current-context: main
contexts: [{{name: main, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "{}"}}}}]
users: [{{name: u, user: {}}}]
)",
                     server, user);
}

TEST(Kubeconfig, TheFirstFileWinsAnEntryWholeAndPathsStartAtItsFile) {
  const ScratchFolder folder;
  folder.write("b/ca.pem", "-----BEGIN B");
  const auto first = folder.write("a/config", R"(
contexts: [{name: main, context: {cluster: c, user: u, namespace: prod}}]
users: [{name: u, user: {tokenFile: token}}]
)");
  const auto second = folder.write("b/config", R"(
current-context: main
contexts: [{name: main, context: {cluster: other}}, {name: spare, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: "https://[::1]:6443", certificate-authority: ca.pem}}]
users: [{name: u, user: {token: loser}}]
)");
  const auto empty = folder.write("empty", "");
  const Config config = load_kubeconfig({empty, first, second});
  EXPECT_EQ(config.server, "https://[::1]:6443");
  EXPECT_EQ(config.namespace_name, "prod");
  EXPECT_EQ(config.ca_pem, "-----BEGIN B");
  EXPECT_EQ(config.token, "");
  EXPECT_EQ(config.token_file, folder.path() / "a/token");
  EXPECT_EQ(load_kubeconfig({first, second}, "spare").namespace_name, "default");
  EXPECT_EQ(thrown_by([&] { load_kubeconfig({first, second}, "spaer"); }),
            "the kubeconfig has no context \"spaer\"; did you mean \"spare\"?");
}

TEST(Kubeconfig, RefusesWhatItCannotHonour) {
  const ScratchFolder folder;
  const std::pair<std::string, std::string> cases[] = {
      {kubeconfig_with("{token: t, as: admin}"), "user \"u\": as is not supported"},
      {kubeconfig_with("{auth-provider: {name: oidc}}"), "auth-provider is not supported"},
      {kubeconfig_with("{client-certificate: nowhere}"), "user \"u\": client-certificate: "},
      {kubeconfig_with("{client-key-data: aGk=}"), "client-key: it is not in PEM form"},
      {kubeconfig_with("{exec: {args: [a]}}"), "exec needs a command"},
      {kubeconfig_with("{}", "ftp://host"), "is not a URL"},
      {kubeconfig_with("{}", ""), "cluster \"c\" has no server"},
      {"- a list", "is not a kubeconfig"},
      {"kind: Config", "no current-context"}};
  for (const auto& example : cases) {
    EXPECT_THAT(thrown_by([&] { load_kubeconfig({folder.write("config", example.first)}); }),
                testing::HasSubstr(example.second));
  }
}

TEST(Kubeconfig, SendsNoCredentialsWithoutTls) {
  const ScratchFolder folder;
  EXPECT_EQ(
      load_kubeconfig({folder.write("config", kubeconfig_with("{token: t}", "http://127.0.0.1:1"))})
          .token,
      "");
}

TEST(InCluster, BracketsAnIpv6Host) {
  const ScratchFolder folder;
  folder.write("token", "t");
  folder.write("ca.crt", "ca");
  folder.write("namespace", "system\n");
  setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
  setenv("KUBERNETES_SERVICE_PORT", "443", 1);
  const Config config = in_cluster_config(folder.path()).value();
  unsetenv("KUBERNETES_SERVICE_HOST");
  EXPECT_EQ(config.server, "https://[::1]:443");
  EXPECT_EQ(config.namespace_name, "system");
  EXPECT_FALSE(in_cluster_config(folder.path()));
}

TEST(Credentials, ATokenFileIsRereadEachMinuteAndOutlivesAFailedRead) {
  const ScratchFolder folder;
  CredentialSource source({.token_file = folder.write("token", "one")});
  const auto token_at = [&](int second) {
    return source.current(Time{std::chrono::seconds(second)}).token;
  };
  EXPECT_EQ(token_at(0), "one");
  folder.write("token", "two\n");
  EXPECT_EQ(token_at(59), "one");
  EXPECT_EQ(token_at(60), "two");
  std::filesystem::remove(folder.path() / "token");
  EXPECT_EQ(token_at(120), "two");
}

TEST(Credentials, APluginRunsAgainOnlyOnExpiryOrRejection) {
  const ScratchFolder folder;
  folder.write("login", R"sh(#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >>"$0.log"
echo '{"apiVersion": "v1", "status": {"expirationTimestamp": "2030-01-01T00:00:00Z",'
echo "\"token\": \"$1-$WHO-$(wc -l <"$0.log")\"}}"
)sh");
  const std::string user =
      "{exec: {apiVersion: v1, command: ./login, args: [7], interactiveMode: Never,"
      " env: [{name: WHO, value: me}], provideClusterInfo: true}}";
  CredentialSource source(load_kubeconfig({folder.write("config", kubeconfig_with(user))}));
  const Credentials first = source.current({});
  EXPECT_EQ(first.token, "7-me-1");
  EXPECT_EQ(source.current({}).token, "7-me-1");
  source.reject(first);
  EXPECT_EQ(source.current({}).token, "7-me-2");
  source.reject(first);
  EXPECT_EQ(source.current({}).token, "7-me-2");
  EXPECT_EQ(source.current(parse_time("2030-01-01T00:00:00Z")).token, "7-me-3");
  Json info;
  std::ifstream(folder.path() / "login.log") >> info;
  EXPECT_EQ(dig_string(info, {"spec", "cluster", "server"}), "https://127.0.0.1:1");
}

TEST(Credentials, AFailingPluginIsNamedAndItsOutputIsNot) {
  const auto failure = [](const std::string& command, const std::string& script) {
    const ExecPlugin plugin{"v1", command, {"-c", script}, {}, "install it", "Never"};
    return thrown_by([&] { CredentialSource({.exec = plugin}).current({}); });
  };
  EXPECT_EQ(failure("sh", "exit 3"), "the credential plugin sh failed with status 3");
  EXPECT_EQ(failure("sh", "echo secret"),
            "the credential plugin sh did not print an ExecCredential of v1");
  EXPECT_THAT(failure("sh", R"(echo '{"apiVersion": "v1"}')"),
              testing::HasSubstr("neither a token"));
  EXPECT_THAT(failure("relayout-absent-plugin", ""), testing::EndsWith("\ninstall it"));
}

TEST(Proxy, NoProxyFollowsGosRules) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"https://api.example", "", false},
      {"https://127.0.0.5", "", true},
      {"https://api.example", "*", true},
      {"https://api.example", "other, EXAMPLE", true},
      {"https://example", ".example", false},
      {"https://api.example", "*.example", true},
      {"https://badexample", "example", false},
      {"https://api.example:6443", "api.example:443", false},
      {"https://192.0.2.130", "192.0.2.128/25", true},
      {"https://192.0.2.127", "192.0.2.128/25", false},
      {"https://[2001:db8::1]", "2001:db8::/32", true},
      {"https://[2001:db8::1]", "0.0.0.0/0", false},
      {"https://[2001:db8::1]", "2001:db8:0::1", true}};
  for (const auto& [url, rules, direct] : cases) {
    EXPECT_EQ(http::bypasses_proxy(parse_url(url).address, rules), direct)
        << url << " under " << rules;
  }
}

}  // namespace
}  // namespace relayout::kube
