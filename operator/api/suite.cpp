#include "api/suite.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/names.h"
#include "api/spec.h"
#include "api/user_search.h"

namespace relayout::api {
namespace {

// Around a document: a chat template, the cold prefix and a question.
constexpr int kWrappingTokens = 96;

// For `concurrency` requests at once, at about the speed of a large model on eight GPUs.
double nominal_seconds(double input_tokens, double output_tokens, int concurrency) {
  constexpr double kPrefillTokensPerSecond = 20'000;
  constexpr double kLoneDecodeTokensPerSecond = 100;
  constexpr double kConcurrencyAtHalfSpeed = 32;
  return input_tokens * concurrency / kPrefillTokensPerSecond +
         output_tokens / kLoneDecodeTokensPerSecond * (1 + concurrency / kConcurrencyAtHalfSpeed);
}

int mean_tokens(const std::vector<Document>& documents) {
  int64_t tokens = 0;
  int64_t weight = 0;
  for (const Document& document : documents) {
    tokens += int64_t{document.tokens} * document.weight;
    weight += document.weight;
  }
  return static_cast<int>(tokens / std::max<int64_t>(weight, 1));
}

int64_t most_tokens(const std::vector<Document>& documents) {
  return documents.empty() ? 0 : std::ranges::max(documents, {}, &Document::tokens).tokens;
}

RoundPlan plan_of(const ChatSuite& chat) {
  constexpr int kUsualAnswerTokens = 1600;
  const int answer =
      std::min(chat.max_output_tokens.value_or(kDefaultOutputTokens), kUsualAnswerTokens);
  RoundPlan plan{.cases = static_cast<int>(chat.users.size()), .window = chat.window};
  plan.fixed_seconds = plan.cases * to_seconds(chat.warmup + chat.window);
  // The answers that are still running when the window ends.
  for (const int users : chat.users) {
    plan.estimated_seconds += nominal_seconds(0, answer, users) / 2;
    plan.most_at_once = std::max(plan.most_at_once, users);
  }
  if (chat.corpus) plan.inputs.push_back(*chat.corpus);
  if (chat.conversations) {
    plan.inputs.push_back(*chat.conversations);
    plan.replays_file = true;
  } else {
    // Without a stated limit, answers and conversations end where the context does.
    plan.longest_request =
        most_tokens(chat.documents) + kWrappingTokens +
        (chat.max_output_tokens ? int64_t{chat.turns - 1} * answer + *chat.max_output_tokens
                                : kLeastAnswerRoom);
  }
  return plan;
}

RoundPlan plan_of(const PrefixCacheSuite& suite) {
  const double cold =
      nominal_seconds(mean_tokens(suite.documents), suite.output_tokens, suite.concurrency);
  const double warm = nominal_seconds(0, suite.output_tokens, suite.concurrency);
  return {.cases = 2,
          .requests = int64_t{2} * suite.concurrency * suite.repeats,
          .estimated_seconds = (suite.repeats + 1) * cold + suite.repeats * warm,
          .longest_request = most_tokens(suite.documents) + kWrappingTokens + suite.output_tokens,
          .most_at_once = suite.concurrency};
}

RoundPlan plan_of(const MatrixSuite& matrix) {
  RoundPlan plan{.cases = static_cast<int>(matrix.cases.size()), .window = matrix.window};
  plan.fixed_seconds = plan.cases * to_seconds(matrix.window.value_or(Duration::zero()));
  for (const MatrixCase& each : matrix.cases) {
    if (!matrix.window) plan.requests = plan.requests.value_or(0) + each.requests;
    const double requests =
        matrix.warmup_requests.value_or(each.concurrency) + (matrix.window ? 1 : each.requests);
    plan.estimated_seconds +=
        std::ceil(requests / each.concurrency) *
        nominal_seconds(each.input_tokens, each.output_tokens, each.concurrency);
    plan.longest_request =
        std::max(plan.longest_request, int64_t{each.input_tokens} + each.output_tokens);
    plan.longest_prompt = std::max<int64_t>(plan.longest_prompt, each.input_tokens);
    plan.most_at_once = std::max(plan.most_at_once, each.concurrency);
  }
  return plan;
}

RoundPlan plan_of(const ArrivalSuite& arrival) {
  const int cases = static_cast<int>(arrival.rates.size());
  return {
      .cases = cases,
      .window = arrival.window,
      .fixed_seconds = cases * to_seconds(arrival.window),
      .estimated_seconds = cases * nominal_seconds(arrival.input_tokens, arrival.output_tokens, 1),
      .longest_request = int64_t{arrival.input_tokens} + arrival.output_tokens,
      .longest_prompt = arrival.input_tokens};
}

RoundPlan plan_of(const AcceptanceSuite& acceptance) {
  const int cases = static_cast<int>(acceptance.checks.size());
  return {.cases = cases, .estimated_seconds = cases * nominal_seconds(1000, 1000, 1)};
}

// The longest search, with each load as large as its first.
RoundPlan plan_of(const CapacitySuite& capacity) {
  const UserSearch search{capacity.max_users};
  ChatSuite chat = static_cast<const ChatSuite&>(capacity);
  chat.users.assign(search.most_loads(), search.next().value_or(1));
  RoundPlan plan = plan_of(chat);
  plan.loads_in_case = std::exchange(plan.cases, 1);
  plan.most_at_once = capacity.max_users;
  return plan;
}

// It skips the sizes that a context does not hold, so it has no longest request.
RoundPlan plan_of(const FidelitySuite& suite) {
  RoundPlan plan{.cases = 1};
  for (const auto& [tokens, count] : prompts_by_size(suite)) {
    ++plan.loads_in_case;
    plan.most_at_once += count;
    plan.estimated_seconds += count * nominal_seconds(tokens, suite.output_tokens, 1) +
                              nominal_seconds(tokens, suite.output_tokens, count);
  }
  plan.requests = 2 * plan.most_at_once;
  return plan;
}

// At most a year, so that sums of these cannot overflow.
Duration whole_seconds(double seconds) {
  return std::chrono::seconds{std::llround(std::ceil(std::min(seconds, 365.0 * 24 * 3600)))};
}

// Also of a capacity suite, once it has been given its users.
SuiteSettings lasting(ChatSuite chat, Duration duration) {
  chat.users = {std::ranges::max(chat.users)};
  chat.window = duration;
  return chat;
}

SuiteSettings lasting(MatrixSuite matrix, Duration duration) {
  matrix.window = std::max(duration / std::ssize(matrix.cases), Duration{1});
  return matrix;
}

// Cold and warm phases cannot be stretched, so it becomes a steady load of the same size.
SuiteSettings lasting(const PrefixCacheSuite& suite, Duration duration) {
  return lasting(MatrixSuite{.cases = {{mean_tokens(suite.documents), suite.output_tokens,
                                        suite.concurrency, suite.concurrency}}},
                 duration);
}

SuiteSettings lasting(ArrivalSuite arrival, Duration duration) {
  arrival.rates = {std::ranges::min(arrival.rates)};
  arrival.window = duration;
  return arrival;
}

SuiteSettings lasting(const AcceptanceSuite&, Duration) {
  throw BadInput("acceptance checks are no load for a soak");
}

SuiteSettings lasting(const FidelitySuite&, Duration) {
  throw BadInput("a fidelity suite is no load for a soak");
}

}  // namespace

std::map<int, int> prompts_by_size(const FidelitySuite& suite) {
  std::map<int, int> weights;
  std::map<int, int> counts;
  for (const Document& document : suite.documents) {
    weights[document.tokens] += document.weight;
    counts[document.tokens] = 1;
  }
  const auto claim = [&](const auto& size) { return weights[size.first] / (size.second + 0.5); };
  for (auto dealt = std::ssize(counts); dealt < suite.prompts && !counts.empty(); ++dealt) {
    ++std::ranges::max_element(counts, {}, claim)->second;
  }
  return counts;
}

bool Suite::runs_on(std::string_view layout) const {
  return only.empty() || std::ranges::count(only, layout) > 0;
}

RoundPlan round_plan(const Suite& suite) {
  return std::visit([](const auto& settings) { return plan_of(settings); }, suite.settings);
}

Duration expected_duration(const Suite& suite) {
  const RoundPlan plan = round_plan(suite);
  return whole_seconds(suite.rounds * (plan.fixed_seconds + plan.estimated_seconds));
}

Duration deadline(const Suite& suite) {
  constexpr double kSlowestServer = 20;
  constexpr double kSecondsToStart = 300;
  const RoundPlan plan = round_plan(suite);
  return whole_seconds(kSecondsToStart +
                       suite.rounds *
                           (plan.fixed_seconds + kSlowestServer * plan.estimated_seconds +
                            plan.cases * plan.loads_in_case * to_seconds(suite.request_timeout)));
}

const Suite* SweepSpec::find_suite(std::string_view name) const {
  const auto found = std::ranges::find(suites, name, &Suite::name);
  return found == suites.end() ? nullptr : &*found;
}

Suite soak_suite(const SweepSpec& sweep, double users_within_limits) {
  const Suite* objective = sweep.find_suite(sweep.objective.suite);
  if (objective == nullptr || !sweep.soak) throw BadInput("the sweep has no soak");
  SuiteSettings load = objective->settings;
  if (auto* capacity = std::get_if<CapacitySuite>(&load)) {
    // At its very capacity, a sound layout would break the limits every other time.
    const double users = std::min<double>(users_within_limits, capacity->max_users) * 4 / 5;
    capacity->users = {static_cast<int>(std::max(users, 1.0))};
  }
  return {.name = kSoakSuite,
          .settings = std::visit([&](const auto& own) { return lasting(own, *sweep.soak); }, load),
          .extra_body = objective->extra_body,
          .request_timeout = objective->request_timeout};
}

}  // namespace relayout::api
