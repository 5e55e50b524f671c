#include <iostream>

#include "cli/cluster_options.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/forecast_text.h"
#include "cli/manifest_file.h"
#include "cli/terminal.h"

namespace relayout::cli {
namespace {

struct PlanFlags {
  std::string file;
  std::string launch_time = "5m";
  std::string output = "text";
  bool use_cluster = false;
  ClusterOptions cluster;
};

// Many who may edit a layout may not list nodes.
std::optional<std::vector<Json>> visible_nodes(kube::Client& client) {
  try {
    return client.list({kube::kNodes});
  } catch (const kube::ApiError& error) {
    std::cerr << "note: the nodes' sizes are not checked: " << render::printable(error.what())
              << "\n";
    return std::nullopt;
  }
}

std::optional<planner::Record> record_in(const Cluster& cluster, const api::Resolved& layout) {
  const std::string& where =
      layout.namespace_name.empty() ? cluster.namespace_name : layout.namespace_name;
  const auto object = cluster.client->get(kube::kServingLayouts, where, layout.name);
  return object ? stored_record(cluster, *object) : std::nullopt;
}

std::vector<forecast::Forecast> make_forecasts(const PlanFlags& flags) {
  const Duration launch_time = duration_of_flag("--launch-time", flags.launch_time);
  const std::vector<Manifest> manifests = load_manifests(flags.file, flags.cluster.namespace_name);
  std::optional<Cluster> cluster;
  std::optional<forecast::ClusterFacts> facts;
  if (flags.use_cluster || !flags.cluster.context.empty() || !flags.cluster.kubeconfig.empty()) {
    cluster = flags.cluster.connect();
    facts = forecast::ClusterFacts{.nodes = visible_nodes(*cluster->client)};
  }
  std::vector<forecast::Forecast> forecasts;
  for (const Manifest& manifest : manifests) {
    if (cluster) facts->record = record_in(*cluster, manifest.resolved);
    forecasts.push_back(forecast::forecast(manifest.resolved, launch_time, facts));
  }
  return forecasts;
}

void run_plan(const PlanFlags& flags) {
  const std::vector<forecast::Forecast> forecasts = make_forecasts(flags);
  if (flags.output == "json") {
    std::cout << dump({{"layouts", forecasts}}, 2) << "\n";
    return;
  }
  for (const forecast::Forecast& forecast : forecasts) {
    std::cout << (&forecast == &forecasts.front() ? "" : "\n")
              << render_forecast(forecast, output_terminal());
  }
}

}  // namespace

void add_plan_command(CLI::App& app) {
  auto flags = std::make_shared<PlanFlags>();
  CLI::App& command =
      *app.add_subcommand("plan", "Check a manifest, and show what its sweep would do and cost");
  command.add_option("-f,--filename", flags->file, "The manifest; - reads standard input")
      ->type_name("FILE")
      ->required();
  command.add_option("--launch-time", flags->launch_time, "How long a change of layout takes")
      ->type_name("DURATION")
      ->capture_default_str();
  add_output_flag(command, flags->output, {"text", "json"});
  command.add_flag("--cluster", flags->use_cluster, "Also show what applying it would change")
      ->group("Cluster");
  flags->cluster.add_to(command);
  command.footer(R"(
It works offline. With --cluster, --context or --kubeconfig it reads the cluster, and still
changes nothing. Warnings do not change the exit status. Examples:
  relayout plan -f layout.yaml
  relayout plan -f layout.yaml --cluster -n prod)");
  command.callback([flags] { run_plan(*flags); });
}

}  // namespace relayout::cli
