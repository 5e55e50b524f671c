#include "bench/plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/encoding.h"
#include "base/random.h"

namespace relayout::bench {
namespace {

constexpr std::string_view kQuestions[] = {
    "Summarise this text in detail, part by part.",
    "Who appears in the text, and what does each of them want? Answer with quotations.",
    "What are the main themes, and how does the text develop them?",
    "Describe the setting, and explain how it shapes what happens.",
    "Which passage matters most? Quote it and argue for your choice.",
    "Put the events in the order in which they happen, and note what is left uncertain.",
    "Analyse the style: its vocabulary, its rhythm and its point of view.",
    "What would a sceptical reader object to? Answer each objection.",
    "Write five discussion questions about the text, each with a model answer.",
    "Retell the text for a child of ten, then explain what you had to leave out.",
    "Compare the beginning with the end. What has changed, and why?",
    "What is likely to happen next? Reason from evidence in the text.",
};

}  // namespace

Salt::Salt(std::string_view text) : bits_(std::stoull(short_hash(text, 16), nullptr, 16)) {}

Salt Salt::with(uint64_t key) const {
  Salt derived = *this;
  derived.bits_ = Random{bits_, key}.next();
  return derived;
}

std::string Salt::prefix() const { return fmt::format("[{:012}] ", bits_ % 1'000'000'000'000); }

std::string Salt::session() const { return fmt::format("bench-{:016x}", bits_); }

PlannedDocument plan_document(uint64_t seed, std::span<const api::Document> documents, int users,
                              int user, uint64_t conversation) {
  // Users stand evenly around a circle, which turns by the golden ratio for each conversation.
  const uint64_t spacing = std::numeric_limits<uint64_t>::max() / users;
  const uint64_t angle = Random{seed}.next() + spacing * user + Random::kGoldenRatio * conversation;

  uint64_t total_weight = 0;
  for (const api::Document& document : documents) total_weight += document.weight;
  uint64_t ticket = Random::scale(angle, total_weight);
  auto chosen = documents.begin();
  for (; ticket >= static_cast<uint64_t>(chosen->weight); ++chosen) ticket -= chosen->weight;
  return {chosen->tokens, Random{seed, static_cast<uint64_t>(user), conversation}.next()};
}

std::string_view plan_question(uint64_t sequence, int turn) {
  return kQuestions[(sequence % std::size(kQuestions) + turn) % std::size(kQuestions)];
}

std::vector<std::chrono::microseconds> plan_arrivals(uint64_t seed, double rate, Duration window) {
  // Given their number, a Poisson process's arrivals are independent and uniform.
  std::vector<std::chrono::microseconds> times(
      std::max(1LL, std::llround(rate * to_seconds(window))));
  Random random{seed, times.size()};
  for (auto& time : times) {
    time = std::chrono::microseconds(random.below(std::chrono::microseconds(window).count()));
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace relayout::bench
