// Membership in a cluster: the EndpointSlices of the workers' Service and of the replicas'.
#pragma once

#include <vector>

#include "gateway/membership.h"
#include "gateway/options.h"
#include "kube/informer.h"

namespace relayout::gateway {

// Pure. A Pod that is in several slices, as on a dual-stack cluster, counts once.
Membership membership_of(const std::vector<kube::ObjectPtr>& slices, const Options& options);

class SliceWatch {
 public:
  // Calls back on the loop, from the first complete list on. While the API server is away it does
  // not, so the last known workers stay.
  SliceWatch(http::Loop& loop, kube::Client& client, const Options& options,
             OnMembership on_change);

 private:
  std::optional<kube::Informer> informer_;
};

}  // namespace relayout::gateway
