#include <malloc.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <thread>

#include "base/encoding.h"
#include "base/environment.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/cluster_options.h"
#include "cli/commands.h"
#include "controller/manager.h"
#include "kube/config.h"

namespace relayout::cli {
namespace {

struct OperatorFlags {
  controller::ManagerOptions manager;
  ClusterOptions cluster;
  std::string log_level = "info";
};

// Turns SIGTERM or SIGINT into a request to stop. Make it before any other thread, for they inherit
// its signal mask.
class StopOnSignal {
 public:
  StopOnSignal() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::jthread([this] {
      int received = 0;
      sigwait(&signals_, &received);
      source_.request_stop();
    });
  }
  ~StopOnSignal() { pthread_kill(thread_.native_handle(), SIGINT); }

  std::stop_token token() const { return source_.get_token(); }

 private:
  sigset_t signals_{};
  std::stop_source source_;
  std::jthread thread_;
};

void check_operator_settings(const controller::Settings& settings) {
  if (trim(settings.image).empty())
    throw BadInput("--image is empty; give the operator's own image");
  const auto service = split(settings.dcgm_service, '/');
  if (!settings.dcgm_service.empty() &&
      (service.size() != 2 || service[0].empty() || service[1].empty())) {
    throw BadInput("--dcgm-service: \"{}\" is not NAMESPACE/NAME", settings.dcgm_service);
  }
  try {
    if (!settings.prometheus_url.empty()) parse_url(settings.prometheus_url, {.credentials = true});
  } catch (const BadInput& error) {
    throw BadInput("--prometheus-url: {}", error.what());
  }
}

// By default each thread gets a heap of its own, which stays as large as its largest pass was.
void share_heaps_between_threads() { mallopt(M_ARENA_MAX, 2); }

void run_operator(OperatorFlags flags) {
  share_heaps_between_threads();
  spdlog::set_level(spdlog::level::from_str(flags.log_level));
  controller::ManagerOptions& options = flags.manager;
  check_operator_settings(options.settings);
  const kube::Config config = kube::load_config({flags.cluster.kubeconfig, flags.cluster.context});

  options.lease_namespace = flags.cluster.namespace_name;
  if (options.lease_namespace.empty()) options.lease_namespace = environment("POD_NAMESPACE");
  if (options.lease_namespace.empty()) options.lease_namespace = config.namespace_name;
  // Under its Pod's name, a restarted container gets the lease back without waiting it out.
  options.settings.instance = environment("POD_NAME");
  if (options.settings.instance.empty())
    options.settings.instance = "relayout-" + random_key().substr(0, 8);

  const StopOnSignal stop;
  controller::run_manager(kube::connect(config), options, stop.token());
}

}  // namespace

void add_operator_command(CLI::App& app) {
  auto flags = std::make_shared<OperatorFlags>();
  controller::ManagerOptions& options = flags->manager;
  controller::Settings& settings = options.settings;
  CLI::App& command = *app.add_subcommand("operator", "Run the controller");
  command.add_option("--image", settings.image, "relayout's own image, for gateways and Jobs")
      ->type_name("IMAGE")
      ->required();
  command
      .add_option("--image-pull-policy", settings.image_pull_policy, "Pull policy of that image")
      ->check(CLI::IsMember({"Always", "IfNotPresent", "Never"}));
  command
      .add_option("--image-pull-secret", settings.image_pull_secrets,
                  "Secret, in each layout's namespace, for pulling that image; may repeat")
      ->type_name("NAME");
  command
      .add_option("--watch-namespace", options.watch_namespace,
                  "Serve only this namespace (default: all)")
      ->type_name("NAME");
  command
      .add_option("--dcgm-service", settings.dcgm_service,
                  "dcgm-exporter, for layouts that name no telemetry")
      ->type_name("NAMESPACE/NAME");
  command
      .add_option("--prometheus-url", settings.prometheus_url,
                  "Prometheus, for layouts that name no telemetry")
      ->type_name("URL");
  command.add_option("--listen", options.listen, "Address of /healthz, /readyz and /metrics")
      ->type_name("[HOST]:PORT")
      ->capture_default_str();
  command
      .add_option("--lease-name", options.lease_name,
                  "Replicas that share this Lease elect one leader")
      ->type_name("NAME")
      ->capture_default_str();
  command.add_option("--log-level", flags->log_level, "The least severe messages to log")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}))
      ->capture_default_str();
  flags->cluster.add_to(command);
  command.get_option("--namespace")
      ->description("Namespace of the Lease (default: $POD_NAMESPACE, or the context's)");
  command.footer(R"(
The chart runs this for you. Example, from outside a cluster:
  relayout operator --image localhost/relayout:dev --watch-namespace demo -n demo)");
  command.callback([flags] { run_operator(*flags); });
}

}  // namespace relayout::cli
