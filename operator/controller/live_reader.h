// Reads one layout's objects from the API server, at a cost that does not grow with its namespace.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "controller/cached.h"
#include "kube/client.h"

namespace relayout::controller {

struct ChildName {
  std::string_view kind;  // Of a kube::Resource, so it lives for ever.
  std::string name;

  auto operator<=>(const ChildName&) const = default;
};
using ChildNames = std::set<ChildName>;

// A list by label makes the API server scan the whole namespace, so this lists a layout's objects
// only when it first meets it. From then on it knows their names, being their only maker, and gets
// by name those that decisions rest on and those on which the cache may lag. The rest come from the
// cache. Forgetting is always safe: it leads to a list.
//
// Thread-safe, for different layouts.
class LiveReader {
 public:
  explicit LiveReader(kube::Client& client) : client_(client) {}

  // What `cached` will be once it has caught up. Its layout is null once gone.
  Cached read(const Cached& cached);

  // Call it before each write of a child, which may land even if its reply does not come.
  void expect_change(const Json& layout, const Json& child);

  void forget(const std::string& key);

 private:
  struct Memory {
    std::string uid;
    ChildNames lagging;
  };

  std::optional<ChildNames> recall(const Json& layout);
  void remember(const Json& layout, ChildNames lagging);

  kube::Client& client_;
  Mutex mutex_;
  std::map<std::string, Memory> memories_ GUARDED_BY(mutex_);  // By layout_key().
};

}  // namespace relayout::controller
