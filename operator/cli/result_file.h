// What `compare` and `report` share.
#pragma once

#include <string>

#include "base/json.h"
#include "render/document.h"
#include "results/run.h"

namespace relayout::cli {

// A JSON file, gzipped or not; "-" is standard input. These throw BadInput that names the file.
Json read_result_json(const std::string& path);
results::Run parse_result(const Json& json, const std::string& path);

// In the format "text", "markdown" or "html", for standard output.
std::string render_document(const render::Document& document, const std::string& format,
                            bool with_detail);

}  // namespace relayout::cli
