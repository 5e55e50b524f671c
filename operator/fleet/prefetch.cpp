#include "fleet/prefetch.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "base/encoding.h"
#include "base/text.h"
#include "workloads/probe_job.h"

namespace relayout::fleet {
namespace {

constexpr size_t kNameDigits = 8;

// Nothing is down while it runs, and a terabyte can take this long.
constexpr Duration kPrefetchDeadline = std::chrono::hours{12};
constexpr Duration kPrefetchRetry = std::chrono::minutes{1};
// A wrong name or a missing token ends a fetch sooner than this.
constexpr Duration kSignOfProgress = std::chrono::minutes{1};

// A rank that still downloads makes the others give up, so a group wants a warm cache on each node.
int caches_to_fill(const api::WorkerSpec& workers) {
  const bool on_each_node = workloads::fills_cache(workers) && workers.model.cache->host_path;
  const api::Topology topology = workers.topology();
  if (!on_each_node || topology.pods_per_replica == 1) return 1;
  return topology.pods();
}

std::string download_key(const api::WorkerSpec& workers) {
  const auto& speculative = workers.layout.speculative;
  const std::string draft = speculative ? speculative->draft_model.value_or("") : "";
  Json weights = {model_key(workers.model), workers.model.cache, draft};
  if (const int caches = caches_to_fill(workers); caches > 1) weights.push_back(caches);
  return short_hash(workers.engine.image + (workloads::fills_cache(workers) ? dump(weights) : ""));
}

// Where the workers will run, as far as that is known. An empty name is the scheduler's choice.
std::vector<std::string> fetch_nodes(const Context& context, const FleetRecord& record,
                                     const api::WorkerSpec& workers) {
  std::set<std::string> known;
  if (record.last_ready && record.last_ready->workers.pod_template == workers.pod_template) {
    for (const Pod& pod : context.seen.workers) {
      if (pod.ready) known.insert(pod.node);
    }
  }
  std::vector<std::string> nodes{known.begin(), known.end()};
  size_t count = caches_to_fill(workers);
  if (count > 1) {
    // Groups may share nodes. Only while no worker holds GPUs may a Job take some, to add a node.
    const size_t least = context.seen.workers.empty() ? workers.topology().pods_per_replica : 1;
    count = std::clamp(context.lookups.ask(cluster::AskGpuNodes{workers}).size(), least, count);
  }
  nodes.resize(std::max(nodes.size(), count));
  return nodes;
}

// A cache that is filled on a node without GPUs may be out of the workers' reach for good, as when
// its claim binds to its first consumer.
workloads::PrefetchPlace place_of(const Context& context, const api::WorkerSpec& workers,
                                  const Prefetch& prefetch) {
  if (!prefetch.node.empty()) return {.nodes = {prefetch.node}};
  workloads::PrefetchPlace place{.other_than = prefetch.fetched_on};
  if (workers.gpus.cpu_only() || !workloads::fills_cache(workers)) return place;
  for (const cluster::GpuNode& node : context.lookups.ask(cluster::AskGpuNodes{workers})) {
    if (std::ranges::count(place.other_than, node.name) == 0) place.nodes.push_back(node.name);
  }
  place.takes_gpus = place.nodes.empty() && !workers.gpus.claim && context.seen.workers.empty();
  return place;
}

void note_commit(const Pod* pod, const api::Model& model, FleetRecord& record) {
  if (pod == nullptr || !pod->exit) return;
  const std::string_view commit = trim(pod->exit->message);
  if (is_commit(commit)) record.model_commits.emplace(model_key(model), commit);
}

std::string name_for_hash(std::string_view layout_name, std::string_view hash) {
  return api::child_name(layout_name, fmt::format("fetch-{}", hash));
}

// Its `job` is empty if every node has finished.
std::optional<Prefetch> progress_of(const Context& context, const FleetRecord& record,
                                    const NamedWorkers& layout) {
  if (std::ranges::count(record.prefetched, download_key(layout.workers)) > 0) return std::nullopt;
  Prefetch prefetch{.layout = layout};
  for (const std::string& node : fetch_nodes(context, record, layout.workers)) {
    const bool is_further = node.empty() && !prefetch.done.empty();
    const std::string place = is_further ? fmt::format("/{}", prefetch.done.size()) : node;
    const std::string name =
        prefetch_name(context.layout.name, api::revision(layout.workers) + place);
    const Job* job = context.seen.find_job(name);
    if (job != nullptr && job->succeeded) {
      prefetch.done.push_back(name);
      if (const Pod* pod = context.seen.pod_of_job(name)) prefetch.fetched_on.push_back(pod->node);
      continue;
    }
    prefetch.job = name;
    prefetch.node = node;
    if (job != nullptr) prefetch.failure = job_failure(context, record, *job);
    if (const auto& refusal = context.seen.refusal; refusal && refusal->name == name) {
      prefetch.failure = refusal;
    }
    break;
  }
  return prefetch;
}

void note_fetch(const Context& context, const NamedWorkers& layout, FleetRecord& record) {
  const std::optional<Prefetch> prefetch = progress_of(context, record, layout);
  if (!prefetch) return;
  for (const std::string& job : prefetch->done) {
    note_commit(context.seen.pod_of_job(job), layout.workers.model, record);
  }
  if (prefetch->job.empty()) record.prefetched.push_back(download_key(layout.workers));
}

// It stands through the retries, until one of them shows that it is getting somewhere.
void note_fetch_failure(const Context& context, const std::optional<Prefetch>& prefetch,
                        FleetRecord& record) {
  auto& noted = record.fetch_failure;
  if (!prefetch) return noted.reset();
  const std::string fetched_for = identity(prefetch->layout.workers);
  const Pod* pod = context.seen.pod_of_job(prefetch->job);
  const auto is_progressing = [&] {
    return pod != nullptr && pod->ready &&
           context.alarm.has_passed(pod->ready_changed_at + kSignOfProgress);
  };
  if (prefetch->failure) {
    noted = FailedRollout{*prefetch->failure, fetched_for};
  } else if (noted && (noted->identity != fetched_for || is_progressing())) {
    noted.reset();
  }
}

void forget_unused(const Context& context, const NamedWorkers& resting, FleetRecord& record) {
  std::set<std::string> used;
  const auto use = [&](const api::WorkerSpec& workers) {
    used.insert({download_key(workers), model_key(workers.model), workers.engine.image});
  };
  use(resting.workers);
  if (record.last_ready) use(record.last_ready->workers);
  for (const api::Variant& variant : context.layout.variants) use(variant.workers);
  std::erase_if(record.prefetched, [&](const std::string& key) { return !used.contains(key); });
  std::erase_if(record.model_commits, [&](auto& entry) { return !used.contains(entry.first); });
  std::erase_if(record.omitted_flags, [&](auto& entry) { return !used.contains(entry.first); });
}

bool is_useful(const Context& context, const Job& job, const Prefetch& prefetch) {
  if (job.name != prefetch.job) return std::ranges::count(prefetch.done, job.name) > 0;
  return !job.failure || !context.alarm.has_passed(job.failure->since + kPrefetchRetry);
}

}  // namespace

std::string model_key(const api::Model& model) {
  return fmt::format("{}@{}", model.source, model.revision.value_or(""));
}

std::string prefetch_name(std::string_view layout_name, std::string_view purpose) {
  return name_for_hash(layout_name, short_hash(purpose, kNameDigits));
}

bool is_prefetch_name(std::string_view layout_name, std::string_view job) {
  return job.size() > kNameDigits &&
         job == name_for_hash(layout_name, job.substr(job.size() - kNameDigits));
}

void note_fetches(const Context& context, const NamedWorkers& resting, FleetRecord& record) {
  forget_unused(context, resting, record);
  // With nothing to stop and nothing to share, the first workers may as well pull for themselves.
  if (!record.last_ready && !workloads::fills_cache(resting.workers)) {
    record.prefetched = {download_key(resting.workers)};
  }
  note_fetch(context, resting, record);
  for (const api::Variant& variant : context.layout.variants) {
    note_fetch(context, {variant.name, variant.workers}, record);
  }
  note_fetch_failure(context, next_prefetch(context, record, resting), record);
}

std::optional<Prefetch> next_prefetch(const Context& context, const FleetRecord& record,
                                      const NamedWorkers& layout) {
  std::optional<Prefetch> prefetch = progress_of(context, record, layout);
  return prefetch && !prefetch->job.empty() ? prefetch : std::nullopt;
}

void add_prefetch_actions(cluster::Actions& actions, const Context& context,
                          const FleetRecord& record, const std::optional<Prefetch>& prefetch) {
  for (const Job& job : context.seen.jobs) {
    if (job.terminating || job.orphan || job.component == api::kBenchComponent) continue;
    if (!prefetch || !is_useful(context, job, *prefetch)) actions.push_back(deletion_of(job));
  }
  if (!prefetch || context.seen.find_job(prefetch->job) != nullptr) return;
  api::WorkerSpec workers = prefetch->layout.workers;
  const workloads::PrefetchPlace place = place_of(context, workers, *prefetch);
  if (auto commit = model_commit(record, workers.model); !commit.empty()) {
    workers.model.revision = std::move(commit);
  }
  using enum Prefetch::Purpose;
  actions.push_back(
      {cluster::Action::Verb::kCreate,
       prefetch->purpose == kFetch
           ? workloads::prefetch_job(context.site, prefetch->job, workers, place, kPrefetchDeadline)
           : workloads::probe_job(context.site, prefetch->job, workers, place,
                                  prefetch->purpose == kConfig)});
}

bool is_commit(std::string_view revision) {
  return revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == revision.npos;
}

std::string model_commit(const FleetRecord& record, const api::Model& model) {
  const auto found = record.model_commits.find(model_key(model));
  return found == record.model_commits.end() ? "" : found->second;
}

}  // namespace relayout::fleet
