#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/mutex.h"

namespace relayout::controller {

// The operator's own metrics. Thread-safe.
class Metrics {
 public:
  // What is read off the manager at each scrape.
  struct Levels {
    bool leader = false;
    size_t queue_depth = 0;
    std::map<std::string, size_t> cached_by_kind;
  };

  Metrics();

  // `result` is success, conflict or error.
  void count_reconcile(const std::string& result, double seconds);
  // `code` is the HTTP status, or "none".
  void count_request(const std::string& method, const std::string& code);
  void count_watch_failure(std::string_view kind);

  // Replaces the series of the layouts under `key` with those of their present conditions.
  void show_layouts(const std::string& key,
                    const std::vector<std::shared_ptr<const Json>>& layouts);

  // In Prometheus's text format.
  std::string scrape(const Levels& levels);

 private:
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& reconciles_;
  prometheus::Histogram& reconcile_seconds_;
  prometheus::Family<prometheus::Counter>& requests_;
  prometheus::Family<prometheus::Counter>& watch_failures_;
  prometheus::Gauge& leader_;
  prometheus::Gauge& queue_depth_;
  prometheus::Family<prometheus::Gauge>& cached_;

  Mutex mutex_;
  std::map<std::string, std::vector<prometheus::ClientMetric>> conditions_ GUARDED_BY(mutex_);
};

}  // namespace relayout::controller
