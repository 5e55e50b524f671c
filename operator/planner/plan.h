// All that the operator decides, as a pure function.
#pragma once

#include "api/status.h"
#include "cluster/action.h"
#include "cluster/context.h"

namespace relayout::planner {

// How the operator was started.
struct Settings {
  std::string image;
  std::string image_pull_policy;
  std::vector<std::string> image_pull_secrets;
  std::string dcgm_service;  // this and the next are the defaults of spec.sweep.telemetry
  std::string prometheus_url;
  std::string instance;  // who reports events
};

// To be carried out in this order. The actions follow from the record, so the controller may stop
// anywhere, and the next plan will have what is left.
struct Plan {
  std::optional<cluster::Question> question;  // if there is one, answer it and plan again instead
  std::optional<Json> record;                 // the ConfigMap, if it must change
  cluster::Actions actions;
  std::optional<api::Status> status;   // none leaves it as it is
  std::optional<Duration> wake_after;  // none at rest
};

Plan plan(const cluster::Observed& seen, const cluster::Answers& answers, const Settings& settings,
          Time now);

}  // namespace relayout::planner
