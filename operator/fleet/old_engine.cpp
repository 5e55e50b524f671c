#include "fleet/old_engine.h"

#include <algorithm>

#include "engines/diagnose.h"
#include "engines/engine.h"

namespace relayout::fleet {
namespace {

// None unless it has exited. A flag that the user wrote is never among them.
std::vector<std::string> defaults_at_exit(const api::WorkerSpec& workers, const Pod& pod) {
  if (pod.ready || !pod.exit) return {};
  std::vector<std::string> flags = engines::command_line(workers).default_flags;
  std::erase_if(flags, [&](const std::string& flag) {
    return std::ranges::count(pod.command_line, flag) == 0;
  });
  return flags;
}

}  // namespace

std::vector<std::string> rejected_defaults(const api::WorkerSpec& workers, const Pod& pod) {
  std::vector<std::string> flags = defaults_at_exit(workers, pod);
  if (flags.empty()) return flags;
  const engines::Diagnosis diagnosis = engines::diagnose(pod.exit->message);
  std::erase_if(flags, [&](const std::string& flag) { return !diagnosis.rejects(flag); });
  return flags;
}

void note_rejected_defaults(const api::WorkerSpec& workers, const Pod& pod, FleetRecord& record) {
  for (std::string& flag : rejected_defaults(workers, pod)) {
    std::vector<std::string>& omitted = record.omitted_flags[workers.engine.image];
    if (std::ranges::count(omitted, flag) == 0) omitted.push_back(std::move(flag));
  }
}

std::vector<std::string> omitted_flags(const FleetRecord& record, const api::WorkerSpec& workers) {
  const auto found = record.omitted_flags.find(workers.engine.image);
  return found == record.omitted_flags.end() ? std::vector<std::string>{} : found->second;
}

bool needs_fewer_flags(const FleetRecord& record, const api::WorkerSpec& workers, const Pod& pod) {
  const std::vector<std::string> omitted = omitted_flags(record, workers);
  return std::ranges::any_of(defaults_at_exit(workers, pod), [&](const std::string& flag) {
    return std::ranges::count(omitted, flag) > 0;
  });
}

}  // namespace relayout::fleet
