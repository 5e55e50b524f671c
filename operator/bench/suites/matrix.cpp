// Fixed lengths at fixed concurrency.
#include "bench/suites/fixed_length.h"
#include "bench/suites/suites.h"

namespace relayout::bench {

std::vector<Step> steps_of(const api::MatrixSuite& suite, PromptSources& sources) {
  std::vector<Step> steps;
  for (const api::MatrixCase& shape : suite.cases) {
    const FixedLength work(sources, shape.input_tokens, shape.output_tokens);
    steps.emplace_back([&suite, &shape, work](Rig& rig, Salt salt) {
      const std::string name = fmt::format("in={},out={},c={}", shape.input_tokens,
                                           shape.output_tokens, shape.concurrency);
      rig.warm_up(name, {.prompt = work.prompts(salt.with(0)),
                         .users = shape.concurrency,
                         .requests = suite.warmup_requests.value_or(shape.concurrency)});
      const Json plan = {{"work", work.plan()},
                         {"concurrency", shape.concurrency},
                         {"requests", shape.requests},
                         {"window", suite.window.value_or(Duration()).count()}};
      work.check_size(rig.measure(name, plan,
                                  {.prompt = work.prompts(salt.with(1)),
                                   .users = shape.concurrency,
                                   .requests = shape.requests,
                                   .window = suite.window}));
    });
  }
  return steps;
}

}  // namespace relayout::bench
