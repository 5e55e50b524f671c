#include "decision/insight.h"

#include <algorithm>
#include <cmath>

#include "base/figures.h"
#include "decision/fidelity_gate.h"
#include "decision/scoring.h"

namespace relayout::decision {
namespace {

// A stored decision must stay small, however large the grid.
constexpr size_t kMostListed = 12;
constexpr double kWorthMentioning = 0.05;

struct PairedChanges {
  api::Difference difference;
  double sum_of_logs = 0;
  std::vector<std::string> pairs;
};

void add_pair(std::vector<PairedChanges>& all, const api::SweepSpec& sweep, const Trial* from,
              const Trial* to) {
  const auto differences = api::differences(from->variant.workers, to->variant.workers);
  if (differences.size() != 1) return;
  const api::Difference& forward = differences.front();
  const api::Difference backward{forward.setting, forward.to, forward.from};
  auto group = std::ranges::find(all, backward, &PairedChanges::difference);
  if (group != all.end()) {
    std::swap(from, to);
  } else {
    group = std::ranges::find(all, forward, &PairedChanges::difference);
  }
  const auto change = pair_up(sweep, *from, *to).change;
  if (!change) return;
  PairedChanges& changes = group != all.end() ? *group : all.emplace_back(PairedChanges{forward});
  changes.sum_of_logs += std::log1p(change->percent / 100);
  changes.pairs.push_back(fmt::format("{} → {}: {}", from->variant.name, to->variant.name,
                                      format_change(change->percent)));
}

struct Advantage {
  const char* phrase;
  std::optional<double> Assessment::* figure;
  double sign;  // Of a change for the better.
  std::string (*format)(double);
};

constexpr Advantage kAdvantages[] = {
    {"has more throughput", &Assessment::output_tokens_per_second, 1,
     [](double rate) { return format_figure(rate) + " tok/s"; }},
    {"gives the first token sooner (p95)", &Assessment::ttft_p95_ms, -1, format_latency},
    {"starts the visible answer sooner (p95)", &Assessment::answer_start_p95_ms, -1,
     format_latency},
    {"leaves more GPU memory free", &Assessment::headroom_bytes, 1, format_memory}};

}  // namespace

std::vector<Effect> effects_of(const api::SweepSpec& sweep, std::span<const Trial> trials) {
  std::vector<const Trial*> measured;
  for (const Trial& trial : trials) {
    if (trial.variant.is_tried() && is_measured(sweep, trial, sweep.objective.suite)) {
      measured.push_back(&trial);
    }
  }
  std::vector<PairedChanges> all;
  // The baseline's pairs come first, so that each effect leads away from its settings.
  for (size_t from = 0; from < measured.size(); ++from) {
    for (size_t to = from + 1; to < measured.size(); ++to) {
      add_pair(all, sweep, measured[from], measured[to]);
    }
  }
  all.resize(std::min(all.size(), 4 * kMostListed));

  std::vector<Effect> effects;
  for (auto& [difference, sum_of_logs, pairs] : all) {
    const double percent = 100 * std::expm1(sum_of_logs / static_cast<double>(pairs.size()));
    pairs.resize(std::min(pairs.size(), kMostListed));
    effects.push_back({difference.setting, difference.from, difference.to, percent, pairs});
  }
  return effects;
}

std::vector<std::string> trade_offs_of(const Assessment& chosen,
                                       std::span<const Assessment> layouts, bool same_load) {
  std::vector<std::string> sentences;
  for (const Advantage& advantage : kAdvantages) {
    const std::optional<double> own = chosen.*advantage.figure;
    if (!own || (!same_load && advantage.format == format_latency)) continue;
    const Assessment* best = nullptr;
    double lead = kWorthMentioning * *own;
    for (const Assessment& other : layouts) {
      const std::optional<double> theirs = other.*advantage.figure;
      if (!other.different_work.empty() || !fidelity_doubt(other.fidelity).empty()) continue;
      if (!other.passed || !theirs || advantage.sign * (*theirs - *own) <= lead) continue;
      lead = advantage.sign * (*theirs - *own);
      best = &other;
    }
    if (best == nullptr) continue;
    sentences.push_back(fmt::format("{} {} than {}: {} against {}.", best->name, advantage.phrase,
                                    chosen.name, advantage.format(*(best->*advantage.figure)),
                                    advantage.format(*own)));
  }
  return sentences;
}

}  // namespace relayout::decision
