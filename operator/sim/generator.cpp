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
    : settings_(settings), timer_(loop) {
  while (std::ssize(ranks_) < settings.shape.ranks)
    ranks_.push_back(make_scheduler(settings, pool_tokens));
}

void Generator::start(std::shared_ptr<http::Exchange> exchange, const Prompt& prompt, Answer answer,
                      std::optional<int> rank) {
  const Seconds now = uptime();
  catch_up(now);

  const uint64_t id = ++last_id_;
  const auto prompt_tokens = static_cast<int>(prompt.tokens.size());
  Scheduler& scheduler = *ranks_.at(rank ? static_cast<size_t>(*rank) : choose_rank());
  scheduler.submit({id, prompt.seed, prompt_tokens, blocks_of(prompt.tokens, prompt.cache_salt),
                    answer.tokens, settings_.knobs.cheats.newest_first},
                   now);
  exchange->on_leave([this, id, &scheduler] {
    scheduler.cancel(id);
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

// SGLang's ranks take turns. vLLM takes the one with the fewest requests, and turns break ties.
size_t Generator::choose_rank() {
  const auto requests_on = [&](size_t rank) {
    const Load load = ranks_[rank]->load();
    return load.running + load.waiting;
  };
  const size_t first = turn_++ % ranks_.size();
  if (settings_.is_sglang()) return first;
  size_t best = first;
  for (size_t step = 1; step < ranks_.size(); ++step) {
    const size_t rank = (first + step) % ranks_.size();
    if (requests_on(rank) < requests_on(best)) best = rank;
  }
  return best;
}

std::vector<Load> Generator::loads() const {
  std::vector<Load> loads;
  loads.reserve(ranks_.size());
  for (const auto& rank : ranks_) loads.push_back(rank->load());
  return loads;
}

void Generator::flush_cache() {
  for (const auto& rank : ranks_) rank->flush_cache();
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
  for (const auto& rank : ranks_) {
    for (const Progress& progress : rank->advance(now)) deliver(progress);
  }
}

void Generator::sleep_until_due() {
  std::optional<Seconds> due;
  for (const auto& rank : ranks_) {
    if (const auto next = rank->next_event(); next && (!due || next < due)) due = next;
  }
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
