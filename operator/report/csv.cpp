#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/text.h"
#include "report/compose.h"
#include "report/cost.h"

namespace relayout::report {
namespace {

std::string csv_text(std::string_view text) {
  std::string clean{trim(render::printable(text))};
  if (clean.find_first_of("=+-@") == 0) clean.insert(0, "'");
  // Some spreadsheets split at semicolons.
  if (clean.find_first_of("\",;") == std::string::npos) return clean;
  std::string quoted = "\"";
  for (const char letter : clean) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

// Collects a row's fields with their names, so that the header cannot drift from the rows.
struct CsvRow {
  std::vector<std::string> names;
  std::vector<std::string> fields;

  void text(std::string name, std::string_view value) {
    names.push_back(std::move(name));
    fields.push_back(csv_text(value));
  }
  void number(std::string name, std::optional<double> value) {
    names.push_back(std::move(name));
    fields.push_back(value ? fmt::format("{:.13g}", *value) : "");
  }
  void latency(std::string_view name, const std::optional<results::Percentiles>& value) {
    using results::Percentiles;
    for (const auto& [suffix, member] : {std::pair{"P50", &Percentiles::p50},
                                         {"P95", &Percentiles::p95},
                                         {"P99", &Percentiles::p99}}) {
      number(fmt::format("{}{}Ms", name, suffix),
             value ? std::optional(*value.*member) : std::nullopt);
    }
  }
};

CsvRow csv_row(const Study& study, const Subject& subject, const results::Run& run,
               const results::Case& one, size_t number, const results::Round& round) {
  CsvRow row;
  row.text("layout", subject.name);
  row.text("shape", subject.shape);
  row.number("pass", run.provenance.pass);
  row.text("suite", one.suite);
  row.text("case", one.name);
  row.number("round", number);
  row.number("requests", round.requests);
  row.number("valid", round.valid);
  row.text("invalid", format_counts(round.invalid));
  row.number("drained", round.drained);
  row.number("durationSeconds", round.duration_seconds);
  row.number("promptTokens", round.prompt_tokens);
  row.number("cachedTokens", round.cached_tokens);
  row.number("outputTokens", round.output_tokens);
  row.number("outputTokensPerSecond", round.output_tokens_per_second);
  row.number("answersPerMinute", round.answers_per_minute);
  row.number("tokensPerJoule", round.tokens_per_joule);
  row.latency("ttft", round.ttft_ms);
  row.latency("answerStart", round.answer_start_ms);
  row.latency("tpot", round.tpot_ms);
  row.latency("latency", round.latency_ms);
  row.number("goodput", round.arrivals ? round.arrivals->goodput : std::nullopt);
  row.text("check", !round.acceptance ? "" : round.acceptance->passed ? "passed" : "failed");
  row.number("minFreeBytes", results::headroom_bytes(results::summary_of({round})));
  row.text("limitedBy", round.limited_by ? name_of(round.limited_by->resource) : "");
  row.text("disturbed", round.disturbed ? "true" : "false");
  row.text("simulated", run.simulated ? "true" : "false");
  row.text("fingerprint", round.fingerprint);
  row.number("usersWithinLimits", round.users_within_limits);
  row.number("pricePerHour", study.price_per_hour);
  row.number("costPerMillionTokens", token_cost(study, subject, round.output_tokens_per_second));
  return row;
}

}  // namespace

std::string render_csv(const Study& study) {
  std::string out = fmt::format("{}\n", fmt::join(csv_row({}, {}, {}, {}, 0, {}).names, ","));
  for (const Subject& subject : study.subjects) {
    for (const results::Run& run : subject.runs) {
      for (const results::Case& one : run.cases) {
        for (size_t i = 0; i < one.rounds.size(); ++i) {
          out += fmt::format(
              "{}\n",
              fmt::join(csv_row(study, subject, run, one, i + 1, one.rounds[i]).fields, ","));
        }
      }
    }
  }
  return out;
}

}  // namespace relayout::report
