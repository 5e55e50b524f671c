// What relayout stores and reads again: results, saved reports, orders and the sweep record.
#include "fuzz.h"
#include "planner/record.h"
#include "report/compose.h"
#include "results/bench_request.h"
#include "results/storage.h"

namespace relayout {
namespace {

void check_formats(const report::Study& study) {
  const render::Document document = report::compose(study);
  const std::string plain = render::render_text(document, {.width = 60}, true) +
                            render::render_markdown(document) + report::render_csv(study);
  expect(plain.find('\x1b') == std::string::npos, "no file steers a terminal");
  expect(render::render_html(document).find("<script") == std::string::npos, "nor a browser");
}

void fuzz_result(const Json& json) {
  const auto run = unless_refused([&] { return results::parse_run(json); });
  if (!run) return;
  expect(results::unpack(results::pack(*run)).cases.size() == run->cases.size(),
         "a stored result keeps its cases");
  check_formats(report::study_of_files({{"old", *run}, {"new", *run}}));
}

void fuzz_order(const Json& json) {
  const auto order = unless_refused([&] { return results::parse_bench_request(json); });
  if (!order) return;
  const Json written = results::to_json(*order);
  expect(results::to_json(results::parse_bench_request(written)) == written, "an order reads back");
}

planner::Record record_in(std::string_view text) {
  return planner::read_record({{"data", planner::record_data(std::string{text})}});
}

void fuzz_record(std::string_view text) {
  const auto record = unless_refused([&] { return record_in(text); });
  if (!record) return;
  const std::string written = planner::write_record(*record);
  expect(planner::write_record(record_in(written)) == written, "a record reads back");
}

}  // namespace

void fuzz(std::string_view input) {
  const auto json = unless_refused([&] { return parse_json(input, "input"); });
  if (!json) return;
  fuzz_result(*json);
  fuzz_order(*json);
  fuzz_record(input);
  if (!report::is_study(*json)) return;
  const auto study = unless_refused([&] { return report::parse_study(*json); });
  if (study) check_formats(*study);
}

}  // namespace relayout
