// Picks out of an engine's log the lines that may say why it stopped. The rest misleads: warnings
// that sound fatal, exceptions that it survived, and those that the first one set off.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace relayout::engines {

// Lines are printable, and without the prefixes of processes and loggers.
struct CrashLog {
  // The text of the first fatal exception, and of those that it was raised from.
  std::vector<std::string> exceptions;
  std::string raised;  // the first line of that exception itself
  // A parent's word that one of its processes died, if no exception came before it.
  std::string lost_process;
  // For a program that ends without a traceback. Warnings are left out.
  std::vector<std::string> last_lines;
};

CrashLog read_crash_log(std::string_view log);

}  // namespace relayout::engines
