// The API server of a World. The operator talks to it; a test reads and edits `objects` in place,
// as the rest of the cluster would, and can make any write fail.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "controller/cached.h"
#include "kube/transport.h"

namespace relayout::controller {

struct TransportWithoutWatches : kube::Transport {
  kube::Response watch(const std::string&, Duration, const kube::LineHandler&,
                       std::stop_token) final {
    throw Error("the reconciler does not watch");
  }
};

// The patch that starts a Pod's grace period.
Json deletion_mark(Time now, int64_t grace_seconds);

class TestApi : public TransportWithoutWatches {
 public:
  kube::Response send(const kube::Request& request) final;

  Json& add(Json object);
  // Unlike add(), it keeps the object's identity.
  void put(const Json& object) { objects[path_of(object)] = object; }
  Json* find(const std::string& kind, const std::string& name);
  std::vector<Json*> all(const std::string& kind, const std::string& component = "");
  // What informers that have caught up would hold.
  Cached cache_of(const Json& layout) const;
  void erase(const Json& object) { objects.erase(path_of(object)); }
  void touch(Json& object) { object["metadata"]["resourceVersion"] = std::to_string(++version_); }
  // Lets the operator see what a test has done to `objects`.
  virtual void publish() {}

  std::string namespace_name = "prod";
  std::map<std::string, Json> objects;      // by path
  std::map<std::string, std::string> logs;  // by Pod name
  std::set<std::string> has_restarted;      // Pods whose log is now that of their previous run
  Time now = parse_time("2027-01-01T00:00:00Z");
  int writes = 0;
  // Called around each write with its number, from 1. Either may throw.
  std::function<void(int)> before_write = [](int) {};
  std::function<void(int)> after_write = [](int) {};

  // A message refuses the object. Only the fake server asks.
  std::function<std::string(const Json&)> admission = [](const Json&) { return ""; };

 protected:
  struct Target {
    std::string path;  // of the object, or of the collection for a list
    std::string query;
    bool is_status = false;
    bool is_dry_run = false;
  };

  static std::string path_of(const Json& object);

  virtual kube::Response read(const kube::Request& request, const Target& target) = 0;
  virtual kube::Response write(const kube::Request& request, const Target& target) = 0;

 private:
  int version_ = 0;
};

}  // namespace relayout::controller
