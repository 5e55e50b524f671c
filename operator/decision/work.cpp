#include "decision/work.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/figures.h"
#include "base/text.h"
#include "decision/noise.h"

namespace relayout::decision {
namespace {

constexpr double kMostLengthChange = 0.25;
constexpr double kMostPoints = 5;
// One-sided. Three figures are tested both ways, and equal work must pass 99 times in 100.
constexpr double kWorkAlpha = 0.001;
constexpr double kLapseAlpha = 0.005;
constexpr double kNormal = std::numeric_limits<double>::infinity();

struct Share {
  int64_t part = 0;
  int64_t whole = 0;

  double percent() const { return 100 * static_cast<double>(part) / static_cast<double>(whole); }
};

// Two proportions, with the correction for continuity that small counts need.
bool shares_differ(Share a, Share b, double alpha) {
  const double both = Share{a.part + b.part, a.whole + b.whole}.percent() / 100;
  const double grain = 1 / static_cast<double>(a.whole) + 1 / static_cast<double>(b.whole);
  const double gap = std::abs(a.percent() - b.percent()) / 100 - grain / 2;
  return gap > 0 && Estimate{gap, both * (1 - both) * grain, kNormal}.beyond_noise(alpha);
}

// A file without `work` still has the totals of the answers inside its window.
results::Work work_in(const Round& summary) {
  if (summary.work) return *summary.work;
  if (!(summary.answers > 0)) return {};
  const auto mean_of = [&](std::optional<int64_t> tokens) {
    return static_cast<double>(tokens.value_or(0)) / static_cast<double>(*summary.answers);
  };
  return {.responses = *summary.answers,
          .prompts = {.mean = mean_of(summary.prompt_tokens)},
          .answers = {.mean = mean_of(summary.output_tokens)}};
}

std::string different_lengths(const Round& reference, const Round& summary,
                              results::Lengths results::Work::* which, std::string_view name) {
  const results::Work before = work_in(reference);
  const results::Work after = work_in(summary);
  const results::Lengths& a = before.*which;
  const results::Lengths& b = after.*which;
  if (before.responses < 2 || after.responses < 2 || a.mean <= 0 || b.mean <= 0) return "";
  if (std::abs(b.mean / a.mean - 1) <= kMostLengthChange) return "";

  const auto free_a = static_cast<double>(before.responses - 1);
  const auto free_b = static_cast<double>(after.responses - 1);
  // Without a measured spread, that of log-normal lengths with a σ of 1.
  Estimate gap{std::log(b.mean / a.mean), (std::numbers::e - 1) * (1 / free_a + 1 / free_b),
               kNormal};
  if (reference.work && summary.work) {
    const double of_a = a.log_variance / free_a;
    const double of_b = b.log_variance / free_b;
    const double uncertainty = of_a * of_a / free_a + of_b * of_b / free_b;
    gap = {b.log_mean - a.log_mean, of_a + of_b};
    gap.degrees_of_freedom = uncertainty > 0 ? gap.variance * gap.variance / uncertainty : kNormal;
  }
  if (!gap.beyond_noise(kWorkAlpha)) return "";
  return fmt::format("{} average {} tokens against {}", name, format_figure(b.mean),
                     format_figure(a.mean));
}

std::string different_prompts(const Round& reference, const Round& summary) {
  // Two searches end at other loads, and so at other documents. Each of those was checked for size.
  if (summary.search && !summary.by_document.empty()) return "";
  return different_lengths(reference, summary, &results::Work::prompts, "prompts");
}

std::string different_cuts(const Round& reference, const Round& summary) {
  if (!reference.work || !summary.work) return "";
  const Share before{reference.work->cut, reference.work->responses};
  const Share after{summary.work->cut, summary.work->responses};
  if (before.whole == 0 || after.whole == 0) return "";
  if (std::abs(after.percent() - before.percent()) <= kMostPoints) return "";
  if (!shares_differ(before, after, kWorkAlpha)) return "";
  return fmt::format("{:.0f}% of the answers were cut at the limit against {:.0f}%",
                     after.percent(), before.percent());
}

}  // namespace

std::string excess_lapses(const Round& reference, const Round& summary) {
  const Share before{results::lapses_in(reference), reference.requests};
  const Share after{results::lapses_in(summary), summary.requests};
  if (after.part == 0) return "";
  const std::string facts =
      fmt::format("{} of {} responses gave no usable answer ({})", format_number(after.part),
                  format_number(after.whole), format_counts(results::lapses_by_reason(summary)));
  if (2 * after.part > after.whole) return facts + ", which is over half";
  if (before.whole == 0 || after.percent() <= before.percent()) return "";
  if (!shares_differ(before, after, kLapseAlpha)) return "";
  return fmt::format("{} against {} of {}", facts, format_number(before.part),
                     format_number(before.whole));
}

std::string different_answers(const Round& reference, const Round& summary) {
  const std::string lengths =
      different_lengths(reference, summary, &results::Work::answers, "answers");
  return lengths.empty() ? different_cuts(reference, summary) : lengths;
}

std::string more_starvation(const Round& reference, const Round& summary) {
  const double before = reference.starved_percent.value_or(0);
  const double after = summary.starved_percent.value_or(0);
  if (after - before <= kMostPoints) return "";
  return fmt::format(
      "users lost {:.0f}% of their turns waiting while others were served, against {:.0f}%", after,
      before);
}

std::string different_work(const Round& reference, const Round& summary) {
  // Answers join the history, so they come before the prompts that they may explain.
  for (const std::string& clause :
       {excess_lapses(reference, summary), different_answers(reference, summary),
        different_prompts(reference, summary), more_starvation(reference, summary)}) {
    if (!clause.empty()) return clause;
  }
  return "";
}

}  // namespace relayout::decision
