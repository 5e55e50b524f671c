#pragma once

#include <cstddef>
#include <optional>

#include "render/table.h"

namespace relayout::cli {

struct Window {
  size_t columns = 80;
  size_t rows = 24;
};

// Absent unless the file descriptor is a terminal whose cursor can be moved.
std::optional<Window> window_of(int descriptor);

// How to write for standard output: in colour and to its width, if it is a terminal.
render::Terminal output_terminal(size_t width_in_a_pipe = 100);

// Reports have wider tables than the other views.
inline render::Terminal report_terminal() { return output_terminal(120); }

}  // namespace relayout::cli
