#include "report/cost.h"

#include <algorithm>
#include <cmath>

#include "base/figures.h"
#include "base/text.h"

namespace relayout::report {
namespace {

// A decision keeps its winner through an abort and a failed soak.
const decision::Assessment* standing_winner(const Study& study) {
  constexpr std::string_view kStanding[] = {"Promoting",         "Soaking",
                                            "CandidatePromoted", "AwaitingApproval",
                                            "PromotionDisabled", "Reverted"};
  if (!study.decision || study.decision->winner.empty()) return nullptr;
  if (std::ranges::count(kStanding, study.verdict) == 0) return nullptr;
  return decision::find_layout(*study.decision, study.decision->winner);
}

// As a clause. Empty if one may be quoted.
std::string why_no_saving(const Study& study, const decision::Assessment& winner) {
  if (!winner.different_work.empty()) return "it did not do the same work as the baseline";
  if (winner.reason != api::Reason::kWinner && winner.reason != api::Reason::kBetter) {
    return "it does not clearly beat the baseline";
  }
  if (!winner.change || winner.clean_cases < winner.cases) {
    return "its change may not be quoted in every case";
  }
  if (!token_cost(study, winner.name) || !token_cost(study, study.decision->layouts.front().name)) {
    return "a throughput is unknown";
  }
  return "";
}

}  // namespace

std::optional<double> token_cost(const Study& study, const Subject& subject,
                                 std::optional<double> tokens_per_second) {
  if (!study.price_per_hour || subject.gpus <= 0 || !(tokens_per_second > 0)) return std::nullopt;
  const double cost = *study.price_per_hour * subject.gpus * 1e6 / (*tokens_per_second * 3600);
  return std::isnormal(cost) ? std::optional(cost) : std::nullopt;
}

std::optional<double> token_cost(const Study& study, const std::string& layout) {
  const auto* measured = study.decision ? decision::find_layout(*study.decision, layout) : nullptr;
  const auto subject = std::ranges::find(study.subjects, layout, &Subject::name);
  if (measured == nullptr || subject == study.subjects.end()) return std::nullopt;
  // Its rate is of a load that broke the limits.
  if (study.metric == api::Metric::kUsersWithinLimits && measured->objective == 0)
    return std::nullopt;
  return token_cost(study, *subject, measured->output_tokens_per_second);
}

std::optional<Saving> monthly_saving(const Study& study) {
  const decision::Assessment* winner = standing_winner(study);
  if (winner == nullptr || !why_no_saving(study, *winner).empty()) return std::nullopt;
  const decision::Assessment& baseline = study.decision->layouts.front();
  const double millions = *baseline.output_tokens_per_second * 3600 * kHoursInMonth / 1e6;
  const double before = millions * *token_cost(study, baseline.name);
  const double after = millions * *token_cost(study, winner->name);
  return Saving{winner->name, *baseline.output_tokens_per_second, before, after, before - after};
}

std::string describe_saving(const Study& study) {
  const decision::Assessment* winner = standing_winner(study);
  if (winner == nullptr || !study.price_per_hour) return "";
  const std::optional<Saving> saving = monthly_saving(study);
  if (!saving) {
    return fmt::format("No saving is quoted for {}: {}.", winner->name,
                       why_no_saving(study, *winner));
  }
  const bool serves = study.verdict == "CandidatePromoted";
  const std::string amount = format_cost(std::abs(saving->amount));
  const std::string effect =
      saving->amount < 0 ? fmt::format("{} {} more", serves ? "costs" : "would cost", amount)
                         : fmt::format("{} {}", serves ? "saves" : "would save", amount);
  const bool tested = study.metric == api::Metric::kOutputThroughput ||
                      study.metric == api::Metric::kOutputThroughputPerGpu;
  return fmt::format(
      "{} {} a month: {} hours' tokens at the baseline's {}{} tok/s cost {} instead of {}.{}",
      winner->name, effect, kHoursInMonth, is_simulated(study) ? "simulated " : "",
      format_figure(saving->output_tokens_per_second), format_cost(saving->cost),
      format_cost(saving->baseline_cost),
      tested ? "" : " Throughput was not the objective, so a small difference may be noise.");
}

std::string format_cost(double cost) {
  if (cost != 0 && cost < 0.1) return fmt::format("{:.2g}", cost);
  return format_number(cost, cost < 999.995 ? 2 : 0);
}

}  // namespace relayout::report
