// What the controller saw of one ServingLayout and the objects that it owns.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "results/run.h"
#include "sweep/record.h"

namespace relayout::sweep {

// On a worker Pod: what it holds, and for which pass of which sweep it was started.
inline constexpr char kGpusAnnotation[] = "relayout.dev/gpus";
inline constexpr char kUuidsAnnotation[] = "relayout.dev/gpu-uuids";
inline constexpr char kLaunchAnnotation[] = "relayout.dev/launch";
inline constexpr char kOmittedFlagsAnnotation[] = "relayout.dev/omitted-flags";
// A hash of what was last applied. Unlike the object itself, it holds no server defaults.
inline constexpr char kAppliedAnnotation[] = "relayout.dev/applied";

struct Object {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;
  std::string component;
  std::string applied;
  Time created;
  bool terminating = false;
  // These two are filled in only in Observed::objects.
  bool orphan = false;  // it has the layout's labels and no controller, as after a restore
  std::shared_ptr<const Json> body;
};

// Why a Pod is not running, in Kubernetes' words.
struct Obstacle {
  std::string reason;
  std::string message;
  Time since;  // unset for Pod::waiting: see Record::blocked_since
};

struct Pod : Object {
  std::string node;
  std::string ip;
  bool ready = false;
  Time unready_since;  // or, if it is ready, since when it has been
  bool ended = false;
  std::optional<Time> gone_by;  // the end of its grace period, once it is terminating
  int restarts = 0;             // of its main container, like `image_id` and `exit`
  std::string image_id;
  std::optional<Obstacle> unschedulable;
  std::optional<Obstacle> waiting;  // a container cannot be pulled or created
  std::optional<Obstacle> exit;     // its last, with the end of its log
  int exit_code = 0;
  std::optional<Obstacle> crash_loop;  // of another container, which `reason` names
  std::string rejection;  // why its node would not admit it, in which case it has ended

  std::string job;  // if it belongs to one

  // Of workers.
  std::string image;
  std::vector<std::string> command_line;
  bool admitted = false;    // it has the serving label
  std::string ejected_for;  // the gateway's reason, while it keeps requests from it
  std::optional<Time> drain_by;
  int gpus = 0;
  std::vector<std::string> uuids;
  std::string launch;

  bool serves() const { return ready && admitted && !terminating; }
  std::string url(int port) const;
};

struct Job : Object {
  std::optional<Time> succeeded;
  std::optional<Obstacle> failure;
};

// What a benchmark Job has saved so far.
struct Result {
  std::optional<results::Run> run;
  std::string damage;  // why it cannot be read
};

// The API server would not take an object.
struct Refusal {
  std::string kind;
  std::string name;
  std::string reason;
  std::string message;
  bool over_quota = false;
};

struct Observed {
  Json layout;
  std::optional<Record> record;
  std::string record_damage;    // why the stored record cannot be read
  std::vector<Object> objects;  // all of them, those below too
  std::vector<Pod> workers;
  std::vector<Pod> gateways;
  std::vector<Pod> job_pods;
  std::vector<Job> jobs;
  bool gateway_rolled_out = false;
  std::map<std::string, Result> results;  // by ConfigMap; only while a sweep is being judged
  std::optional<Refusal> refusal;         // of an action from the previous plan

  std::string layout_name() const { return dig_string(layout, {"metadata", "name"}); }

  // Null where there is none.
  const Object* find(std::string_view kind, std::string_view name) const;
  const Job* find_job(std::string_view name) const;
  const Pod* pod_of_job(std::string_view name) const;  // its newest
};

}  // namespace relayout::sweep
