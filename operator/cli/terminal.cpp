#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/environment.h"

namespace relayout::cli {

std::optional<Window> window_of(int descriptor) {
  if (isatty(descriptor) == 0 || environment("TERM") == "dumb") return std::nullopt;
  winsize size{};
  const bool sized = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return sized ? Window{size.ws_col, size.ws_row} : Window{};
}

render::Terminal output_terminal(size_t width_in_a_pipe) {
  const std::optional<Window> window = window_of(STDOUT_FILENO);
  if (!window) return {.width = width_in_a_pipe};
  return {.color = environment("NO_COLOR").empty(), .width = window->columns};
}

}  // namespace relayout::cli
