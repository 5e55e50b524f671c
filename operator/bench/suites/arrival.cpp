// Poisson arrivals that never wait for a reply.
#include "bench/suites/fixed_length.h"
#include "bench/suites/suites.h"

namespace relayout::bench {

std::vector<Step> steps_of(const api::ArrivalSuite& suite, PromptSources& sources) {
  constexpr double kMaxArrivals = 10e6;
  const FixedLength work(sources, suite.input_tokens, suite.output_tokens);
  const api::Goodput limits = suite.goodput.value_or(api::Goodput{});
  std::vector<Step> steps;
  for (const double rate : suite.rates) {
    if (rate * to_seconds(suite.window) > kMaxArrivals) {
      throw BadInput(
          "arrival.rates: {} a second for {} is over ten million requests; lower the "
          "rate, or shorten the window",
          rate, format_duration(suite.window));
    }
    steps.emplace_back([&suite, work, limits, rate, seed = sources.seed()](Rig& rig, Salt salt) {
      const std::string name = fmt::format("rate={}", rate);
      rig.warm_up(name, {.prompt = work.prompts(salt.with(0)), .users = 1, .requests = 1});
      const Json plan = {{"work", work.plan()}, {"rate", rate}, {"window", suite.window.count()}};
      work.check_size(rig.measure(
          name, plan,
          {.prompt = work.prompts(salt.with(1)),
           .window = suite.window,
           .arrivals = plan_arrivals(seed, rate, suite.window),
           .open_loop =
               results::OpenLoop{rate, limits.max_ttft, limits.max_tpot, limits.max_latency}}));
    });
  }
  return steps;
}

}  // namespace relayout::bench
