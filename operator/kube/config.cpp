#include "kube/config.h"

#include "base/encoding.h"
#include "base/environment.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/yaml.h"
#include "http/proxy.h"

namespace relayout::kube {
namespace {

// A cluster, user or context.
struct KubeconfigEntry {
  Json fields;
  std::filesystem::path file;
  std::string title;

  std::string text(std::string_view key) const { return dig_string(fields, {key}); }

  std::filesystem::path path(std::string_view key) const {
    return text(key).empty() ? "" : file.parent_path() / text(key);
  }

  // From KEY-data, or else the file that KEY names.
  std::string pem(const std::string& key) const {
    try {
      const std::string data = text(key + "-data");
      if (data.empty() && text(key).empty()) return {};
      std::string pem = data.empty() ? read_file(path(key)) : base64_decode(data);
      if (pem.find("-----BEGIN ") == std::string::npos) throw BadInput("it is not in PEM form");
      return pem;
    } catch (const BadInput& error) {
      throw BadInput("{}: {}: {}", title, key, error.what());
    }
  }
};

class MergedKubeconfig {
 public:
  void add(const std::filesystem::path& file) {
    const Json document = parse_yaml(read_text_file(file), file.string());
    if (!document.is_object() && !document.is_null()) {
      throw BadInput("{} is not a kubeconfig file", file.string());
    }
    if (current_context_.empty()) current_context_ = dig_string(document, {"current-context"});
    for (const std::string section : {"cluster", "user", "context"}) {
      for (const Json& item : dig(document, {section + "s"})) {
        const std::string name = dig_string(item, {"name"});
        entries_[section].emplace(
            name, KubeconfigEntry{dig(item, {section}), std::filesystem::absolute(file),
                                  fmt::format("{}: {} \"{}\"", file.string(), section, name)});
      }
    }
  }

  const std::string& current_context() const { return current_context_; }

  KubeconfigEntry find(const std::string& section, const std::string& name) {
    const auto& known = entries_[section];
    if (const auto found = known.find(name); found != known.end()) return found->second;
    std::vector<std::string> names;
    for (const auto& entry : known) names.push_back(entry.first);
    throw BadInput("the kubeconfig has no {} \"{}\"{}", section, name, did_you_mean(name, names));
  }

 private:
  std::string current_context_;
  std::map<std::string, std::map<std::string, KubeconfigEntry>> entries_;
};

void read_cluster(const KubeconfigEntry& cluster, Config& config) {
  config.server = cluster.text("server");
  if (config.server.empty()) throw BadInput("{} has no server", cluster.title);
  config.ca_pem = cluster.pem("certificate-authority");
  config.tls_server_name = cluster.text("tls-server-name");
  config.skip_tls_verify = dig(cluster.fields, {"insecure-skip-tls-verify"}) == true;
  config.proxy_url = cluster.text("proxy-url");
  if (config.proxy_url.empty())
    config.proxy_url = http::proxy_from_environment(config.server_url());
}

Json cluster_info(const KubeconfigEntry& cluster, const Config& config) {
  Json info = Json::object();
  for (const char* key : {"server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"}) {
    if (cluster.fields.contains(key)) info[key] = cluster.fields.at(key);
  }
  if (!config.ca_pem.empty()) info["certificate-authority-data"] = base64_encode(config.ca_pem);
  for (const Json& extension : dig(cluster.fields, {"extensions"})) {
    if (dig_string(extension, {"name"}) == "client.authentication.k8s.io/exec") {
      info["config"] = dig(extension, {"extension"});
    }
  }
  return info;
}

ExecPlugin read_exec(const KubeconfigEntry& user, const Json& cluster) {
  const KubeconfigEntry exec{user.fields.at("exec"), user.file};
  ExecPlugin plugin{.api_version = exec.text("apiVersion"),
                    .command = exec.text("command"),
                    .install_hint = exec.text("installHint"),
                    .interactive_mode = exec.text("interactiveMode")};
  if (plugin.command.empty() || plugin.api_version.empty()) {
    throw BadInput("{}: exec needs a command and an apiVersion", user.title);
  }
  // A bare name is looked up in PATH.
  if (plugin.command.find('/') != std::string::npos) plugin.command = exec.path("command");
  const auto as_text = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : dump(value);
  };
  for (const Json& argument : dig(exec.fields, {"args"})) plugin.args.push_back(as_text(argument));
  for (const Json& variable : dig(exec.fields, {"env"})) {
    plugin.env[dig_string(variable, {"name"})] = as_text(dig(variable, {"value"}));
  }
  if (dig(exec.fields, {"provideClusterInfo"}) == true) plugin.cluster = cluster;
  return plugin;
}

void read_user(const KubeconfigEntry& user, const KubeconfigEntry& cluster, Config& config) {
  // Ignoring one of these would act as somebody other than the user meant.
  for (const char* key : {"auth-provider", "username", "as", "as-uid", "as-groups"}) {
    const Json& value = dig(user.fields, {key});
    if (value.empty() || value == "") continue;
    throw BadInput("{}: {} is not supported; use a token, a client certificate or an exec plugin",
                   user.title, key);
  }
  config.token = trim(user.text("token"));
  config.token_file = user.path("tokenFile");
  config.client_certificate_pem = user.pem("client-certificate");
  config.client_key_pem = user.pem("client-key");
  const bool has_own = !config.token.empty() || !config.client_certificate_pem.empty();
  if (!has_own && dig(user.fields, {"exec"}).is_object()) {
    config.exec = read_exec(user, cluster_info(cluster, config));
  }
}

std::vector<std::filesystem::path> default_kubeconfigs() {
  const std::string listed = environment("KUBECONFIG");
  const std::string candidates = listed.empty() ? environment("HOME") + "/.kube/config" : listed;
  std::vector<std::filesystem::path> files;
  for (const std::string_view file : split(candidates, ':')) {
    std::error_code ignored;
    if (std::filesystem::exists(file, ignored)) files.emplace_back(file);
  }
  return files;
}

}  // namespace

Url Config::server_url() const {
  return parse_url(server, {.default_scheme = "https", .credentials = true});
}

Config load_config(const ConfigChoice& choice) {
  if (!choice.kubeconfig.empty()) return load_kubeconfig({choice.kubeconfig}, choice.context);
  const auto files = default_kubeconfigs();
  if (!files.empty()) return load_kubeconfig(files, choice.context);
  if (choice.context.empty()) {
    if (auto config = in_cluster_config()) return *config;
  }
  throw BadInput("no cluster is configured: there is no {}; set KUBECONFIG, or pass --kubeconfig",
                 environment("KUBECONFIG").empty() ? "~/.kube/config" : environment("KUBECONFIG"));
}

Config load_kubeconfig(const std::vector<std::filesystem::path>& files,
                       const std::string& context) {
  MergedKubeconfig merged;
  for (const auto& file : files) merged.add(file);
  const std::string name = context.empty() ? merged.current_context() : context;
  if (name.empty()) throw BadInput("the kubeconfig has no current-context; pass --context");
  const KubeconfigEntry chosen = merged.find("context", name);
  const KubeconfigEntry cluster = merged.find("cluster", chosen.text("cluster"));

  Config config;
  if (!chosen.text("namespace").empty()) config.namespace_name = chosen.text("namespace");
  read_cluster(cluster, config);
  // As with kubectl, credentials never travel in the clear.
  if (!chosen.text("user").empty() && config.server_url().tls) {
    read_user(merged.find("user", chosen.text("user")), cluster, config);
  }
  return config;
}

std::optional<Config> in_cluster_config(const std::filesystem::path& folder) {
  const std::string host = environment("KUBERNETES_SERVICE_HOST");
  const std::string port = environment("KUBERNETES_SERVICE_PORT");
  std::error_code ignored;
  if (host.empty() || port.empty() || !std::filesystem::exists(folder / "token", ignored)) {
    return std::nullopt;
  }
  Config config{.server = "https://" + HostPort{host, parse_host_port(":" + port).port}.to_string(),
                .namespace_name = std::string(trim(read_file(folder / "namespace"))),
                .ca_pem = read_file(folder / "ca.crt"),
                .token_file = folder / "token"};
  config.proxy_url = http::proxy_from_environment(config.server_url());
  return config;
}

}  // namespace relayout::kube
