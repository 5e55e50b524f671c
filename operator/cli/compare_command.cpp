#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/result_file.h"
#include "report/compose.h"

namespace relayout::cli {
namespace {

struct CompareFlags {
  std::string old_path;
  std::string new_path;
  std::string metric = "OutputThroughput";
  decision::Margins margins;
  std::string output = "text";
};

void run_compare(const CompareFlags& flags) {
  const api::Metric metric = decision::parse_metric(flags.metric);
  const results::Run before = parse_result(read_result_json(flags.old_path), flags.old_path);
  const results::Run after = parse_result(read_result_json(flags.new_path), flags.new_path);
  const decision::Comparison comparison = decision::compare(before, after, metric, flags.margins);
  const render::Document document =
      report::compose(comparison, source_name(flags.old_path), source_name(flags.new_path));
  write_file("-", flags.output == "json" ? dump(decision::to_json(comparison), 2) + "\n"
                                         : render_document(document, flags.output, true));
}

}  // namespace

void add_compare_command(CLI::App& app) {
  auto flags = std::make_shared<CompareFlags>();
  CLI::App& command = *app.add_subcommand("compare", "Compare two result files, case by case");
  // CLI::Range would let "nan" through.
  const auto percentage = [](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= 0 && value <= 100 ? "" : text + " is not between 0 and 100";
  };
  command.add_option("OLD", flags->old_path, "A result file")->required();
  command.add_option("NEW", flags->new_path, "The result file to judge against it")->required();
  command
      .add_option("--metric", flags->metric,
                  "OutputThroughput, OutputThroughputPerGpu, AnswersPerMinute, AnswerStartP95, "
                  "TtftP95, TokensPerJoule or UsersWithinLimits, which a capacity case always uses")
      ->capture_default_str();
  command
      .add_option("--min-improvement-percent", flags->margins.min_improvement_percent,
                  "A smaller change is inconclusive")
      ->check(percentage)
      ->capture_default_str();
  command
      .add_option("--launch-noise-percent", flags->margins.launch_noise_percent,
                  "How much two launches of one server differ")
      ->check(percentage)
      ->capture_default_str();
  command
      .add_option("--max-divergence", flags->margins.max_divergence,
                  "In a fidelity suite: a multiple of OLD's divergence from itself (3)")
      ->check([](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= 0 && value <= 1e6 ? "" : text + " is not between 0 and 1000000";
      });
  add_output_flag(command, flags->output, {"text", "markdown", "json"});
  command.footer(R"(
No change is quoted for a case with invalid responses, or in which the two did other work. Example:
  relayout compare before.json after.json --metric TtftP95)");
  command.callback([flags] { run_compare(*flags); });
}

}  // namespace relayout::cli
