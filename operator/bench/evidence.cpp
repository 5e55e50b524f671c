#include "bench/evidence.h"

#include <algorithm>

#include "base/text.h"
#include "results/storage.h"

namespace relayout::bench {
namespace {

constexpr size_t kMostKept = 3;

std::vector<std::pair<std::string, Prompt>> variations_of(const Prompt& original) {
  std::vector<std::pair<std::string, Prompt>> variations;
  const auto vary = [&](std::string name) -> Prompt& {
    return variations.emplace_back(std::move(name), original).second;
  };
  vary("unstreamed").stream = false;
  if (original.natural_input) vary("naturalText").input = original.natural_input();
  if (original.fixed_length) vary("withoutIgnoreEos").fixed_length = false;
  return variations;
}

std::string outcome_in_words(const Reply& reply) {
  if (!reply.valid()) {
    return fmt::format("{}: {}", results::reason_key(*reply.record.invalid),
                       ellipsize(reply.detail, 100));
  }
  return fmt::format("{}, finish reason {}", count_of(reply.record.output_tokens, "token"),
                     reply.record.finish_reason);
}

}  // namespace

results::Evidence evidence_of(const Prompt& prompt, const Reply& reply) {
  const results::RequestRecord& record = reply.record;
  results::Evidence evidence{.reason = results::reason_key(record.invalid.value()),
                             .detail = reply.detail,
                             .request = prompt.label,
                             .worker = reply.worker,
                             .http_status = reply.status,
                             .finish_reason = record.finish_reason,
                             .response = reply.excerpt,
                             .token_ids = reply.token_ids};
  if (record.prompt_tokens > 0 || record.output_tokens > 0) {
    evidence.prompt_tokens = record.prompt_tokens;
    evidence.output_tokens = record.output_tokens;
  }
  return results::bounded(std::move(evidence));
}

void EvidenceLog::offer(const Prompt& prompt, const Reply& reply) {
  const std::string reason = results::reason_key(reply.record.invalid.value());
  if (evidence_.size() >= kMostKept &&
      std::ranges::count(evidence_, reason, &results::Evidence::reason) > 0) {
    return;
  }
  // These would take as long again, and the model need not lapse twice.
  const bool is_slow = reply.record.invalid == results::InvalidReason::kTimeout ||
                       results::is_lapse(*reply.record.invalid);
  if (to_replay_.size() < kMostKept && !is_slow) {
    to_replay_.emplace_back(evidence_.size(), prompt);
  }
  evidence_.push_back(evidence_of(prompt, reply));
}

void EvidenceLog::replay(Target& target, const RequestOptions& options) {
  std::vector<Prompt> prompts;
  std::vector<std::pair<size_t, std::string>> origins;
  for (const auto& [index, original] : std::exchange(to_replay_, {})) {
    for (auto& [name, prompt] : variations_of(original)) {
      origins.emplace_back(index, std::move(name));
      prompts.push_back(std::move(prompt));
    }
  }
  const std::vector<Reply> replies = target.ask(prompts, options);
  for (size_t i = 0; i < replies.size(); ++i) {
    const auto& [index, variation] = origins[i];
    results::Evidence& evidence = evidence_[index];
    evidence.replays.push_back({variation, replies[i].valid(), outcome_in_words(replies[i])});
    evidence = results::bounded(std::move(evidence));
  }
}

}  // namespace relayout::bench
