#include "cli/follow_layout.h"

#include <semaphore>

#include "cli/status_view.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "kube/timing.h"

namespace relayout::cli {

bool follow_layout(const Cluster& cluster, const Json& layout, std::optional<Duration> timeout,
                   const std::function<bool(const Json&)>& is_done) {
  const kube::Instant deadline = timeout ? kube::Clock::now() + *timeout : kube::Instant::max();
  if (is_done(layout)) return true;

  std::counting_semaphore<> changes(0);
  const auto wake = [&] { changes.release(); };
  const kube::Informer informer(
      *cluster.client, {.selection = {.resource = kube::kServingLayouts,
                                      .namespace_name = cluster.namespace_name,
                                      .field_selector = "metadata.name=" + kube::name(layout)},
                        .on_change = [&](const std::string&) { wake(); },
                        .on_synced = wake});

  while (kube::Clock::now() < deadline) {
    changes.try_acquire_until(std::min(deadline, kube::Clock::now() + std::chrono::seconds(1)));
    if (!informer.synced()) continue;
    const std::vector<kube::ObjectPtr> found = informer.all();
    if (found.empty() || kube::uid(*found.front()) != kube::uid(layout)) {
      throw Error("the ServingLayout {} was deleted", kube::key_of(layout));
    }
    if (is_done(*found.front())) return true;
  }
  return false;
}

Progress progress_of(const Json& layout) {
  using enum api::ConditionType;
  if (!status_is_current(layout)) return Progress::kUnderway;
  const api::Status status = api::read_status(layout);
  if (status.condition(kStalled).holds()) return Progress::kFailed;
  const bool has_sweep = !dig(layout, {"spec", "sweep"}).is_null();
  const api::Condition& goal = status.condition(has_sweep ? kBenchmarked : kReady);
  if (!goal.holds()) return Progress::kUnderway;
  if (goal.reason == api::ConditionReason::kFailed) return Progress::kFailed;
  // After a revert or an edit, the sweep has ended but the workers have not settled.
  return status.condition(kReconciling).holds() ? Progress::kUnderway : Progress::kDone;
}

}  // namespace relayout::cli
