#include "gateway/health.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "gateway/attempt.h"
#include "gateway/catalog.h"

namespace relayout::gateway {
namespace {

// A busy worker misses a check now and then, and unrouting it moves its conversations for good.
constexpr int kMissesToUnroute = 3;
constexpr auto kFirstHealthReport = std::chrono::seconds(2);
// Workers that come together are reported together, so that conversations move once for all.
constexpr auto kReportDelay = std::chrono::milliseconds(20);
// Adapters are loaded while a worker runs.
constexpr auto kModelsLast = std::chrono::seconds(30);

}  // namespace

HealthChecks::HealthChecks(http::Loop& loop, const Options& options, OnMembership on_change)
    : options_(options), on_change_(std::move(on_change)), next_report_(loop) {
  for (const Url& url : options.workers) run(checks_.emplace_back(loop, url));
  next_report_.after(kFirstHealthReport, [this] { report(); });
}

void HealthChecks::run(Check& check) {
  const http::Timeouts timeouts{.connect = options_.limits.connect_timeout,
                                .total = options_.health_timeout};
  const auto late = Clock::now() + options_.health_timeout;
  check.client.fetch(
      {.target = "/health"}, timeouts, [&, late](const auto& failure, auto response) {
        check.timer.after(options_.health_interval, [&] { run(check); });
        if (failure && is_own_shortage(failure->message)) return;
        if (!failure && response.status == 200) {
          check.misses = 0;
          return ask_for_models(check, [&] { set_health(check, true, ""); });
        }
        check.misses += Clock::now() >= late ? kMissesToUnroute : 1;
        if (check.healthy.value_or(reported_) && check.misses < kMissesToUnroute) return;
        check.models_due = {};  // It may come back as another.
        set_health(check, false,
                   failure ? failure->message
                           : fmt::format("{}: /health answered {}", check.client.url().authority(),
                                         response.status));
      });
}

// One that does not say, as when it wants a key, is taken to serve any model.
void HealthChecks::ask_for_models(Check& check, std::function<void()> then) {
  if (checks_.size() < 2 || Clock::now() < check.models_due) return then();
  check.models_due = Clock::now() + kModelsLast;
  const http::Timeouts timeouts{.total = options_.limits.connect_timeout};
  check.client.fetch({.target = "/v1/models"}, timeouts,
                     [&, then = std::move(then)](const auto& failure, const auto& response) {
                       if (!failure) {
                         Json models = model_entries(response.body);
                         const bool changed = model_keys(models) != model_keys(check.models);
                         check.models = std::move(models);
                         if (changed) report_soon();
                       }
                       if (check.misses == 0) then();
                     });
}

void HealthChecks::set_health(Check& check, bool healthy, const std::string& why_not) {
  if (std::exchange(check.healthy, healthy) == healthy) return;
  if (!healthy) spdlog::warn("worker {}", why_not);
  report_soon();
}

void HealthChecks::report_soon() {
  const auto is_heard = [](const Check& check) { return check.healthy.has_value(); };
  if (!reported_ && !std::ranges::all_of(checks_, is_heard)) return;
  if (!std::exchange(report_is_due_, true)) next_report_.after(kReportDelay, [this] { report(); });
}

void HealthChecks::report() {
  reported_ = true;
  report_is_due_ = false;
  Membership membership;
  std::vector<Json> lists;
  for (const Check& check : checks_) {
    const HostPort& address = check.client.url().address;
    membership.workers.push_back({.name = address.to_string(),
                                  .address = address,
                                  .ready = check.healthy.value_or(true),
                                  .models = model_keys(check.models)});
    lists.push_back(check.models);
  }
  membership.model_list = merged_model_list(lists);
  for (const Url& peer : options_.peers) membership.peers.push_back(peer.address);
  on_change_(membership);
}

}  // namespace relayout::gateway
