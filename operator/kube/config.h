// Where a cluster is and how to log in: from the Pod's service account, or from kubeconfig files.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/url.h"
#include "kube/transport.h"

namespace relayout::kube {

// A program that prints an ExecCredential.
struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  std::map<std::string, std::string> env;
  std::string install_hint;
  std::string interactive_mode;  // Never, IfAvailable (also when empty) or Always.
  Json cluster;                  // Passed to it under provideClusterInfo; otherwise null.
};

struct Config {
  std::string server;  // May end in a path prefix.
  std::string namespace_name = "default";

  std::string ca_pem;  // Empty: the system's roots.
  std::string tls_server_name;
  bool skip_tls_verify = false;
  std::string proxy_url;  // Already chosen among proxy-url, HTTPS_PROXY and NO_PROXY.

  std::string token;
  std::filesystem::path token_file;
  std::string client_certificate_pem;
  std::string client_key_pem;
  std::optional<ExecPlugin> exec;

  // Throws BadInput.
  Url server_url() const;
};

struct ConfigChoice {
  std::string kubeconfig;  // One file.
  std::string context;
};

// As kubectl does: the chosen file, else those in KUBECONFIG, else ~/.kube/config; and where none
// exists, the Pod's service account. Throws BadInput.
Config load_config(const ConfigChoice& choice = {});

// The first file to set the current context, or an entry of some name, wins it whole.
Config load_kubeconfig(const std::vector<std::filesystem::path>& files,
                       const std::string& context = {});

// Empty outside a Pod.
std::optional<Config> in_cluster_config(
    const std::filesystem::path& folder = "/var/run/secrets/kubernetes.io/serviceaccount");

// Opens nothing until the first request: `Client client(connect(load_config()));`
std::shared_ptr<Transport> connect(Config config);

}  // namespace relayout::kube
