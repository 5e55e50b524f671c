#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/cluster_options.h"
#include "cli/commands.h"
#include "sim/exporter.h"
#include "sim/process.h"

namespace relayout::cli {
namespace {

void add_simulated_engine(CLI::App& sim, const std::string& name, api::EngineType engine) {
  CLI::App* command = sim.add_subcommand(
      name, fmt::format("Stand in for {}; the words that follow are its own", name_of(engine)));
  command->prefix_command()->fallthrough(false);
  command->footer("Speed and faults are set by RELAYOUT_SIM_* variables: see docs/simulator.md.");
  command->callback([command, engine] {
    std::vector<std::string> args = command->remaining();
    if (!args.empty() && args.front() == "serve") args.erase(args.begin());
    if (const int status = sim::run_engine(engine, args); status != 0) {
      throw CLI::RuntimeError(status);
    }
  });
}

void add_simulated_exporter(CLI::App& sim) {
  struct Options {
    std::string listen = ":9400";
    sim::ExporterOptions exporter;
    ClusterOptions cluster;
  };
  const auto options = std::make_shared<Options>();
  CLI::App* command = sim.add_subcommand(
      "exporter", "Stand in for dcgm-exporter, for the simulated workers of one namespace");
  command->add_option("--listen", options->listen, "HOST:PORT or :PORT")->capture_default_str();
  command->add_option("--node", options->exporter.node, "The Hostname label")
      ->capture_default_str();
  command->add_option("--gpus", options->exporter.gpus, "How many GPUs to report, idle ones too")
      ->check(CLI::Range(0, 1024))
      ->capture_default_str();
  options->cluster.add_to(*command);
  command->footer("Example:\n  kubectl apply -f demo/exporter.yaml");
  command->callback([options] {
    options->exporter.address = parse_host_port(options->listen);
    const Cluster cluster = options->cluster.connect();
    options->exporter.namespace_name = cluster.namespace_name;
    sim::run_exporter(*cluster.client, options->exporter);
  });
}

}  // namespace

void add_sim_command(CLI::App& app) {
  CLI::App* sim = app.add_subcommand("sim", "Stand in for an engine or an exporter, without a GPU");
  sim->require_subcommand(1);
  sim->footer(
      "Examples:\n"
      "  relayout sim sglang --model-path demo --tp-size 2 --port 8000\n"
      "  RELAYOUT_SIM_EMPTY_SHARE=0.1 relayout sim vllm serve demo --host 127.0.0.1");
  add_simulated_engine(*sim, "sglang", api::EngineType::kSGLang);
  add_simulated_engine(*sim, "vllm", api::EngineType::kvLLM);
  add_simulated_exporter(*sim);
}

}  // namespace relayout::cli
