// A local copy of some objects, kept current by list and watch.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "base/json.h"
#include "base/mutex.h"
#include "kube/client.h"
#include "kube/object.h"

namespace relayout::kube {

struct InformerOptions {
  Selection selection;
  // Groups objects for find() and on_change. The default is "namespace/name".
  std::function<std::string(const Json&)> key;
  // A cluster without this API has no such objects, and is asked again each minute.
  bool may_be_unserved = false;

  // These run on the informer's thread with no lock held, so they may read the cache, which
  // already shows the change. They must be quick, and not throw.
  //
  // Something under the key came, changed or went. Changes may be merged or skipped.
  std::function<void(const std::string& key)> on_change;
  // After each complete list, even an empty one, and after its on_change calls.
  std::function<void()> on_synced;
  // A list or watch failed; it is logged, and tried again.
  std::function<void()> on_failure;
};

// Thread-safe. Objects are held as text, at a fraction of the memory, and without managedFields.
class Cache {
 public:
  struct Entry {
    std::string key;
    std::string resource_version;
    std::string text;
  };
  using Entries = std::map<std::string, Entry>;  // By "namespace/name".

  // Each returns the keys under which something changed.
  std::vector<std::string> put(const std::string& id, Entry entry);
  std::vector<std::string> erase(const std::string& id);
  std::vector<std::string> replace(Entries entries);

  std::vector<ObjectPtr> find(const std::string& key) const;
  std::vector<ObjectPtr> all() const;
  size_t size() const;

 private:
  mutable Mutex mutex_;
  Entries entries_ GUARDED_BY(mutex_);
  std::set<std::pair<std::string, std::string>> index_ GUARDED_BY(mutex_);  // Key, then id.
};

struct MustList {};
struct Watching {
  std::string resource_version;
};
struct Unserved {};
using WatchState = std::variant<MustList, Watching, Unserved>;

struct WatchStep {
  WatchState next;
  std::string failure;       // Names the stage.
  bool no_listener = false;  // That failure cost the server nothing.
};

// One list, or one watch until it ends. Never throws.
WatchStep step(const WatchState& state, Client& client, const InformerOptions& options,
               Cache& cache, std::stop_token stop = {});

// How long to wait between steps.
class WatchBackoff {
 public:
  // After the step from `from`, which took `lasted`. Without jitter.
  Duration pause_after(const WatchState& from, const WatchStep& taken, Duration lasted);

 private:
  int failures_ = 0;
  bool just_listed_ = false;
};

// Runs step() on a thread of its own, from construction to destruction. The copy lags the server,
// your own writes included, and keeps what it last knew while the server is away.
class Informer {
 public:
  // Callbacks may run before the constructor returns. The client must outlive the informer.
  Informer(Client& client, InformerOptions options);

  // The first list is in.
  bool synced() const { return synced_; }

  // In order of namespace and name.
  std::vector<ObjectPtr> find(const std::string& key) const { return cache_.find(key); }
  std::vector<ObjectPtr> all() const { return cache_.all(); }
  size_t size() const { return cache_.size(); }

 private:
  void run(const std::stop_token& stop);

  Client& client_;
  InformerOptions options_;
  Cache cache_;
  std::atomic<bool> synced_ = false;
  std::jthread thread_;  // Last, so that it stops first.
};

}  // namespace relayout::kube
