#include "sim/generator.h"

#include <utility>

#include "sim/batch_scheduler.h"
#include "sim/fixed_scheduler.h"

namespace relayout::sim {
namespace {

http::Headers simulated_headers(std::string content_type) {
  return {{"Content-Type", std::move(content_type)}, {"X-Relayout-Simulated", "true"}};
}

void begin_stream(http::Exchange& exchange) {
  exchange.begin(200, simulated_headers("text/event-stream; charset=utf-8"));
}

std::unique_ptr<Scheduler> make_scheduler(const Settings& settings, int64_t pool_tokens) {
  const Knobs& knobs = settings.knobs;
  if (knobs.fixed_timing) return std::make_unique<FixedScheduler>(*knobs.fixed_timing);
  return std::make_unique<BatchScheduler>(settings.shape, pool_tokens, knobs.speed);
}

}  // namespace

http::Response simulated_response(int status, std::string body, std::string content_type) {
  return {status, simulated_headers(std::move(content_type)), std::move(body)};
}

Generator::Generator(http::Loop& loop, const Settings& settings, int64_t pool_tokens)
    : settings_(settings), scheduler_(make_scheduler(settings, pool_tokens)), timer_(loop) {}

void Generator::start(std::shared_ptr<http::Exchange> exchange, const Prompt& prompt,
                      Answer answer) {
  const Seconds now = uptime();
  catch_up(now);

  const uint64_t id = ++last_id_;
  const auto prompt_tokens = static_cast<int>(prompt.tokens.size());
  scheduler_->submit({id, prompt.seed, prompt_tokens, blocks_of(prompt.tokens, prompt.cache_salt),
                      answer.tokens, settings_.knobs.cheats.newest_first},
                     now);
  exchange->on_leave([this, id] {
    scheduler_->cancel(id);
    forget(id);
  });
  // SGLang holds its headers back until the first output.
  if (prompt.stream && !settings_.is_sglang()) begin_stream(*exchange);

  const auto created = std::chrono::floor<std::chrono::seconds>(wall_clock().time_since_epoch());
  open_[id] = {std::move(exchange),
               {.id = id,
                .created = created.count(),
                // SGLang answers under whatever name it was asked for.
                .model = prompt.model.empty() ? settings_.served_name : prompt.model,
                .api = prompt.api,
                .stream = prompt.stream,
                .include_usage = prompt.include_usage,
                .return_token_ids = prompt.return_token_ids,
                .top_logprobs = prompt.top_logprobs,
                .prompt_tokens = prompt_tokens,
                .answer = std::move(answer)}};
  sleep_until_due();
}

void Generator::freeze() {
  frozen_ = true;
  timer_.cancel();
}

void Generator::abort_all() {
  constexpr std::string_view kWhy = "The engine has stopped.";
  freeze();
  for (const auto& [id, open] : std::exchange(open_, {})) {
    if (open.generation.stream) {
      open.exchange->write(error_events(settings_, 500, kWhy));
      open.exchange->end();
    } else {
      open.exchange->reply(simulated_response(500, error_reply(settings_, 500, kWhy)));
    }
  }
  if (on_idle_) std::exchange(on_idle_, {})();
}

void Generator::when_idle(std::function<void()> callback) {
  if (idle()) return callback();
  on_idle_ = std::move(callback);
}

void Generator::catch_up(Seconds now) {
  if (frozen_) return;
  for (const Progress& progress : scheduler_->advance(now)) deliver(progress);
}

void Generator::sleep_until_due() {
  const std::optional<Seconds> due = scheduler_->next_event();
  if (!due || frozen_) return;
  timer_.at(started_ + std::chrono::ceil<http::Clock::duration>(*due), [this] {
    catch_up(uptime());
    sleep_until_due();
  });
}

void Generator::deliver(const Progress& progress) {
  auto& [exchange, generation, sent] = open_.at(progress.id);
  generation.cached_tokens = progress.cached_tokens;
  generation.answer.divergence =
      settings_.knobs.divergence.of(generation.prompt_tokens, generation.cached_tokens);
  const bool finished = progress.generated == generation.answer.tokens;
  if (!finished && progress.generated < settings_.knobs.cheats.held_back_tokens) return;
  if (generation.stream) {
    if (sent == 0 && settings_.is_sglang()) begin_stream(*exchange);
    exchange->write(stream_events(settings_, generation, sent, progress.generated));
    if (finished) exchange->end();
  } else if (finished) {
    exchange->reply(simulated_response(200, whole_reply(settings_, generation)));
  }
  sent = progress.generated;
  if (finished) forget(progress.id);
}

void Generator::forget(uint64_t id) {
  open_.erase(id);
  if (idle() && on_idle_) std::exchange(on_idle_, {})();
}

}  // namespace relayout::sim
