#include "controller/metrics.h"

#include <prometheus/text_serializer.h>

#include "api/status.h"
#include "base/version.h"
#include "kube/object.h"

namespace relayout::controller {
namespace {

template <typename Builder>
auto& family(Builder builder, prometheus::Registry& registry, const std::string& name,
             const std::string& help) {
  return builder.Name("relayout_" + name).Help(help).Register(registry);
}

}  // namespace

Metrics::Metrics()
    : reconciles_(family(prometheus::BuildCounter(), registry_, "operator_reconciles_total",
                         "Passes over a layout, by result.")),
      reconcile_seconds_(
          family(prometheus::BuildHistogram(), registry_, "operator_reconcile_duration_seconds",
                 "How long a pass over a layout takes.")
              .Add({}, prometheus::Histogram::BucketBoundaries{0.001, 0.005, 0.025, 0.1, 0.25, 0.5,
                                                               1, 2.5, 10, 30})),
      requests_(family(prometheus::BuildCounter(), registry_, "operator_api_requests_total",
                       "Requests to the API server other than watches and the lease's.")),
      watch_failures_(family(prometheus::BuildCounter(), registry_, "operator_watch_failures_total",
                             "Lists and watches that failed, leaving the cache behind.")),
      leader_(family(prometheus::BuildGauge(), registry_, "operator_leader",
                     "1 while this replica holds the lease.")
                  .Add({})),
      queue_depth_(family(prometheus::BuildGauge(), registry_, "operator_queue_depth",
                          "Layouts that wait for a pass.")
                       .Add({})),
      cached_(family(prometheus::BuildGauge(), registry_, "operator_cached_objects",
                     "Objects in the cache.")) {
  family(prometheus::BuildGauge(), registry_, "operator_build_info", "Always 1.")
      .Add({{"version", std::string(version())}})
      .Set(1);
  // A series that first appears at 1 shows no increase.
  for (const char* result : {"success", "conflict", "error"}) reconciles_.Add({{"result", result}});
}

void Metrics::count_reconcile(const std::string& result, double seconds) {
  reconciles_.Add({{"result", result}}).Increment();
  reconcile_seconds_.Observe(seconds);
}

void Metrics::count_request(const std::string& method, const std::string& code) {
  requests_.Add({{"method", method}, {"code", code}}).Increment();
}

void Metrics::count_watch_failure(std::string_view kind) {
  watch_failures_.Add({{"kind", std::string(kind)}}).Increment();
}

void Metrics::show_layouts(const std::string& key,
                           const std::vector<std::shared_ptr<const Json>>& layouts) {
  std::vector<prometheus::ClientMetric> series;
  for (const auto& layout : layouts) {
    for (const api::Condition& condition : api::read_status(*layout).conditions) {
      prometheus::ClientMetric& one = series.emplace_back();
      // Prometheus gives "namespace" the scraped Pod's own.
      one.label = {{"layout_namespace", kube::namespace_name(*layout)},
                   {"layout", kube::name(*layout)},
                   {"type", std::string{name_of(condition.type)}},
                   {"reason", std::string{name_of(condition.reason)}}};
      one.gauge.value = condition.holds() ? 1 : 0;
    }
  }
  const Lock lock(mutex_);
  conditions_.erase(key);
  if (!series.empty()) conditions_.emplace(key, std::move(series));
}

std::string Metrics::scrape(const Levels& levels) {
  leader_.Set(levels.leader ? 1 : 0);
  queue_depth_.Set(static_cast<double>(levels.queue_depth));
  for (const auto& [kind, count] : levels.cached_by_kind) {
    cached_.Add({{"kind", kind}}).Set(static_cast<double>(count));
  }
  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  families.push_back({"relayout_layout_condition", "1 while a layout's condition is True, else 0.",
                      prometheus::MetricType::Gauge});
  {
    const Lock lock(mutex_);
    auto& all = families.back().metric;
    for (const auto& [key, series] : conditions_)
      all.insert(all.end(), series.begin(), series.end());
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace relayout::controller
