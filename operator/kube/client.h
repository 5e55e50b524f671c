#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "kube/resource.h"
#include "kube/transport.h"

namespace relayout::kube {

// The API server answered, and refused. A plain Error means that no answer came.
class ApiError : public Error {
 public:
  ApiError(int code, std::string reason, std::string_view message, std::string cause = {})
      : Error("{}", message), code_(code), reason_(std::move(reason)), cause_(std::move(cause)) {}

  int code() const { return code_; }
  // As in a Status: "NotFound", "Forbidden", "Invalid"; empty where a proxy answered.
  const std::string& reason() const { return reason_; }

  bool not_found() const { return code_ == 404; }
  bool already_exists() const { return code_ == 409 && reason_ == "AlreadyExists"; }
  // The object changed since it was read: read it again, and plan again.
  bool conflict() const { return code_ == 409 && !already_exists(); }
  // The resource version or page token is too old: list again.
  bool expired() const { return code_ == 410; }
  // Nothing more can be made in the namespace, and all that it holds is about to go.
  bool namespace_is_going() const { return cause_ == "NamespaceTerminating"; }

 private:
  int code_;
  std::string reason_;
  std::string cause_;  // The reason of the first of the Status's details.causes.
};

// Objects of one kind. An empty namespace means all of them.
struct Selection {
  Resource resource;
  std::string namespace_name;
  std::string label_selector;
  std::string field_selector;
};

struct WatchEvent {
  enum class Type { kChanged, kDeleted, kBookmark };
  Type type = Type::kChanged;
  Json object;
};

struct LogOptions {
  std::string container;
  int tail_lines = 200;
  bool previous = false;  // Of the container's last run, after a restart.
};

// Thread-safe. Every call blocks, and reads fresh data. It waits out a few short Retry-After
// replies, and repeats nothing else. Writes return the object as stored.
class Client {
 public:
  // `timeout` limits each request but a watch, and the time spent waiting to repeat it.
  explicit Client(std::shared_ptr<Transport> transport,
                  Duration timeout = std::chrono::seconds(30));

  std::optional<Json> get(const Resource& resource, std::string_view namespace_name,
                          std::string_view name);

  // One snapshot, read in pages. Items get the kind and apiVersion that the server leaves out.
  std::vector<Json> list(const Selection& selection);
  // The same without holding it all; returns the resource version to watch from. After an
  // expired() error, discard the items and start over.
  std::string list_each(const Selection& selection, const std::function<void(Json)>& on_item,
                        const std::stop_token& stop = {});

  // Reports changes after `resource_version` until the server ends the watch, which it does after
  // `timeout` at the latest, or until `stop`. An error inside the stream is thrown as ApiError.
  void watch(const Selection& selection, std::string_view resource_version, Duration timeout,
             const std::function<void(WatchEvent)>& on_event, std::stop_token stop = {});

  // These take the kind, namespace and name from the object, and give a conflict() when it has a
  // metadata.resourceVersion that is no longer current.
  Json create(const Json& object);
  Json update(const Json& object);
  Json update_status(const Json& object);
  // Server-side and forced, as the manager "relayout": fields sent before and omitted now go away.
  Json apply(const Json& object);

  // Throws as create() would, admission included, but stores nothing.
  void try_create(const Json& object);

  // RFC 7386: null removes a field. A metadata.resourceVersion or uid in it is a precondition.
  Json merge_patch(const Resource& resource, std::string_view namespace_name, std::string_view name,
                   const Json& patch);

  // Deletes this very object (by its uid, where it has one), and its dependents in the background.
  // False when it was already gone, or another has taken its name.
  // `grace` takes the place of a Pod's own period, and may shorten one that has begun.
  bool remove(const Json& object, std::optional<Duration> grace = std::nullopt);

  std::string pod_log(std::string_view namespace_name, std::string_view pod,
                      const LogOptions& options);

  // Whether the cluster has this API at all.
  bool serves(const Resource& resource);

 private:
  Response send(Request request);
  Json send_json(Request request);

  std::shared_ptr<Transport> transport_;
  Duration timeout_;
};

}  // namespace relayout::kube
