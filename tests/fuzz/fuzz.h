// What the fuzz targets share. A target gives each input to all of its parsers, so a seed is a
// plain example file. Any exception that it does not expect is a finding.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/error.h"

namespace relayout {

// Each target defines this.
void fuzz(std::string_view input);

inline void expect(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

// What `parse` returns, or nothing if it refuses in the way that it documents.
template <typename Refusal = BadInput>
auto unless_refused(auto parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

}  // namespace relayout

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  relayout::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
