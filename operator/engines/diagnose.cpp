#include "engines/diagnose.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/redact.h"
#include "base/text.h"
#include "engines/crash_log.h"

namespace relayout::engines {
namespace {

using api::Reason;

// In lower case, and in order of precedence: one failure sets off others, whose lines come later.
constexpr std::pair<Reason, std::string_view> kLogPatterns[] = {
    {Reason::kBadFlag, "unrecognized arguments"},
    {Reason::kBadFlag, "ambiguous option"},
    {Reason::kBadFlag, "error: argument "},
    {Reason::kBadFlag, "the following arguments are required"},
    {Reason::kBadFlag, "error: invalid argument"},
    {Reason::kBadFlag, "error while handling argument"},
    {Reason::kContextTooLong, "is greater than the derived"},
    {Reason::kOutOfMemory, "out of memory"},
    {Reason::kOutOfMemory, "outofmemoryerror"},
    {Reason::kOutOfMemory, "not enough memory"},
    {Reason::kOutOfMemory, "not enough host memory"},
    {Reason::kOutOfMemory, "no available memory for the cache"},
    {Reason::kOutOfMemory, "larger than the available kv cache memory"},
    {Reason::kOutOfMemory, "is less than desired gpu memory utilization"},
    {Reason::kOutOfMemory, "failed to allocate"},
    {Reason::kOutOfMemory, "can't allocate memory"},
    {Reason::kOutOfMemory, "is less than requested memory"},
    {Reason::kOutOfMemory, "no gpu memory for the kv cache"},
    {Reason::kSharedMemory, "error while creating shared memory"},
    {Reason::kSharedMemory, "bus error"},
    {Reason::kModelUnavailable, "gatedrepoerror"},
    {Reason::kModelUnavailable, "repositorynotfounderror"},
    {Reason::kModelUnavailable, "revisionnotfounderror"},
    {Reason::kModelUnavailable, "localentrynotfounderror"},
    {Reason::kModelUnavailable, "repo id must be in the form"},
    {Reason::kModelUnavailable, "is not a local folder"},
    {Reason::kModelUnavailable, "invalid repository id or local directory"},
    {Reason::kModelUnavailable, "cannot find any model weights"},
    {Reason::kModelUnavailable, "safetensorerror"},
    {Reason::kModelUnavailable, "no space left on device"},
    {Reason::kModelUnavailable, "failed to open gguf file"},
    {Reason::kModelUnavailable, "failed to load model"},
    {Reason::kGpuError, "no cuda gpus are available"},
    {Reason::kGpuError, "found no nvidia driver"},
    {Reason::kGpuError, "failed to infer device type"},
    {Reason::kGpuError, "cuda error"},
    {Reason::kGpuError, "nccl error"},
    {Reason::kBadConfiguration, "value error, "},
    {Reason::kBadConfiguration, "assertion failed, "},
    {Reason::kBadConfiguration, "valueerror: "},
    {Reason::kBadConfiguration, "assertionerror: "},
    {Reason::kBadConfiguration, "notimplementederror: "}};

// What Gloo, NCCL and PyTorch's store say to the ranks that are left, in lower case.
constexpr std::string_view kPeerPatterns[] = {"connection closed by peer",
                                              "connection reset by peer",
                                              "remote process exited",
                                              "failed to recv, got 0 bytes",
                                              "distnetworkerror",
                                              "diststoreerror",
                                              "collective operation timeout",
                                              "other ranks that didn't finish loading"};

bool mentions_peer(const std::vector<std::string>& lines) {
  return std::ranges::any_of(lines, [](const std::string& line) {
    // That one is from Python's own sockets, as in a download.
    if (line.find("ConnectionResetError") != std::string::npos) return false;
    return std::ranges::any_of(kPeerPatterns, [lower = to_lower(line)](std::string_view sign) {
      return lower.find(sign) != std::string::npos;
    });
  });
}

Diagnosis quote(Reason cause, std::string_view line) {
  return {cause, ellipsize(trim(redact(line)), 400)};
}

std::optional<Diagnosis> match_patterns(const std::vector<std::string>& lines) {
  std::vector<std::string> lower;
  std::ranges::transform(lines, std::back_inserter(lower), to_lower);
  for (const auto& [cause, sign] : kLogPatterns) {
    for (size_t at = 0; at < lines.size(); ++at) {
      if (lower[at].find(sign) != std::string::npos) return quote(cause, lines[at]);
    }
  }
  return std::nullopt;
}

}  // namespace

bool Diagnosis::rejects(std::string_view flag) const {
  return cause == Reason::kBadFlag && std::ranges::any_of(split(line, ' '), [&](auto word) {
           return word.substr(0, word.find_first_of("=:")) == flag;
         });
}

Diagnosis diagnose(std::string_view log) {
  const CrashLog crash = read_crash_log(log);
  const bool raised = !crash.exceptions.empty();
  const std::vector<std::string>& lines = raised ? crash.exceptions : crash.last_lines;
  if (lines.empty()) return {};
  std::string_view last_word = raised ? crash.raised : lines.back();
  if (!crash.lost_process.empty()) last_word = crash.lost_process;
  Diagnosis found = match_patterns(lines).value_or(quote(Reason::kCrashed, last_word));
  found.is_fatal = raised || !crash.lost_process.empty();
  // Any other cause is the rank's own.
  const bool is_vague = found.cause == Reason::kCrashed || found.cause == Reason::kGpuError ||
                        found.cause == Reason::kBadConfiguration;
  found.lost_peer = is_vague && mentions_peer(lines);
  return found;
}

std::string_view describe(Reason cause) {
  static const std::map<Reason, std::string_view> kPhrases = {
      {Reason::kOutOfMemory, "ran out of memory"},
      {Reason::kBadFlag, "refused its command line"},
      {Reason::kBadConfiguration, "refused its settings"},
      {Reason::kContextTooLong, "was given a context that is too long for its model"},
      {Reason::kModelUnavailable, "could not load the model"},
      {Reason::kGpuError, "could not use its GPUs"},
      {Reason::kSharedMemory, "ran out of shared memory"}};
  return kPhrases.contains(cause) ? kPhrases.at(cause) : "stopped";
}

}  // namespace relayout::engines
