// The same fixed-length requests, cold and then warm.
#include <algorithm>

#include "bench/suites/suites.h"

namespace relayout::bench {
namespace {

class CacheRound {
 public:
  CacheRound(const api::PrefixCacheSuite& suite, PromptSources& sources)
      : suite_(suite),
        sized_(sources.prose(Route::kChat, largest_of(suite.documents))),
        seed_(sources.seed()) {}

  void operator()(Rig& rig, Salt salt) const {
    const Json plan = {{"text", sized_->identity},
                       {"documents", suite_.documents},
                       {"concurrency", suite_.concurrency},
                       {"repeats", suite_.repeats},
                       {"out", suite_.output_tokens}};
    // Twice under one prefix, so that the kernels of both a miss and a hit have run.
    constexpr int kWarmUpTokens = 16;
    rig.warm_up("cold", load(2, std::min(suite_.output_tokens, kWarmUpTokens),
                             [&](int /*repeat*/) { return salt.with(0); }));
    // Every cold repeat has a prefix of its own. Warm ones all take the latest, so the cache need
    // hold each input only once.
    rig.measure("cold", plan, load(suite_.repeats, suite_.output_tokens, [&](int repeat) {
                  return salt.with(repeat + 1);
                }));
    Measured& warm = rig.measure("warm", plan,
                                 load(suite_.repeats, suite_.output_tokens,
                                      [&](int /*repeat*/) { return salt.with(suite_.repeats); }));
    if (warm.round.valid > 0 && warm.round.cached_tokens.value_or(0) == 0) {
      warm.warnings.emplace_back(
          "The server reported no cached tokens: its prefix cache is off or too small, or it needs "
          "--enable-cache-report (SGLang) or --enable-prompt-tokens-details (vLLM).");
    }
  }

 private:
  Load load(int repeats, int output_tokens, std::function<Salt(int repeat)> salt_of) const {
    const auto prompt = [this, output_tokens, salt_of = std::move(salt_of)](const Turn& turn) {
      const auto input = static_cast<int>(turn.index % suite_.concurrency);
      const auto repeat = static_cast<int>(turn.index / suite_.concurrency);
      const Salt salt = salt_of(repeat).with(input);
      const auto [tokens, position] =
          plan_document(seed_, suite_.documents, suite_.concurrency, input, 0);
      const std::string document = sized_->corpus.cut(position, tokens);
      return Prompt{.input = user_says(fmt::format("{}{}\n\n{}", salt.prefix(), document,
                                                   plan_question(position, 0))),
                    .max_tokens = output_tokens,
                    .fixed_length = true,
                    .expected_prompt_tokens = sized_->expected_tokens(document, tokens),
                    .session = salt.session(),
                    .label = fmt::format("input {}, repeat {}", input + 1, repeat + 1),
                    .document_tokens = tokens};
    };
    return {.prompt = prompt,
            .users = suite_.concurrency,
            .requests = int64_t{suite_.concurrency} * repeats};
  }

  const api::PrefixCacheSuite& suite_;
  std::shared_ptr<const SizedCorpus> sized_;
  uint64_t seed_;
};

}  // namespace

std::vector<Step> steps_of(const api::PrefixCacheSuite& suite, PromptSources& sources) {
  return {CacheRound(suite, sources)};
}

}  // namespace relayout::bench
