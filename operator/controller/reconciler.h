#pragma once

#include <functional>
#include <memory>

#include "controller/cached.h"
#include "controller/live_reader.h"
#include "kube/client.h"
#include "planner/plan.h"

namespace relayout::controller {

using planner::Settings;

// Runs a call that waits on a Pod, a kubelet or an exporter, any of which may hang for seconds.
using RunBlocking = std::function<void(const std::function<void()>& call)>;

class Investigator;

// Observes, asks planner::plan() what to do, and does it. What it remembers between calls only
// saves it reads, so it may be killed at any moment. It may run for different layouts at once.
class Reconciler {
 public:
  // Without an investigator, it asks the cluster itself.
  Reconciler(kube::Client& client, Settings settings,
             std::shared_ptr<Investigator> investigator = {});

  // Returns when to look again even if nothing changes. Throws to be retried with back-off.
  std::optional<Duration> reconcile(const Cached& cached, Time now,
                                    const RunBlocking& run_blocking);

  // No layout has this layout_key() any more.
  void forget(const std::string& key) { reader_.forget(key); }

 private:
  kube::Client& client_;
  Settings settings_;
  LiveReader reader_{client_};
  std::shared_ptr<Investigator> investigator_;
};

}  // namespace relayout::controller
