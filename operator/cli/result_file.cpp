#include "cli/result_file.h"

#include "base/encoding.h"
#include "base/text_file.h"
#include "cli/terminal.h"
#include "report/redacted_study.h"
#include "results/bounds.h"

namespace relayout::cli {

Json read_result_json(const std::string& path) {
  // A saved report holds every result of a sweep.
  constexpr size_t kMaxBytes = size_t{256} << 20;
  constexpr size_t kMaxValues = 10'000'000;
  const std::string source = source_name(path);
  std::string bytes = read_file(path, kMaxBytes);
  try {
    if (bytes.starts_with("\x1f\x8b")) bytes = gunzip(bytes, kMaxBytes);
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", source, error.what());
  }
  return results::parse_result_json(decode_text(bytes, source), source, kMaxValues);
}

results::Run parse_result(const Json& json, const std::string& path) try {
  if (report::is_study(json)) {
    throw BadInput(
        "this is a whole report; take one result from it with `relayout report -f {} --candidate "
        "NAME -o json`",
        path);
  }
  return report::redacted(results::parse_run(json));
} catch (const BadInput& error) {
  throw BadInput("{}: {}", source_name(path), error.what());
}

std::string render_document(const render::Document& document, const std::string& format,
                            bool with_detail) {
  if (format == "html") return render::render_html(document);
  if (format == "markdown") return render::render_markdown(document);
  return render::render_text(document, report_terminal(), with_detail);
}

}  // namespace relayout::cli
