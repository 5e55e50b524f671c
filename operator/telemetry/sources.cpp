#include "telemetry/sources.h"

#include <algorithm>

#include "base/url.h"
#include "http/fetch.h"

namespace relayout::telemetry {
namespace {

std::string without_end_slash(const std::string& url) {
  return url.substr(0, url.find_last_not_of('/') + 1);
}

std::vector<Sample> query_prometheus(const std::string& url, const std::string& query,
                                     Duration timeout) {
  const auto response =
      http::fetch({.url = without_end_slash(url) + "/api/v1/query",
                   .method = "POST",
                   .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                   .body = "query=" + url_escape(query),
                   .timeout = timeout});
  try {
    return parse_query_reply(response.body);
  } catch (const Error& error) {
    throw Error("{} answered with HTTP {}: {}", parse_url(url, {.credentials = true}).to_string(),
                response.status, error.what());
  }
}

std::string get_body(const http::FetchRequest& request) {
  auto response = http::fetch(request);
  if (response.status != 200) throw Error("{} answered with HTTP {}", request.url, response.status);
  return std::move(response.body);
}

}  // namespace

std::string fetch_metrics_page(const std::string& url, Duration timeout) {
  std::string address = without_end_slash(url);
  if (address.find('/', std::string_view("https://").size()) == address.npos) address += "/metrics";
  return get_body({.url = address, .timeout = timeout});
}

protocol::GatewayStatus gateway_status(const std::string& admin_url, const std::string& key,
                                       Duration timeout) {
  const std::string url = admin_url + "/status";
  return protocol::parse_gateway_status(
      get_body({.url = url, .headers = {{"Authorization", "Bearer " + key}}, .timeout = timeout}),
      url);
}

std::vector<std::function<GpuScrape()>> gpu_sources(const results::BenchRequest& request,
                                                    Duration timeout) {
  std::vector<std::function<GpuScrape()>> sources;
  for (const std::string& url : request.dcgm_urls) {
    sources.emplace_back([url, timeout, workers = request.workers] {
      return read_gpus(parse_exposition(fetch_metrics_page(url, timeout), dcgm_metric_names()),
                       workers);
    });
  }
  if (sources.empty() && !request.prometheus_url.empty()) {
    sources.emplace_back([url = request.prometheus_url, timeout, workers = request.workers] {
      return read_gpus(query_prometheus(url, dcgm_query(workers), timeout), workers);
    });
  }
  return sources;
}

std::vector<std::function<EngineReading()>> engine_sources(const results::BenchRequest& request,
                                                           Duration timeout) {
  const engines::Engine& engine = engines::engine_for(request.engine);
  const auto is_follower = [](const results::BenchWorker& worker) { return worker.url.empty(); };
  const std::string loads(std::ranges::any_of(request.workers, is_follower) ? engine.routes.loads
                                                                            : "");
  std::vector<std::function<EngineReading()>> sources;
  for (const results::BenchWorker& worker : request.workers) {
    if (is_follower(worker)) continue;
    sources.emplace_back([url = worker.url, names = engine.metrics, loads, timeout] {
      const std::string page = fetch_metrics_page(url, timeout);
      const EngineReading reading = read_engine(page, names);
      if (loads.empty() || page.find("dp_rank=") == page.npos) return reading;
      return with_loads(reading,
                        get_body({.url = without_end_slash(url) + loads, .timeout = timeout}));
    });
  }
  return sources;
}

}  // namespace relayout::telemetry
