#pragma once

#include "importer/import.h"
#include "tests/engines/support.h"

namespace relayout::importer {

using namespace engines;

inline Json spec_from(std::string_view text, const ImportOptions& options = {}) {
  return import_layout(text, options).manifest.at("spec");
}

inline std::string refusal_of(std::string_view text, const ImportOptions& options = {}) {
  return complaint_of([&] { import_layout(text, options); });
}

inline std::string notes_on(std::string_view text, const ImportOptions& options = {}) {
  return joined(import_layout(text, options).notes);
}

}  // namespace relayout::importer
