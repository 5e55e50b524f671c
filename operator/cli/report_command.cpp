#include <filesystem>

#include "base/text_file.h"
#include "cli/cluster_options.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/result_file.h"
#include "cli/sweep_study.h"
#include "kube/object.h"
#include "report/compose.h"
#include "report/redacted_study.h"

namespace relayout::cli {
namespace {

struct ReportFlags {
  std::string name;
  std::vector<std::string> files;
  std::string output = "text";
  std::string candidate;
  std::optional<int> sweep;
  bool all = false;
  bool brief = false;
  ClusterOptions cluster;
};

report::Study study_from_files(const std::vector<std::string>& paths) {
  std::vector<report::ResultFile> files;
  for (const std::string& path : paths) {
    const Json json = read_result_json(path);
    try {
      if (paths.size() == 1 && report::is_study(json)) {
        return report::redacted(report::parse_study(json));
      }
    } catch (const BadInput& error) {
      throw BadInput("{}: {}", source_name(path), error.what());
    }
    files.push_back({source_name(path), parse_result(json, path)});
  }
  return report::study_of_files(std::move(files));
}

report::Study study_from_cluster(const ReportFlags& flags) {
  const Cluster cluster = flags.cluster.connect();
  const Json layout = cluster.get_layout(flags.name);
  const auto read_owned = [&](const std::string& name) {
    auto config_map = cluster.client->get(kube::kConfigMaps, cluster.namespace_name, name);
    return config_map && kube::is_controlled_by(*config_map, layout) ? config_map : std::nullopt;
  };
  const auto record = stored_record(cluster, layout);
  if (!record) {
    throw Error("{} has no results yet; `relayout status {}` says what it waits for",
                kube::key_of(layout), flags.name);
  }
  return study_of_sweep(layout, *record, flags.sweep, read_owned);
}

std::string render_study(const report::Study& study, const ReportFlags& flags) {
  if (flags.output == "csv") return report::render_csv(study);
  if (flags.output != "json") {
    render::Document document = report::compose(study);
    if (flags.brief) document = report::abridged(std::move(document));
    const bool is_short = flags.output == "text" && !flags.all && !flags.brief;
    return render_document(document, flags.output, flags.all) +
           (is_short ? "\n--all has every table, and -o html has plots too.\n" : "");
  }
  if (flags.candidate.empty()) return dump(report::to_json(study), 2) + "\n";
  return dump(results::to_json(report::merged_run(study.subjects.front())), 2) + "\n";
}

void run_report(const ReportFlags& flags) {
  if (flags.name.empty() && flags.files.empty()) {
    throw BadInput("name a ServingLayout, or give result files with -f");
  }
  if (flags.name.ends_with(".json") && std::filesystem::is_regular_file(flags.name)) {
    throw BadInput("{0} is a file, not a ServingLayout; write -f {0}", flags.name);
  }
  if (flags.brief && (flags.output == "csv" || flags.output == "json")) {
    throw BadInput("--brief: -o {} is always whole; leave one of them out", flags.output);
  }
  report::Study study =
      flags.files.empty() ? study_from_cluster(flags) : study_from_files(flags.files);
  if (!flags.candidate.empty()) study = report::narrowed_to(std::move(study), flags.candidate);
  write_file("-", render_study(study, flags));
}

}  // namespace

void add_report_command(CLI::App& app) {
  auto flags = std::make_shared<ReportFlags>();
  CLI::App& command = *app.add_subcommand("report", "Report on a sweep, or on result files");
  CLI::Option* name = command.add_option("NAME", flags->name, "The ServingLayout");
  CLI::Option* files =
      command
          .add_option("-f,--filename", flags->files, "Result files, or one report saved as JSON")
          ->type_name("FILE")
          ->excludes(name);
  add_output_flag(command, flags->output, {"text", "markdown", "csv", "json", "html"});
  command.add_option("--candidate", flags->candidate,
                     "Only this layout; with -o json, as a result file for `compare`");
  command.add_option("--sweep", flags->sweep, "The number of an earlier sweep")->excludes(files);
  CLI::Option* all = command.add_flag("--all", flags->all,
                                      "In text, every table: suites, GPUs, gates and provenance");
  command
      .add_flag("--brief", flags->brief,
                "Only the verdict, the caveats and the table, or the first suite of result files; "
                "not for CSV or JSON")
      ->excludes(all);
  flags->cluster.add_to(command);
  command.footer(R"(
Examples:
  relayout report chat
  relayout report chat -o html > chat.html
  relayout report chat --sweep 2 --candidate baseline -o json > before.json
  relayout report -f before.json after.json -o markdown)");
  command.callback([flags] { run_report(*flags); });
}

}  // namespace relayout::cli
