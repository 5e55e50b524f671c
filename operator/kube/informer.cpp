#include "kube/informer.h"

#include <spdlog/spdlog.h>

#include <set>

#include "http/blocking.h"
#include "kube/object.h"
#include "kube/timing.h"

namespace relayout::kube {
namespace {

using namespace std::chrono_literals;

// Short, because only its end reveals a connection that a middlebox has silently dropped.
constexpr Duration kWatchLength = 50s;
constexpr Duration kFirstReconnect = 800ms;
constexpr Duration kLongestReconnect = 25s;
// Short, for a gateway meanwhile routes to workers that may have gone.
constexpr Duration kWaitForListener = 3s;

Cache::Entry entry_of(Json object, const InformerOptions& options) {
  drop_managed_fields(object);
  Cache::Entry entry{options.key ? options.key(object) : key_of(object), resource_version(object),
                     dump(object)};
  entry.text.shrink_to_fit();
  return entry;
}

std::vector<ObjectPtr> parse_all(const std::vector<std::string>& texts) {
  std::vector<ObjectPtr> objects;
  objects.reserve(texts.size());
  for (const std::string& text : texts)
    objects.push_back(std::make_shared<Json>(Json::parse(text)));
  return objects;
}

void announce(const InformerOptions& options, const std::vector<std::string>& keys) {
  if (!options.on_change) return;
  for (const std::string& key : keys) options.on_change(key);
}

bool found_no_listener(const std::exception& error) {
  return dynamic_cast<const http::NoListener*>(&error) != nullptr;
}

WatchState list_into(Cache::Entries& entries, Client& client, const InformerOptions& options,
                     const std::stop_token& stop) {
  const auto collect = [&](Json item) {
    Cache::Entry& entry = entries[key_of(item)];
    entry = entry_of(std::move(item), options);
  };
  try {
    return Watching{client.list_each(options.selection, collect, stop)};
  } catch (const ApiError& error) {
    if (error.not_found() && options.may_be_unserved) return Unserved{};
    throw;
  }
}

WatchStep list_step(Client& client, const InformerOptions& options, Cache& cache,
                    const std::stop_token& stop) {
  try {
    Cache::Entries entries;
    WatchState next = list_into(entries, client, options, stop);
    announce(options, cache.replace(std::move(entries)));
    if (options.on_synced) options.on_synced();
    return {std::move(next)};
  } catch (const std::exception& error) {
    return {MustList{},
            fmt::format("cannot list {}: {}", options.selection.resource.plural, error.what()),
            found_no_listener(error)};
  }
}

WatchStep watch_step(Watching watching, Client& client, const InformerOptions& options,
                     Cache& cache, const std::stop_token& stop) {
  const auto apply = [&](WatchEvent event) {
    const std::string id = key_of(event.object);
    const std::string version = resource_version(event.object);
    if (event.type == WatchEvent::Type::kChanged) {
      announce(options, cache.put(id, entry_of(std::move(event.object), options)));
    } else if (event.type == WatchEvent::Type::kDeleted) {
      announce(options, cache.erase(id));
    }
    if (!version.empty()) watching.resource_version = version;
  };
  const auto failure = [&](const std::exception& error) {
    return fmt::format("cannot watch {}: {}", options.selection.resource.plural, error.what());
  };
  try {
    const std::string from = watching.resource_version;
    client.watch(options.selection, from, jittered(kWatchLength), apply, stop);
    return {watching};
  } catch (const ApiError& error) {
    if (error.expired()) return {MustList{}};
    // A list would add to a busy server's load. Any other refusal may be about our version, as
    // after a restore from backup.
    if (error.code() == 429) return {watching, failure(error)};
    return {MustList{}, failure(error)};
  } catch (const BadInput& error) {
    // A resumed watch would bring the same unreadable event again.
    return {MustList{}, failure(error)};
  } catch (const std::exception& error) {
    return {watching, failure(error), found_no_listener(error)};
  }
}

}  // namespace

std::vector<std::string> Cache::put(const std::string& id, Entry entry) {
  const Lock lock(mutex_);
  std::vector<std::string> changed{entry.key};
  if (const auto old = entries_.find(id); old != entries_.end()) {
    index_.erase({old->second.key, id});
    if (old->second.key != entry.key) changed.push_back(old->second.key);
  }
  index_.emplace(entry.key, id);
  entries_[id] = std::move(entry);
  return changed;
}

std::vector<std::string> Cache::erase(const std::string& id) {
  const Lock lock(mutex_);
  const auto old = entries_.extract(id);
  if (!old) return {};
  index_.erase({old.mapped().key, id});
  return {old.mapped().key};
}

std::vector<std::string> Cache::replace(Entries entries) {
  const Lock lock(mutex_);
  std::set<std::string> changed;
  const auto note_differences = [&](const Entries& one, const Entries& other) {
    for (const auto& [id, entry] : one) {
      const auto twin = other.find(id);
      if (twin == other.end() || twin->second.resource_version != entry.resource_version) {
        changed.insert(entry.key);
      }
    }
  };
  note_differences(entries_, entries);
  note_differences(entries, entries_);
  entries_ = std::move(entries);
  index_.clear();
  for (const auto& [id, entry] : entries_) index_.emplace(entry.key, id);
  return {changed.begin(), changed.end()};
}

std::vector<ObjectPtr> Cache::find(const std::string& key) const {
  std::vector<std::string> texts;
  {
    const Lock lock(mutex_);
    for (auto at = index_.lower_bound({key, ""}); at != index_.end() && at->first == key; ++at) {
      texts.push_back(entries_.at(at->second).text);
    }
  }
  return parse_all(texts);
}

std::vector<ObjectPtr> Cache::all() const {
  std::vector<std::string> texts;
  {
    const Lock lock(mutex_);
    for (const auto& [id, entry] : entries_) texts.push_back(entry.text);
  }
  return parse_all(texts);
}

size_t Cache::size() const {
  const Lock lock(mutex_);
  return entries_.size();
}

WatchStep step(const WatchState& state, Client& client, const InformerOptions& options,
               Cache& cache, std::stop_token stop) {
  if (const auto* watching = std::get_if<Watching>(&state)) {
    return watch_step(*watching, client, options, cache, stop);
  }
  return list_step(client, options, cache, stop);
}

Duration WatchBackoff::pause_after(const WatchState& from, const WatchStep& taken,
                                   Duration lasted) {
  const bool watched = std::holds_alternative<Watching>(from);
  const bool follows_list = std::exchange(just_listed_, !watched);
  if (watched && lasted > kLongestReconnect) failures_ = 0;
  if (taken.no_listener) return kWaitForListener;
  if (taken.failure.empty()) {
    if (std::holds_alternative<Unserved>(taken.next)) return kWatchLength;
    // An old version expires at once after an outage, which says nothing against the server. But
    // one that ends every watch at once must not be asked again at full speed.
    const bool expired = std::holds_alternative<MustList>(taken.next) && !follows_list;
    if (!watched || expired || lasted >= kFirstReconnect) return Duration::zero();
  }
  return back_off(failures_++, kFirstReconnect, kLongestReconnect);
}

Informer::Informer(Client& client, InformerOptions options)
    : client_(client), options_(std::move(options)) {
  options_.on_synced = [this, then = std::move(options_.on_synced)] {
    synced_ = true;
    if (then) then();
  };
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Informer::run(const std::stop_token& stop) {
  WatchState state;
  WatchBackoff backoff;
  while (true) {
    const Instant started = Clock::now();
    const WatchStep taken = step(state, client_, options_, cache_, stop);
    if (stop.stop_requested()) return;
    if (!taken.failure.empty()) {
      spdlog::warn("{}", taken.failure);
      if (options_.on_failure) options_.on_failure();
    }
    const auto lasted = std::chrono::floor<Duration>(Clock::now() - started);
    if (!sleep_for(jittered(backoff.pause_after(state, taken, lasted)), stop)) return;
    state = taken.next;
  }
}

}  // namespace relayout::kube
