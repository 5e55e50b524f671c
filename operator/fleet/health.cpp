#include "fleet/health.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "engines/diagnose.h"

namespace relayout::fleet {
namespace {

// Long enough for a registry's hiccup, a volume's binding or a Secret that is applied next.
constexpr Duration kGrace = std::chrono::minutes{1};

std::string as_sentence_end(std::string_view quoted) {
  std::string text = ellipsize(trim(quoted), 500);
  return text.ends_with('.') ? text : text + ".";
}

std::string quoting(const std::string& line) {
  return line.empty() ? "." : ": " + as_sentence_end(line);
}

bool image_cannot_exist(const cluster::PodProblem& waiting) {
  constexpr std::array<std::string_view, 4> kFinalWords{"not found", "manifest unknown", "denied",
                                                        "unauthorized"};
  return waiting.reason == "InvalidImageName" || waiting.reason == "ErrImageNeverPull" ||
         std::ranges::any_of(kFinalWords, [&](std::string_view words) {
           return waiting.message.find(words) != std::string::npos;
         });
}

}  // namespace

std::optional<Failure> blocked(const Context& context, const FleetRecord& record, const Pod& pod) {
  if (pod.unschedulable && context.alarm.has_passed(pod.unschedulable->since + kGrace)) {
    return Failure{Reason::kUnschedulable, describe_unscheduled(pod)};
  }
  if (const auto& loop = pod.crash_loop) {
    const std::string line = engines::diagnose(loop->message).line;
    return Failure{Reason::kCrashed, fmt::format("Container {} of {} keeps exiting{}", loop->reason,
                                                 pod.name, quoting(line))};
  }
  if (!pod.waiting) return std::nullopt;
  const bool about_image = pod.waiting->reason.find("Image") != std::string::npos;
  const bool hopeless = about_image && image_cannot_exist(*pod.waiting);
  if (!hopeless && !context.alarm.has_passed(record.blocked_since.at(pod.uid) + kGrace)) {
    return std::nullopt;
  }
  return Failure{about_image ? Reason::kImagePullFailed : Reason::kContainerNotCreated,
                 fmt::format("{} cannot {}: {}", pod.name, about_image ? "pull its image" : "start",
                             as_sentence_end(pod.waiting->message))};
}

// A large image may have been pulling for minutes before its first error.
void note_blocked_pods(const Context& context, FleetRecord& record) {
  const cluster::Observed& seen = context.seen;
  std::map<std::string, Time> earlier = std::exchange(record.blocked_since, {});
  for (const auto* pods : {&seen.workers, &seen.gateways, &seen.job_pods}) {
    for (const Pod& pod : *pods) {
      if (pod.waiting) record.blocked_since.insert(*earlier.emplace(pod.uid, context.now).first);
    }
  }
}

Failure crash_of(const Pod& pod) {
  if (pod.exit->reason == "OOMKilled") {
    return {Reason::kOutOfMemory, fmt::format("{} ran out of host memory; raise "
                                              "spec.gpus.resourcesPerGpu.memory.",
                                              pod.name)};
  }
  const engines::Diagnosis diagnosis = engines::diagnose(pod.exit->message);
  const std::string quote = quoting(diagnosis.line);
  if (diagnosis.lost_peer && pod.group_size > 1) {
    return {Reason::kCrashed, fmt::format("{} lost touch with another rank{}", pod.name, quote)};
  }
  if (diagnosis.cause == Reason::kCrashed) {
    return {Reason::kCrashed,
            fmt::format("{} exited with status {}{}", pod.name, pod.exit_code, quote)};
  }
  return {diagnosis.cause,
          fmt::format("{} {}{}", pod.name, engines::describe(diagnosis.cause), quote)};
}

Failure other_crash_of(const Pod& pod) {
  return {Reason::kCrashed,
          fmt::format("Container {} of {} exited{}", pod.other_exit->reason, pod.name,
                      quoting(engines::diagnose(pod.other_exit->message).line))};
}

std::string describe_unscheduled(const Pod& pod) {
  if (!pod.unschedulable) return pod.name + " has not been scheduled.";
  return fmt::format("{} cannot be scheduled: {}", pod.name,
                     as_sentence_end(pod.unschedulable->message));
}

bool went_down_with_its_node(const Pod& pod) {
  // In containerd's words, and in the kubelet's.
  return pod.exit &&
         (pod.exit->reason == "Unknown" || pod.exit->reason == "ContainerStatusUnknown");
}

bool has_served(const FleetRecord& record, const api::WorkerSpec& workers) {
  return record.last_ready && api::revision(record.last_ready->workers) == api::revision(workers);
}

std::optional<Failure> worker_failure(const Context& context, const FleetRecord& record,
                                      const Pod& pod, const api::WorkerSpec& workers) {
  // A group's exits are weighed together, and only its leader can tell that it has started.
  if (pod.ended || (pod.group_size > 1 && (pod.exit || (pod.pod_index > 0 && pod.ready)))) {
    return std::nullopt;
  }
  if (auto failure = blocked(context, record, pod)) return failure;
  const bool crashed_lately =
      pod.exit && !went_down_with_its_node(pod) && pod.exit->since + kGrace >= pod.ready_changed_at;
  if (!pod.ready && crashed_lately && (pod.restarts > 1 || !has_served(record, workers))) {
    return crash_of(pod);
  }
  const Duration startup_timeout = context.layout.spec.rollout.startup_timeout;
  if (!context.alarm.has_passed(pod.ready_changed_at + startup_timeout)) return std::nullopt;
  return Failure{Reason::kStartupTimeout,
                 fmt::format("{} did not serve within {} (spec.rollout.startupTimeout).", pod.name,
                             format_duration(startup_timeout))};
}

std::optional<std::string> stuck_terminating(const Context& context, const Pod& pod) {
  if (!pod.gone_by || !context.alarm.has_passed(*pod.gone_by + kGrace)) return std::nullopt;
  return fmt::format(
      "{} should have stopped by {}. If node {} is lost, delete the Node or "
      "force-delete the Pod.",
      pod.name, format_time(*pod.gone_by), pod.node);
}

std::optional<Failure> job_failure(const Context& context, const FleetRecord& record,
                                   const Job& job) {
  const Pod* pod = context.seen.pod_of_job(job.name);
  if (!job.failure) return pod != nullptr ? blocked(context, record, *pod) : std::nullopt;
  if (pod != nullptr && pod->exit && pod->exit->reason != "OOMKilled") return crash_of(*pod);
  const bool exited = pod != nullptr && pod->exit;
  return Failure{Json(job.failure->reason).get<Reason>(),
                 fmt::format("Job {} failed: {}", job.name,
                             as_sentence_end(exited ? pod->exit->reason : job.failure->message))};
}

}  // namespace relayout::fleet
