#include "sim/engine_metrics.h"

#include "sim/metrics_page.h"

namespace relayout::sim {
namespace {

double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

// Each of a rank's GPUs repeats its figures, as under --enable-metrics-for-all-schedulers.
void add_sglang_rank(MetricsPage& page, const Settings& settings, int rank, const Load& load,
                     int64_t pool_tokens) {
  const Shape& shape = settings.shape;
  const int draft_tokens = shape.speculation.draft_tokens;
  const double accepted = share_of(load.accepted_tokens, load.drafts);
  for (int gpu = 0; gpu < shape.tensor_parallel * shape.stages; ++gpu) {
    std::string labels = fmt::format(R"({},tp_rank="{}",pp_rank="{}",moe_ep_rank="0")",
                                     MetricsPage::label("model_name", settings.served_name),
                                     rank * shape.tensor_parallel + gpu % shape.tensor_parallel,
                                     gpu / shape.tensor_parallel);
    if (shape.ranks > 1) labels += fmt::format(R"(,dp_rank="{}")", rank);
    page.gauge("sglang:num_running_reqs", labels, load.running);
    page.gauge("sglang:num_queue_reqs", labels, load.waiting);
    page.gauge("sglang:num_used_tokens", labels, load.used_tokens);
    page.gauge("sglang:token_usage", labels, share_of(load.used_tokens, pool_tokens));
    page.gauge("sglang:cache_hit_rate", labels, share_of(load.cached_tokens, load.prompt_tokens));
    page.gauge("sglang:spec_accept_rate", labels, share_of(accepted, draft_tokens));
    page.gauge("sglang:spec_accept_length", labels, load.drafts > 0 ? 1 + accepted : 0);
  }
}

// SGLang counts tokens in its HTTP server, which has no rank.
void add_sglang_tokens(MetricsPage& page, const Settings& settings, std::span<const Load> ranks) {
  const auto total = [&](int64_t Load::* count) {
    int64_t sum = 0;
    for (const Load& load : ranks) sum += load.*count;
    return sum;
  };
  const std::string model = MetricsPage::label("model_name", settings.served_name);
  page.counter("sglang:prompt_tokens_total", model, total(&Load::prompt_tokens));
  page.counter("sglang:generation_tokens_total", model, total(&Load::generated_tokens));
  page.counter("sglang:cached_tokens_total", model + R"(,cache_source="device")",
               total(&Load::cached_tokens));
}

void add_vllm_rank(MetricsPage& page, const Settings& settings, int rank, const Load& load,
                   int64_t pool_tokens) {
  const auto labels = fmt::format(R"(engine="{}",{})", rank,
                                  MetricsPage::label("model_name", settings.served_name));
  page.gauge("vllm:num_requests_running", labels, load.running);
  page.gauge("vllm:num_requests_waiting", labels, load.waiting);
  page.gauge("vllm:kv_cache_usage_perc", labels, share_of(load.used_tokens, pool_tokens));
  page.counter("vllm:num_preemptions_total", labels, 0);
  page.counter("vllm:prompt_tokens_total", labels, load.prompt_tokens);
  page.counter("vllm:generation_tokens_total", labels, load.generated_tokens);
  page.counter("vllm:prefix_cache_queries_total", labels,
               settings.shape.prefix_cache ? load.prompt_tokens : 0);
  page.counter("vllm:prefix_cache_hits_total", labels, load.cached_tokens);
  if (const int draft_tokens = settings.shape.speculation.draft_tokens; draft_tokens > 0) {
    page.counter("vllm:spec_decode_num_drafts_total", labels, load.drafts);
    page.counter("vllm:spec_decode_num_draft_tokens_total", labels, load.drafts * draft_tokens);
    page.counter("vllm:spec_decode_num_accepted_tokens_total", labels, load.accepted_tokens);
  }
}

}  // namespace

std::string engine_metrics(const Settings& settings, std::span<const Load> ranks,
                           int64_t pool_tokens) {
  MetricsPage page;
  if (settings.is_sglang()) add_sglang_tokens(page, settings, ranks);
  const auto add_rank = settings.is_sglang() ? add_sglang_rank : add_vllm_rank;
  for (int rank = 0; rank < std::ssize(ranks); ++rank)
    add_rank(page, settings, rank, ranks[rank], pool_tokens);
  return page.text();
}

}  // namespace relayout::sim
