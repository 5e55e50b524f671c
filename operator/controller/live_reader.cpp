#include "controller/live_reader.h"

#include <algorithm>

#include "api/names.h"
#include "kube/object.h"
#include "planner/record.h"

namespace relayout::controller {
namespace {

// Past this many of one kind, one list is the quicker.
constexpr size_t kMostGets = 16;

ChildName name_of_child(const Json& child) {
  return {kube::resource_of(child).kind, kube::name(child)};
}

// An old view of any other kind costs no more than a needless apply.
bool is_decisive(const kube::Resource& resource) {
  return resource == kube::kPods || resource == kube::kJobs || resource == kube::kDeployments;
}

// The ConfigMap that a Job may be writing; empty if there is none.
std::string awaited_result(const kube::ObjectPtr& stored_record) {
  if (stored_record == nullptr) return {};
  try {
    const planner::Record record = planner::read_record(*stored_record);
    const sweep::Step* step = record.current_step();
    return step != nullptr && step->attempt ? step->attempt->config_map : "";
  } catch (const BadInput&) {
    return {};  // The plan reports the damage.
  }
}

// Starts as the cache's view of a layout's children, and is brought up to date piece by piece.
class Reading {
 public:
  Reading(kube::Client& client, const Json& layout, const Cached& cached)
      : client_(client), layout_(layout), cached_(by_name(cached)), children_(cached_) {}

  void list_everything() {
    for (const kube::Resource& resource : kChildResources) list(resource);
  }

  void get_what_matters(ChildNames wanted) {
    wanted.erase({kube::kConfigMaps.kind, planner::record_name(kube::name(layout_))});
    if (std::string result = awaited_result(get_record()); !result.empty()) {
      wanted.insert({kube::kConfigMaps.kind, std::move(result)});
    }
    for (const kube::Resource& resource : kChildResources) refresh(resource, wanted);
    if (lacks_pods()) list(kube::kPods);
  }

  // Null if there is none.
  kube::ObjectPtr get_record() {
    return get(kube::kConfigMaps, planner::record_name(kube::name(layout_)));
  }

  ChildNames where_the_cache_lags() const {
    ChildNames names;
    for (const auto& [name, child] : children_) {
      const auto twin = cached_.find(name);
      if (twin == cached_.end() || (twin->second != child && *twin->second != *child)) {
        names.insert(name);
      }
    }
    for (const auto& [name, child] : cached_) {
      if (!children_.contains(name)) names.insert(name);
    }
    return names;
  }

  std::vector<kube::ObjectPtr> children() const {
    std::vector<kube::ObjectPtr> all;
    for (const auto& [name, child] : children_) all.push_back(child);
    return all;
  }

 private:
  using Children = std::map<ChildName, kube::ObjectPtr>;

  static Children by_name(const Cached& cached) {
    Children children;
    for (const auto& child : cached.children) children[name_of_child(*child)] = child;
    return children;
  }

  void refresh(const kube::Resource& resource, const ChildNames& wanted) {
    std::set<std::string> names;
    for (const ChildName& child : wanted) {
      if (child.kind == resource.kind) names.insert(child.name);
    }
    for (const auto& [child, object] : cached_) {
      if (child.kind == resource.kind && is_decisive(resource)) names.insert(child.name);
    }
    if (names.size() > kMostGets) return list(resource);
    for (const std::string& name : names) get(resource, name);
  }

  kube::ObjectPtr get(const kube::Resource& resource, const std::string& name) {
    children_.erase({resource.kind, name});
    std::optional<Json> child = client_.get(resource, kube::namespace_name(layout_), name);
    return child && has_labels_of(*child, layout_) ? keep(std::move(*child)) : nullptr;
  }

  void list(const kube::Resource& resource) {
    std::erase_if(children_, [&](const auto& child) { return child.first.kind == resource.kind; });
    try {
      for (Json& child :
           client_.list({resource, kube::namespace_name(layout_), children_selector(layout_)})) {
        keep(std::move(child));
      }
    } catch (const kube::ApiError& error) {
      if (!error.not_found() || !may_be_unserved(resource)) throw;
    }
  }

  kube::ObjectPtr keep(Json child) {
    kube::drop_managed_fields(child);
    const ChildName name = name_of_child(child);
    return children_[name] = std::make_shared<const Json>(std::move(child));
  }

  // Kubernetes names the Pods of the gateway and of Jobs, but their owners tell how many there are.
  bool lacks_pods() const {
    int64_t unseen_gateways = 0;
    std::set<std::string> jobs_with_pods;
    std::set<std::string> jobs_of_pods_seen;
    for (const auto& [child, object] : children_) {
      const auto count = [&](std::string_view field) {
        return dig_int(*object, {"status", field});
      };
      if (child.kind == kube::kDeployments.kind) unseen_gateways += count("replicas");
      if (child.kind == kube::kJobs.kind &&
          count("active") + count("succeeded") + count("failed") > 0) {
        jobs_with_pods.insert(child.name);
      }
      if (child.kind != kube::kPods.kind) continue;
      jobs_of_pods_seen.insert(dig_string(kube::controller_owner(*object), {"name"}));
      const bool is_gateway = kube::label(*object, api::kComponentLabel) == api::kGatewayComponent;
      if (is_gateway && !kube::is_deleting(*object)) --unseen_gateways;
    }
    return unseen_gateways > 0 || !std::ranges::includes(jobs_of_pods_seen, jobs_with_pods);
  }

  kube::Client& client_;
  const Json& layout_;
  const Children cached_;
  Children children_;
};

// Every pass that makes anything writes the record first, and status last.
bool shows_no_earlier_pass(const Json& layout, const Cached& cached) {
  return cached.children.empty() && dig(layout, {"status", "conditions"}).empty();
}

}  // namespace

Cached LiveReader::read(const Cached& cached) {
  std::optional<Json> layout = client_.get(
      kube::kServingLayouts, kube::namespace_name(*cached.layout), kube::name(*cached.layout));
  if (!layout) return {};

  Reading reading(client_, *layout, cached);
  if (std::optional<ChildNames> lagging = recall(*layout)) {
    reading.get_what_matters(std::move(*lagging));
  } else if (!shows_no_earlier_pass(*layout, cached) || reading.get_record() != nullptr) {
    reading.list_everything();
  }
  remember(*layout, reading.where_the_cache_lags());
  std::vector<kube::ObjectPtr> children = reading.children();
  return {std::make_shared<const Json>(std::move(*layout)), std::move(children), cached.ejected};
}

void LiveReader::expect_change(const Json& layout, const Json& child) {
  const Lock lock(mutex_);
  const auto memory = memories_.find(layout_key(layout));
  if (memory != memories_.end()) memory->second.lagging.insert(name_of_child(child));
}

void LiveReader::forget(const std::string& key) {
  const Lock lock(mutex_);
  memories_.erase(key);
}

std::optional<ChildNames> LiveReader::recall(const Json& layout) {
  const Lock lock(mutex_);
  const auto memory = memories_.find(layout_key(layout));
  if (memory == memories_.end() || memory->second.uid != kube::uid(layout)) return std::nullopt;
  return memory->second.lagging;
}

void LiveReader::remember(const Json& layout, ChildNames lagging) {
  const Lock lock(mutex_);
  memories_[layout_key(layout)] = {kube::uid(layout), std::move(lagging)};
}

}  // namespace relayout::controller
