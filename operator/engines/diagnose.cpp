#include "engines/diagnose.h"

#include <algorithm>
#include <vector>

#include "base/redact.h"
#include "base/text.h"
#include "engines/crash_log.h"

namespace relayout::engines {
namespace {

// In lower case, and in order of precedence: one failure sets off others, whose lines come later.
constexpr std::pair<Cause, std::string_view> kSigns[] = {
    {Cause::kBadFlag, "unrecognized arguments"},
    {Cause::kBadFlag, "ambiguous option"},
    {Cause::kBadFlag, "error: argument "},
    {Cause::kBadFlag, "the following arguments are required"},
    {Cause::kBadFlag, "error: invalid argument"},
    {Cause::kBadFlag, "error while handling argument"},
    {Cause::kContextTooLong, "is greater than the derived"},
    {Cause::kOutOfMemory, "out of memory"},
    {Cause::kOutOfMemory, "outofmemoryerror"},
    {Cause::kOutOfMemory, "not enough memory"},
    {Cause::kOutOfMemory, "not enough host memory"},
    {Cause::kOutOfMemory, "no available memory for the cache"},
    {Cause::kOutOfMemory, "larger than the available kv cache memory"},
    {Cause::kOutOfMemory, "is less than desired gpu memory utilization"},
    {Cause::kOutOfMemory, "failed to allocate"},
    {Cause::kOutOfMemory, "can't allocate memory"},
    {Cause::kOutOfMemory, "is less than requested memory"},
    {Cause::kOutOfMemory, "no gpu memory for the kv cache"},
    {Cause::kSharedMemory, "error while creating shared memory"},
    {Cause::kSharedMemory, "bus error"},
    {Cause::kModelUnavailable, "gatedrepoerror"},
    {Cause::kModelUnavailable, "repositorynotfounderror"},
    {Cause::kModelUnavailable, "revisionnotfounderror"},
    {Cause::kModelUnavailable, "localentrynotfounderror"},
    {Cause::kModelUnavailable, "repo id must be in the form"},
    {Cause::kModelUnavailable, "is not a local folder"},
    {Cause::kModelUnavailable, "invalid repository id or local directory"},
    {Cause::kModelUnavailable, "cannot find any model weights"},
    {Cause::kModelUnavailable, "safetensorerror"},
    {Cause::kModelUnavailable, "no space left on device"},
    {Cause::kModelUnavailable, "failed to open gguf file"},
    {Cause::kModelUnavailable, "failed to load model"},
    {Cause::kGpuError, "no cuda gpus are available"},
    {Cause::kGpuError, "found no nvidia driver"},
    {Cause::kGpuError, "failed to infer device type"},
    {Cause::kGpuError, "cuda error"},
    {Cause::kGpuError, "nccl error"},
    {Cause::kBadConfiguration, "value error, "},
    {Cause::kBadConfiguration, "assertion failed, "},
    {Cause::kBadConfiguration, "valueerror: "},
    {Cause::kBadConfiguration, "assertionerror: "},
    {Cause::kBadConfiguration, "notimplementederror: "}};

Diagnosis quote(Cause cause, std::string_view line) {
  return {cause, ellipsize(trim(redact(line)), 400)};
}

std::optional<Diagnosis> find_sign(const std::vector<std::string>& lines) {
  std::vector<std::string> lower;
  std::ranges::transform(lines, std::back_inserter(lower), to_lower);
  for (const auto& [cause, sign] : kSigns) {
    for (size_t at = 0; at < lines.size(); ++at) {
      if (lower[at].find(sign) != std::string::npos) return quote(cause, lines[at]);
    }
  }
  return std::nullopt;
}

}  // namespace

bool Diagnosis::rejects(std::string_view flag) const {
  return cause == Cause::kBadFlag && std::ranges::any_of(split(line, ' '), [&](auto word) {
           return word.substr(0, word.find_first_of("=:")) == flag;
         });
}

Diagnosis diagnose(std::string_view log) {
  const CrashLog crash = read_crash_log(log);
  if (!crash.exceptions.empty()) {
    Diagnosis found = find_sign(crash.exceptions).value_or(quote(Cause::kUnknown, crash.raised));
    found.is_exception = true;
    return found;
  }
  if (crash.last_lines.empty()) return {};
  return find_sign(crash.last_lines).value_or(quote(Cause::kUnknown, crash.last_lines.back()));
}

std::string_view describe(Cause cause) {
  switch (cause) {
    case Cause::kOutOfMemory:
      return "ran out of memory";
    case Cause::kBadFlag:
      return "refused its command line";
    case Cause::kBadConfiguration:
      return "refused its settings";
    case Cause::kContextTooLong:
      return "was given a context that is too long for its model";
    case Cause::kModelUnavailable:
      return "could not load the model";
    case Cause::kGpuError:
      return "could not use its GPUs";
    case Cause::kSharedMemory:
      return "ran out of shared memory";
    case Cause::kUnknown:
      break;
  }
  return "stopped";
}

}  // namespace relayout::engines
