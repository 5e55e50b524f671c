#include <memory>
#include <optional>

#include "base/environment.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "gateway/gateway.h"
#include "http/loop.h"
#include "kube/client.h"
#include "kube/config.h"

namespace relayout::cli {
namespace {

// Adds an option whose text `store` parses, and names the flag in its errors.
CLI::Option* add_gateway_option(CLI::App& command, const std::string& flag, const std::string& type,
                                const std::string& help,
                                const std::function<void(const std::string&)>& store) {
  const auto store_all = [flag, store](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) store(value);
    } catch (const BadInput& error) {
      throw BadInput("{}: {}", flag, error.what());
    }
    return true;
  };
  return command.add_option(flag, store_all, help)->type_name(type);
}

void add_gateway_addresses(CLI::App& command, gateway::Options& options) {
  add_gateway_option(command, "--listen", "[HOST]:PORT", "Where clients connect",
                     [&](const auto& text) { options.listen = parse_host_port(text); })
      ->required();
  add_gateway_option(command, "--admin-listen", "[HOST]:PORT",
                     "Address of /healthz, /readyz, /metrics and /status, and for other replicas",
                     [&](const auto& text) { options.admin_listen = parse_host_port(text); });
  const auto add_urls = [&](const char* flag, std::vector<Url>& urls, const char* help) {
    add_gateway_option(command, flag, "URL", help,
                       [&urls](const auto& text) { urls.push_back(parse_url(text)); })
        ->take_all()
        ->allow_extra_args();
  };
  add_urls("--worker", options.workers, "An engine that answers GET /health; may repeat");
  add_urls("--peer", options.peers, "Another replica's admin port; may repeat");
  command
      .add_option("--workers-service", options.workers_service,
                  "In a cluster: the Service whose endpoints are the workers")
      ->type_name("NAME");
  command
      .add_option("--peers-service", options.peers_service,
                  "In a cluster: the Service whose endpoints are the replicas' admin ports")
      ->type_name("NAME");
}

void add_gateway_keys(CLI::App& command, gateway::Options& options) {
  const auto add = [&](const char* flag, std::string& path, const char* help) {
    command.add_option(flag, path, help)
        ->type_name("PATH")
        ->check(CLI::ExistingPath.description(""));
  };
  add("--api-key-file", options.api_key_file,
      "Clients need one of these keys: a file, or a folder of files, with one a line");
  add("--admin-key-file", options.admin_key_file, "The key for /status and between replicas");
  add("--bench-key-file", options.bench_key_file, "The key that marks a benchmark's requests");
}

void add_gateway_limits(CLI::App& command, gateway::Options& options) {
  const auto add_size = [&](const char* flag, size_t& size, const char* help) {
    add_gateway_option(command, flag, "SIZE", help, [&size](const auto& text) {
      size = parse_quantity(text).units();
    })->default_str(format_quantity(Quantity::of(static_cast<int64_t>(size))));
  };
  const auto add_time = [&](const char* flag, Duration& time, const char* help) {
    add_gateway_option(command, flag, "DURATION", help, [&time](const auto& text) {
      time = parse_duration(text);
    })->default_str(format_duration(time));
  };
  gateway::Limits& limits = options.limits;
  add_size("--max-body-bytes", limits.max_body_bytes, "Largest request body");
  add_size("--max-header-bytes", limits.max_header_bytes, "Largest request head");
  add_size("--max-buffered-bytes", limits.max_buffered_bytes, "All request bodies held at once");
  add_time("--connect-timeout", limits.connect_timeout, "For connecting to a worker");
  add_time("--first-byte-timeout", limits.first_byte_timeout, "For a worker to start its answer");
  add_time("--idle-timeout", limits.idle_timeout, "Longest silence of a stream or a client");
  add_time("--hold-timeout", limits.hold_timeout, "How long a request waits for a ready worker");
  add_time("--drain-timeout", options.drain_timeout, "After SIGTERM, how long requests may run on");
}

void run_gateway(gateway::Options options) {
  gateway::check(options);
  std::optional<kube::Client> cluster;
  if (!options.workers_service.empty()) {
    const kube::Config config = kube::load_config();
    options.namespace_name = config.namespace_name;
    options.pod_name = environment("POD_NAME");
    cluster.emplace(kube::connect(config));
  }
  http::raise_open_file_limit();
  gateway::Gateway gateway(options, cluster ? &*cluster : nullptr);
  gateway.shut_down_on_signal();
  gateway.run();
}

}  // namespace

void add_gateway_command(CLI::App& app) {
  auto options = std::make_shared<gateway::Options>();
  CLI::App& command =
      *app.add_subcommand("gateway", "Route each conversation to the worker that has its cache");
  add_gateway_addresses(command, *options);
  add_gateway_keys(command, *options);
  command
      .add_option("--session-header", options->session_headers,
                  "A header that names a conversation; may repeat (default: X-Session-ID)")
      ->type_name("NAME");
  add_gateway_limits(command, *options);
  command.add_option("--threads", options->threads, "Threads that serve clients")
      ->check(CLI::Range(1, 256))
      ->capture_default_str();
  command.add_flag("--access-log", options->access_log, "Log a line for each request");
  command.footer(R"(
The operator runs this for each ServingLayout. Example, without Kubernetes:
  relayout gateway --listen :8000 --worker http://10.0.0.1:30000 --worker http://10.0.0.2:30000)");
  command.callback([options] { run_gateway(*options); });
}

}  // namespace relayout::cli
