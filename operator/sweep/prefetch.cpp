#include "sweep/prefetch.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "base/encoding.h"
#include "base/text.h"
#include "sweep/health.h"
#include "sweep/intent.h"
#include "sweep/machine.h"
#include "workloads/jobs.h"

namespace relayout::sweep {
namespace {

constexpr size_t kNameDigits = 8;

// Nothing is down while it runs, and a terabyte can take this long.
constexpr Duration kPrefetchDeadline = std::chrono::hours{12};
// A wrong name or a missing token ends a fetch sooner than this.
constexpr Duration kSignOfLife = std::chrono::minutes{1};

std::string commit_key(const api::Model& model) {
  return fmt::format("{}@{}", model.source, model.revision.value_or(""));
}

std::string download_key(const api::WorkerSpec& workers) {
  const auto& speculative = workers.layout.speculative;
  const std::string draft = speculative ? speculative->draft_model.value_or("") : "";
  const Json weights = {commit_key(workers.model), workers.model.cache, draft};
  return short_hash(workers.engine.image + (workloads::fills_cache(workers) ? dump(weights) : ""));
}

bool is_fetched(const Record& record, const api::WorkerSpec& workers) {
  return std::ranges::count(record.prefetched, download_key(workers)) > 0;
}

// Where the workers will run, if that is known; else one Job goes wherever the scheduler puts it.
std::set<std::string> fetch_nodes(const Context& context, const Record& record,
                                  const api::WorkerSpec& workers) {
  std::set<std::string> nodes;
  if (record.last_ready && record.last_ready->workers.pod_template == workers.pod_template) {
    for (const Pod& pod : context.seen.workers) {
      if (pod.ready) nodes.insert(pod.node);
    }
  }
  return nodes.empty() ? std::set<std::string>{""} : nodes;
}

// A cache that is filled on a node without GPUs may be out of the workers' reach for good, as when
// its claim binds to its first consumer.
workloads::PrefetchPlace place_of(const Context& context, const api::WorkerSpec& workers,
                                  const std::string& node) {
  if (!node.empty()) return {.nodes = {node}};
  if (workers.gpus.cpu_only() || !workloads::fills_cache(workers)) return {};
  const Names nodes = context.inquiry.ask(AskGpuNodes{workers});
  return {.nodes = nodes,
          .takes_gpus = nodes.empty() && !workers.gpus.claim && context.seen.workers.empty()};
}

void note_commit(const Pod* pod, const api::Model& model, Record& record) {
  if (pod == nullptr || !pod->exit) return;
  const std::string_view commit = trim(pod->exit->message);
  if (commit.size() == 40 && commit.find_first_not_of("0123456789abcdef") == std::string::npos) {
    record.model_commits.emplace(commit_key(model), commit);
  }
}

std::string prefetch_name(std::string_view layout_name, std::string_view hash) {
  return api::child_name(layout_name, fmt::format("fetch-{}", hash));
}

// One node after another, so that a shared cache is filled once.
std::optional<Prefetch> fetch_layout(const Context& context, Record& record, NamedWorkers layout) {
  if (is_fetched(record, layout.workers)) return std::nullopt;
  Prefetch prefetch{.layout = std::move(layout)};
  const api::WorkerSpec& workers = prefetch.layout.workers;
  for (const std::string& node : fetch_nodes(context, record, workers)) {
    const std::string name =
        prefetch_name(context.layout.name, short_hash(api::revision(workers) + node, kNameDigits));
    const Job* job = context.seen.find_job(name);
    if (job != nullptr && job->succeeded) {
      note_commit(context.seen.pod_of_job(name), workers.model, record);
      prefetch.done.push_back(name);
      continue;
    }
    api::WorkerSpec pinned = workers;
    if (auto commit = model_commit(record, workers.model); !commit.empty()) {
      pinned.model.revision = std::move(commit);
    }
    const auto place =
        job == nullptr ? place_of(context, workers, node) : workloads::PrefetchPlace{};
    prefetch.job = workloads::prefetch_job(context.site, name, pinned, place, kPrefetchDeadline);
    if (job != nullptr) prefetch.failure = job_failure(context, *job);
    if (const auto& refusal = context.seen.refusal; refusal && refusal->name == name) {
      prefetch.failure = Failure{refusal->reason, refusal->message};
    }
    return prefetch;
  }
  record.prefetched.push_back(download_key(workers));
  return std::nullopt;
}

// It stands through the retries, until one of them shows that it is getting somewhere.
void note_fetch_failure(const Context& context, const std::optional<Prefetch>& prefetch,
                        Record& record) {
  auto& noted = record.fetch_failure;
  if (!prefetch) return noted.reset();
  const std::string fetched_for = identity(prefetch->layout.workers);
  const Pod* pod = context.seen.pod_of_job(prefetch->job_name());
  const auto is_thriving = [&] {
    return pod != nullptr && pod->ready &&
           context.alarm.has_passed(pod->unready_since + kSignOfLife);
  };
  if (prefetch->failure) {
    noted = Rejection{*prefetch->failure, fetched_for};
  } else if (noted && (noted->identity != fetched_for || is_thriving())) {
    noted.reset();
  }
}

std::optional<Prefetch> fetch_candidates(const Context& context, Record& record, Sweep& sweep) {
  bool finished_one = false;
  for (const api::Variant& variant : context.layout.variants) {
    if (variant.same_as || sweep.failures.contains(variant.name)) continue;
    if (is_fetched(record, variant.workers)) continue;
    if (auto prefetch = fetch_layout(context, record, {variant.name, variant.workers})) {
      prefetch->for_sweep = true;
      if (!prefetch->failure) return prefetch;
      sweep.failures[variant.name] = *prefetch->failure;
    }
    finished_one = true;
  }
  // That may have taken hours, in which outside requests may have begun.
  if (finished_one) pause_sweep(sweep);
  return std::nullopt;
}

void forget_unused(const Context& context, const NamedWorkers& resting, Record& record) {
  std::set<std::string> used;
  const auto use = [&](const api::WorkerSpec& workers) {
    used.insert({download_key(workers), commit_key(workers.model), workers.engine.image});
  };
  use(resting.workers);
  if (record.last_ready) use(record.last_ready->workers);
  for (const api::Variant& variant : context.layout.variants) use(variant.workers);
  std::erase_if(record.prefetched, [&](const std::string& key) { return !used.contains(key); });
  std::erase_if(record.model_commits, [&](auto& entry) { return !used.contains(entry.first); });
  std::erase_if(record.omitted_flags, [&](auto& entry) { return !used.contains(entry.first); });
}

}  // namespace

bool is_prefetch_name(std::string_view layout_name, std::string_view job) {
  return job.size() > kNameDigits &&
         job == prefetch_name(layout_name, job.substr(job.size() - kNameDigits));
}

std::optional<Prefetch> advance_prefetch(const Context& context, Record& record) {
  const NamedWorkers resting = resting_layout(context.layout, record);
  forget_unused(context, resting, record);
  // With nothing to stop and nothing to share, the first workers may as well pull for themselves.
  if (!record.last_ready && !workloads::fills_cache(resting.workers)) {
    record.prefetched = {download_key(resting.workers)};
  }
  std::optional<Prefetch> prefetch = fetch_layout(context, record, resting);
  note_fetch_failure(context, prefetch, record);
  if (prefetch) return prefetch;

  Sweep* sweep = record.sweep();
  if (sweep == nullptr || !sweep->underway || sweep->phase != Phase::kMeasuring) return {};
  return fetch_candidates(context, record, *sweep);
}

std::string model_commit(const Record& record, const api::Model& model) {
  const auto found = record.model_commits.find(commit_key(model));
  return found == record.model_commits.end() ? "" : found->second;
}

}  // namespace relayout::sweep
