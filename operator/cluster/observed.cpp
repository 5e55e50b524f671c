#include "cluster/observed.h"

#include <algorithm>

#include "base/url.h"

namespace relayout::cluster {
namespace {

template <typename T, typename Predicate>
const T* first_where(const std::vector<T>& items, Predicate predicate) {
  const auto found = std::ranges::find_if(items, predicate);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

std::string Pod::url(int port) const {
  return "http://" + HostPort{ip, static_cast<uint16_t>(port)}.to_string();
}

const Object* Observed::find(std::string_view kind, std::string_view name) const {
  return first_where(objects, [&](const Object& o) { return o.kind == kind && o.name == name; });
}

const Job* Observed::find_job(std::string_view name) const {
  return first_where(jobs, [&](const Job& job) { return job.name == name; });
}

const Pod* Observed::pod_of_job(std::string_view name) const {
  const Pod* newest = nullptr;
  for (const Pod& pod : job_pods) {
    if (pod.job != name || pod.terminating) continue;
    if (newest == nullptr || pod.created > newest->created) newest = &pod;
  }
  return newest;
}

}  // namespace relayout::cluster
