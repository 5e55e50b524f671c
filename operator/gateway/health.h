// Membership without Kubernetes: a fixed list, of which those that answer GET /health are ready.
#pragma once

#include <list>

#include "base/json.h"
#include "gateway/membership.h"
#include "gateway/options.h"
#include "http/client.h"

namespace relayout::gateway {

class HealthChecks {
 public:
  // Calls back on the loop: once every worker has been heard or is late, and then for each change.
  HealthChecks(http::Loop& loop, const Options& options, OnMembership on_change);

 private:
  struct Check {
    Check(http::Loop& loop, const Url& url) : client(loop, url), timer(loop) {}

    http::Client client;
    http::Timer timer;
    std::optional<bool> healthy;
    int misses = 0;  // in a row
    Json models;     // the entries of its /v1/models
    Clock::time_point models_due;
  };

  void run(Check& check);
  void ask_for_models(Check& check, std::function<void()> then);
  void set_health(Check& check, bool healthy, const std::string& why_not);
  void report_soon();
  void report();

  const Options& options_;
  OnMembership on_change_;
  std::list<Check> checks_;
  http::Timer next_report_;
  bool report_is_due_ = false;
  bool reported_ = false;
};

}  // namespace relayout::gateway
