#include "cli/follow_layout.h"

#include <semaphore>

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

}  // namespace relayout::cli
