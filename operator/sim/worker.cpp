#include "sim/worker.h"

#include <spdlog/spdlog.h>

#include "base/random.h"
#include "base/text.h"
#include "sim/context.h"
#include "sim/engine_metrics.h"

namespace relayout::sim {
namespace {

using namespace std::chrono_literals;

// Both engines close idle connections this soon, which a client's pool must survive.
constexpr auto kKeepAlive = 5s;
// Lets the last bytes of the last stream leave before the process does.
constexpr auto kExitLinger = 100ms;

http::Response event_stream(std::string events) {
  return simulated_response(200, std::move(events), "text/event-stream; charset=utf-8");
}

http::Response aborted_reply(const Settings& settings, const Prompt& prompt) {
  const Generation generation{.model = settings.served_name,
                              .api = prompt.api,
                              .stream = prompt.stream,
                              .include_usage = prompt.include_usage,
                              .prompt_tokens = static_cast<int>(prompt.tokens.size()),
                              .answer = {.tokens = 0, .finish_reason = "abort"}};
  return prompt.stream ? event_stream(stream_events(settings, generation, 0, 0))
                       : simulated_response(200, whole_reply(settings, generation));
}

std::optional<Api> api_of(const http::Request& request) {
  if (request.path() == "/v1/chat/completions") return Api::kChat;
  if (request.path() == "/v1/completions") return Api::kCompletions;
  if (request.path() == "/v1/responses") return Api::kResponses;
  return std::nullopt;
}

bool is_route(const http::Request& request, std::string_view method, std::string_view path) {
  return request.method == method && request.path() == path;
}

http::Response ok(const Json& body) { return simulated_response(200, dump(body)); }

Json body_of(const http::Request& request) { return parse_json(request.body, "the request body"); }

std::optional<int> asked_rank(const Settings& settings, const http::Request& request,
                              const Json& body) {
  const std::string_view header = request.header("X-Data-Parallel-Rank");
  std::optional<int64_t> rank = to_number<int64_t>(header);
  if (!rank && settings.is_sglang()) {
    if (!header.empty()) throw BadInput("X-Data-Parallel-Rank is not a whole number.");
    const Json& field = dig(body, {"routed_dp_rank"});
    if (field.is_number_integer()) rank = field.get<int64_t>();
  }
  if (!rank) return std::nullopt;
  const int ranks = settings.shape.ranks;
  if (*rank >= 0 && *rank < ranks) return static_cast<int>(*rank);
  if (settings.is_sglang()) throw BadInput("routed_dp_rank={} out of range [0, {})", *rank, ranks);
  throw LateRefusal("data_parallel_rank {} is out of range [0, {}).", *rank, ranks);
}

// That of the release whose flags the simulator takes.
std::string engine_version(const Settings& settings) {
  const std::string_view image = engines::engine_for(settings.engine).image;
  return fmt::format("{}+simulated", image.substr(image.rfind(":v") + 2));
}

Json model_list(const Settings& settings) {
  const Json model = {{"id", settings.served_name},
                      {"object", "model"},
                      {"created", 0},
                      {"owned_by", settings.is_sglang() ? "sglang" : "vllm"},
                      {"root", settings.model},
                      {"max_model_len", settings.context_length}};
  return {{"object", "list"}, {"data", Json::array({model})}};
}

Json tokenization(const Settings& settings, const Json& body) {
  const Prompt prompt =
      read_prompt(body.contains("messages") ? Api::kChat : Api::kCompletions, body);
  return {{"tokens", prompt.tokens},
          {"count", prompt.tokens.size()},
          {"max_model_len", settings.context_length}};
}

}  // namespace

Worker::Worker(http::Loop& loop, Settings settings, MemoryPlan memory, Exit exit)
    : loop_(loop),
      settings_(std::move(settings)),
      memory_(std::move(memory)),
      exit_(std::move(exit)),
      generator_(loop, settings_, memory_.pool_tokens),
      server_(loop, settings_.address, [this](const auto& exchange) { handle(exchange); },
              {.idle_timeout = kKeepAlive}) {}

void Worker::terminate() {
  const auto leave = [this] { exit_(0); };
  if (hung_) return leave();
  draining_ = true;
  if (const auto timeout = settings_.shutdown_timeout) {
    loop_.after(*timeout, [this] { generator_.abort_all(); });
  }
  generator_.when_idle([this, leave] { loop_.after(kExitLinger, leave); });
}

void Worker::handle(const std::shared_ptr<http::Exchange>& exchange) {
  const http::Request& request = exchange->request();
  // A GPU reports on itself whatever state its engine is in.
  if (is_route(request, "GET", kGpuReportRoute)) return exchange->reply(ok(gpu_report()));
  // The callback keeps the exchange open until the client gives up.
  if (hung_) return exchange->on_leave([exchange] {});
  if (!is_allowed(request)) {
    return exchange->reply(simulated_response(401, R"({"error":"Unauthorized"})"));
  }
  try {
    const std::optional<Api> api = api_of(request);
    if (!api) return exchange->reply(describe(request));
    if (request.method == "POST") return generate(exchange, *api);
    exchange->reply(simulated_response(405, R"({"detail":"Method Not Allowed"})"));
  } catch (const LateRefusal& error) {
    const Json body = body_of(request);
    const bool include_usage = dig(body, {"stream_options", "include_usage"}) == true;
    exchange->reply(dig(body, {"stream"}) == true
                        ? event_stream(error_events(settings_, 400, error.what(), include_usage))
                        : refusal(400, error.what()));
  } catch (const BadInput& error) {
    exchange->reply(refusal(400, error.what()));
  }
}

bool Worker::is_allowed(const http::Request& request) const {
  const std::string_view path = request.path();
  const bool is_open = settings_.is_sglang()
                           ? path.starts_with("/health") || path.starts_with("/metrics")
                           : !path.starts_with("/v1");
  return settings_.api_key.empty() || is_open ||
         request.header("Authorization") == "Bearer " + settings_.api_key;
}

void Worker::generate(const std::shared_ptr<http::Exchange>& exchange, Api api) {
  const Json body = body_of(exchange->request());
  const Prompt prompt = as_read(read_prompt(api, body), settings_.knobs.cheats);
  if (draining_ && !settings_.is_sglang()) {
    // Its tokenizer has stopped. Token ids get as far as the scheduler, which aborts them.
    return exchange->reply(dig(body, {"prompt"}).is_array()
                               ? aborted_reply(settings_, prompt)
                               : refusal(500, "The server is shutting down."));
  }
  if (!settings_.is_sglang() && !prompt.model.empty() && prompt.model != settings_.served_name) {
    return exchange->reply(
        refusal(404, fmt::format("The model `{}` does not exist.", prompt.model)));
  }
  if (settings_.is_sglang() && api == Api::kChat && prompt.stream && prompt.return_token_ids) {
    throw BadInput("return_token_ids does not work in a chat stream");
  }
  if (prompt.top_logprobs && settings_.knobs.logprobs == Logprobs::kRefused) {
    throw BadInput("The simulator was asked to refuse log-probabilities.");
  }
  const std::optional<int> rank = asked_rank(settings_, exchange->request(), body);
  const int limit = answer_limit(prompt, settings_, memory_.pool_tokens);
  Answer answer = plan_answer(prompt, settings_, limit);

  count_request();
  if (failing_ || is_among(settings_.knobs.error_share, requests_)) {
    return exchange->reply(refusal(500, "The simulator was asked to fail this request."));
  }
  answer.blank = is_among(settings_.knobs.empty_share, requests_);
  answer.noise = settings_.knobs.logit_noise;
  answer.noise_seed = draw(server_.port(), requests_);
  cheat(answer, prompt, settings_.knobs.cheats, requests_, limit);
  generator_.start(exchange, prompt, std::move(answer), rank);
}

http::Response Worker::describe(const http::Request& request) {
  if (is_route(request, "GET", "/health")) {
    // vLLM looks healthy while it drains, and turns requests away. SGLang does the opposite.
    return simulated_response(warming_up_ || (draining_ && settings_.is_sglang()) ? 503 : 200, "");
  }
  if (is_route(request, "GET", "/v1/models")) return ok(model_list(settings_));
  if (is_route(request, "POST", "/tokenize")) return ok(tokenization(settings_, body_of(request)));
  if (is_route(request, "GET", "/metrics") && settings_.metrics) {
    return simulated_response(200,
                              engine_metrics(settings_, generator_.loads(), memory_.pool_tokens),
                              "text/plain; version=0.0.4; charset=utf-8");
  }
  if (settings_.is_sglang()) {
    if (auto response = describe_sglang(request)) return std::move(*response);
  } else if (is_route(request, "GET", "/version")) {
    return ok({{"version", engine_version(settings_)}});
  }
  return simulated_response(404, R"({"detail":"Not Found"})");
}

std::optional<http::Response> Worker::describe_sglang(const http::Request& request) {
  if (is_route(request, "GET", "/health_generate")) return describe({.target = "/health"});
  if (is_route(request, "POST", "/v1/tokenize")) {
    return ok(tokenization(settings_, body_of(request)));
  }
  if (is_route(request, "POST", "/flush_cache")) {
    if (!generator_.idle())
      return refusal(400, "The cache is not flushed while requests are open.");
    generator_.flush_cache();
    return simulated_response(200, "Cache flushed.\n", "text/plain");
  }
  if (is_route(request, "GET", "/v1/loads")) {
    Json loads = Json::array();
    for (const Load& load : generator_.loads()) {
      loads.push_back(
          {{"dp_rank", loads.size()},
           {"num_running_reqs", load.running},
           {"num_waiting_reqs", load.waiting},
           {"token_usage", 1.0 * load.used_tokens / std::max<int64_t>(memory_.pool_tokens, 1)},
           {"max_total_num_tokens", memory_.pool_tokens},
           {"max_running_requests", settings_.shape.slots}});
    }
    return ok({{"version", engine_version(settings_)}, {"loads", loads}});
  }
  if (is_route(request, "GET", "/server_info") || is_route(request, "GET", "/model_info")) {
    return ok({{"version", engine_version(settings_)},
               {"model_path", settings_.model},
               {"served_model_name", settings_.served_name},
               {"tp_size", settings_.shape.gpus_per_stage()},
               {"attn_dp_size", settings_.shape.ranks},
               {"pp_size", settings_.shape.stages},
               {"max_running_requests", int64_t{settings_.shape.slots} * settings_.shape.ranks},
               {"max_total_num_tokens", memory_.pool_tokens},
               {"context_length", settings_.context_length}});
  }
  return std::nullopt;
}

http::Response Worker::refusal(int status, std::string_view message) const {
  return simulated_response(status, error_reply(settings_, status, message));
}

GpuReport Worker::gpu_report() const {
  double busy = 0;
  double computing = 0;
  for (const Load& load : generator_.loads()) {
    busy += load.busy_share / settings_.shape.ranks;
    computing += load.compute_share / settings_.shape.ranks;
  }
  return {.gpus = settings_.gpus_in_pod,
          .used_bytes = memory_.used_bytes,
          .utilization_percent = 100 * busy,
          .power_watts = kIdleWatts + kComputeWatts * computing,
          .ecc_errors = ecc_errors_};
}

void Worker::count_request() {
  const Knobs& knobs = settings_.knobs;
  on_trigger(knobs.fail_after, [this] { failing_ = true; });
  on_trigger(knobs.ecc_after, [this] { ++ecc_errors_; });
  on_trigger(knobs.hang_after, [this] {
    hung_ = true;
    generator_.freeze();
  });
  on_trigger(knobs.crash_after, [this] {
    spdlog::critical("RuntimeError: CUDA error: an illegal memory access was encountered");
    generator_.freeze();
    exit_(1);
  });
  ++requests_;
}

void Worker::on_trigger(const std::optional<Trigger>& trigger, std::function<void()> fault) {
  if (!trigger) return;
  if (const auto* delay = std::get_if<Duration>(&*trigger)) {
    if (requests_ == 0) loop_.after(*delay, std::move(fault));
  } else if (requests_ == std::get<int64_t>(*trigger)) {
    fault();
  }
}

}  // namespace relayout::sim
