#include "decision/fidelity.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "decision/divergence.h"
#include "decision/metric.h"

namespace relayout::decision {
namespace {

using results::Continuation;
using results::Sample;

// One side's samples. It points into the rounds.
struct SampleSet {
  std::multimap<std::string_view, const Sample*> by_id;  // One for each launch.
  std::set<int> skipped;
  int output_tokens = 0;
  bool broken = false;
  bool constant = false;  // Every chosen token has one probability.

  explicit SampleSet(const std::vector<results::Round>& rounds) {
    std::set<double> chosen;
    for (const results::Round& round : rounds) {
      if (!round.fidelity) continue;
      output_tokens = round.fidelity->output_tokens;
      skipped.insert(round.fidelity->skipped.begin(), round.fidelity->skipped.end());
      for (const Sample& sample : round.fidelity->samples) {
        by_id.emplace(sample.id, &sample);
        for (const auto* one : {&sample.alone, &sample.repeated}) {
          if (!*one) continue;
          broken |= (*one)->broken;
          for (const auto& position : (*one)->positions)
            chosen.insert(position.chosen().probability);
        }
      }
    }
    constant = chosen.size() == 1;
  }
};

// Pairs of continuations, by both measures. Each is in percent, and unknown without a pair.
class GapTally {
 public:
  void add(const ProbabilityGap& gap) {
    moved_ += gap.mean;
    ++pairs_;
  }
  void add(const TextGap& gap) {
    partings_ += gap.parted ? 1 : 0;
    tokens_ += gap.tokens;
  }
  std::optional<double> percent(bool of_text) const {
    const double whole = of_text ? tokens_ : pairs_;
    if (whole == 0) return std::nullopt;
    return 100 * (of_text ? partings_ : moved_) / whole;
  }

 private:
  double moved_ = 0;
  double pairs_ = 0;
  double partings_ = 0;
  double tokens_ = 0;
};

struct SizeTally {
  GapTally noise;
  // Apart, so that a sound first answer does not halve a fault of the cache.
  GapTally alone;
  GapTally repeated;
  int prompts = 0;
  int reference_lacks = 0;
  int other_lacks = 0;
  bool text_only = false;
  std::optional<Example> worst;
  double worst_gap = 0;
};

bool is_whole(const Sample& sample) { return sample.alone && sample.repeated; }

bool have_probabilities(const Continuation& a, const Continuation& b) {
  return !a.positions.empty() && !b.positions.empty();
}

size_t listed_tokens(const Continuation& continuation) {
  size_t count = 0;
  for (const results::Position& position : continuation.positions) count += position.tokens.size();
  return count;
}

double share_of_limit(const SizeDivergence& size) {
  if (!size.divergence_percent) return -1;
  return *size.divergence_percent / std::max(*size.limit_percent, 1e-9);
}

std::string sizes_in_words(const std::vector<int>& sizes) {
  std::vector<std::string> words;
  for (const int tokens : sizes) words.push_back(format_number(tokens));
  return join_words(words) + " tokens";
}

class FidelityJudge {
 public:
  FidelityJudge(const SampleSet& reference, const SampleSet& other, double multiple)
      : reference_(reference), other_(other), multiple_(multiple) {
    for (const auto& [id, ours] : reference_.by_id) {
      const auto theirs = other_.by_id.find(id);
      if (theirs == other_.by_id.end() || !ours->alone || !theirs->second->alone) continue;
      other_spelling_ |= spells_tokens_otherwise(*ours->alone, *theirs->second->alone);
    }
    result_.weakened = other_spelling_;
  }

  FidelityComparison judge() && {
    for (const auto& [id, sample] : reference_.by_id) {
      tally_noise(*sample);
      if (sample == reference_.by_id.lower_bound(id)->second) tally_prompt(*sample);
    }
    if (tallies_.empty()) {
      result_.message = "the baseline answered no prompt";
      return std::move(result_);
    }
    for (const auto& [tokens, tally] : tallies_) result_.sizes.push_back(judge_size(tokens, tally));
    conclude();
    return std::move(result_);
  }

 private:
  void tally_noise(const Sample& sample) {
    SizeTally& size = tallies_[sample.document_tokens];
    if (!is_whole(sample)) {
      ++size.reference_lacks;
      return;
    }
    for (GapTally* tally : {&size.noise, &all_noise_}) {
      tally->add(text_gap(*sample.alone, *sample.repeated, reference_.output_tokens));
      if (have_probabilities(*sample.alone, *sample.repeated))
        tally->add(probability_gap(*sample.alone, *sample.repeated, reference_.constant));
    }
  }

  void tally_prompt(const Sample& ours) {
    SizeTally& size = tallies_[ours.document_tokens];
    const auto [first, last] = other_.by_id.equal_range(ours.id);
    bool whole = first != last;
    for (auto launch = first; launch != last; ++launch) {
      const Sample& theirs = *launch->second;
      whole = whole && is_whole(theirs);
      if (ours.alone && theirs.alone) tally_pair(ours, *theirs.alone, false);
      if (ours.repeated && theirs.repeated) tally_pair(ours, *theirs.repeated, true);
    }
    ++(whole ? size.prompts : size.other_lacks);
  }

  void tally_pair(const Sample& sample, const Continuation& theirs, bool repeated) {
    SizeTally& size = tallies_[sample.document_tokens];
    GapTally& tally = repeated ? size.repeated : size.alone;
    const Continuation& ours = repeated ? *sample.repeated : *sample.alone;
    result_.weakened |= 2 * listed_tokens(theirs) < listed_tokens(ours);

    Example example{sample.document_tokens, sample.ending, repeated, ours.text, theirs.text};
    const TextGap text = text_gap(ours, theirs, reference_.output_tokens);
    tally.add(text);
    double gap = text.parted ? 1 / text.tokens : 0;
    if (have_probabilities(ours, theirs) && !other_spelling_) {
      const ProbabilityGap moved = probability_gap(ours, theirs, reference_.constant);
      tally.add(moved);
      gap = moved.mean;
      add_position(example, ours, theirs, moved.peak_position);
    } else {
      size.text_only = true;
    }
    if (gap <= size.worst_gap) return;
    size.worst_gap = gap;
    size.worst = std::move(example);
  }

  static void add_position(Example& example, const Continuation& ours, const Continuation& theirs,
                           size_t at) {
    if (at >= std::min(ours.positions.size(), theirs.positions.size())) return;
    const auto& [token, probability] = ours.positions[at].chosen();
    example.position = static_cast<int>(at) + 1;
    example.before_percent = 100 * probability;
    if (const auto given = theirs.positions[at].probability_of(token))
      example.after_percent = 100 * *given;
  }

  SizeDivergence measure(const SizeTally& tally, bool of_text) const {
    const auto divergence = std::max(tally.alone.percent(of_text), tally.repeated.percent(of_text));
    if (!divergence) return {};
    // The few prompts of one size may agree by luck, which all sizes together seldom do.
    const auto noise = std::max(tally.noise.percent(of_text), all_noise_.percent(of_text));
    return {.divergence_percent = divergence,
            .limit_percent = multiple_ * std::max(noise.value_or(0), kLeastNoisePercent),
            .noise_percent = noise,
            .text_only = of_text};
  }

  SizeDivergence judge_size(int tokens, const SizeTally& tally) const {
    SizeDivergence size = measure(tally, false);
    // Leaving out some log-probabilities must not take the others out of the verdict.
    if (tally.text_only) size = std::ranges::max(size, measure(tally, true), {}, share_of_limit);
    size.document_tokens = tokens;
    size.prompts = tally.prompts;
    if (size.noise_percent && size.divergence_percent > size.limit_percent) {
      size.verdict = Sameness::kDiverged;
      return size;
    }
    size.note = obstacle(size, tally);
    size.verdict = size.note.empty() ? Sameness::kSame : Sameness::kWithheld;
    return size;
  }

  std::string obstacle(const SizeDivergence& size, const SizeTally& tally) const {
    const std::string at = "at " + sizes_in_words({size.document_tokens});
    if (other_.skipped.contains(size.document_tokens) &&
        (tally.other_lacks > 0 || !reference_.skipped.contains(size.document_tokens))) {
      return fmt::format("it took no prompt {}, though the baseline did", at);
    }
    if (tally.other_lacks > 0) {
      return fmt::format("it lacks a valid answer to {} {}", count_of(tally.other_lacks, "prompt"),
                         at);
    }
    if (tally.reference_lacks > 0) {
      return fmt::format("the baseline lacks a valid answer to {} {}",
                         count_of(tally.reference_lacks, "prompt"), at);
    }
    if (other_.broken && !reference_.broken) return "it gave null or positive log-probabilities";
    if (!size.noise_percent) return "the baseline gave no log-probabilities in its repeat";
    if (*size.noise_percent <= kMostNoisePercent) return "";
    return fmt::format("the baseline diverges from itself by {} {}, which could hide any fault",
                       format_divergence(*size.noise_percent), at);
  }

  void conclude() {
    const auto& sizes = result_.sizes;
    // The first of the worst verdict, and the one whose figures are quoted.
    const SizeDivergence& first = *std::ranges::max_element(sizes, {}, &SizeDivergence::verdict);
    const SizeDivergence& worst = *std::ranges::max_element(sizes, {}, [](const auto& size) {
      return std::pair(size.verdict == Sameness::kDiverged, share_of_limit(size));
    });
    result_.verdict = first.verdict;
    result_.divergence_percent = worst.divergence_percent;
    result_.limit_percent = worst.limit_percent;
    result_.noise_percent = worst.noise_percent;
    result_.worst = tallies_.at(worst.document_tokens).worst;
    result_.text_only =
        std::ranges::any_of(tallies_, [](const auto& one) { return one.second.text_only; });
    if (first.verdict == Sameness::kWithheld) {
      result_.message = first.note;
      return;
    }

    const std::string figures = fmt::format(
        "{} at {}, and the limit is {}", format_divergence(*worst.divergence_percent),
        sizes_in_words({worst.document_tokens}), format_divergence(*worst.limit_percent));
    if (first.verdict == Sameness::kSame) {
      result_.message = "its greatest divergence is " + figures;
    } else {
      result_.begins_at_tokens = first.document_tokens;
      result_.message = fmt::format("it diverges from {} of context on: by {}",
                                    sizes_in_words({first.document_tokens}), figures);
    }
    result_.message += limitations();
  }

  std::string limitations() const {
    std::string text;
    if (other_spelling_) {
      text = "; only text was compared, as the two spell their tokens differently";
    } else if (result_.text_only) {
      text = fmt::format("; only text was compared where {} gave no log-probabilities",
                         result_.weakened ? "it" : "the baseline");
    } else if (result_.weakened) {
      text = "; it gave fewer log-probabilities than the baseline";
    }
    if (reference_.skipped.empty()) return text;
    return fmt::format("{}; the baseline's context does not hold {}", text,
                       sizes_in_words({reference_.skipped.begin(), reference_.skipped.end()}));
  }

  const SampleSet& reference_;
  const SampleSet& other_;
  double multiple_;
  bool other_spelling_ = false;
  std::map<int, SizeTally> tallies_;
  GapTally all_noise_;
  FidelityComparison result_;
};

}  // namespace

FidelityComparison compare_fidelity(const std::vector<results::Round>& reference,
                                    const std::vector<results::Round>& other,
                                    std::optional<double> max_divergence) {
  if (reference.empty()) return {{.message = "the baseline was not measured"}};
  if (other.empty()) return {{.message = "it was not measured"}};
  if (!same_requests(reference, other)) return {{.message = "the requests differ"}};
  const SampleSet ours(reference);
  const SampleSet theirs(other);
  return FidelityJudge(ours, theirs, max_divergence.value_or(kDefaultMaxDivergence)).judge();
}

std::string format_divergence(double percent) {
  return fmt::format("{:.{}f}%", percent, percent < 10 ? 2 : 1);
}

}  // namespace relayout::decision
