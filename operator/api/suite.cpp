#include "api/suite.h"

#include <algorithm>
#include <cmath>

#include "api/names.h"
#include "api/spec.h"

namespace relayout::api {
namespace {

// One round of a suite.
struct RoundCost {
  int cases = 0;
  double fixed_seconds = 0;      // warm-ups and windows
  double estimated_seconds = 0;  // what depends on the server's speed
  int64_t longest_request = 0;
  int64_t longest_prompt = 0;  // where the answer may be only a few tokens
  int most_at_once = 0;
};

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

RoundCost round_cost(const ChatSuite& chat) {
  constexpr int kUsualAnswerTokens = 1600;
  const int answer =
      std::min(chat.max_output_tokens.value_or(kDefaultOutputTokens), kUsualAnswerTokens);
  RoundCost cost{.cases = static_cast<int>(chat.users.size())};
  cost.fixed_seconds = cost.cases * to_seconds(chat.warmup + chat.window);
  // The answers that are still running when the window ends.
  for (const int users : chat.users) {
    cost.estimated_seconds += nominal_seconds(0, answer, users) / 2;
    cost.most_at_once = std::max(cost.most_at_once, users);
  }
  if (!chat.conversations) {
    // Without a stated limit, answers and conversations end where the context does.
    cost.longest_request =
        most_tokens(chat.documents) + kWrappingTokens +
        (chat.max_output_tokens ? int64_t{chat.turns - 1} * answer + *chat.max_output_tokens
                                : kLeastAnswerRoom);
  }
  return cost;
}

RoundCost round_cost(const PrefixCacheSuite& suite) {
  const double cold =
      nominal_seconds(mean_tokens(suite.documents), suite.output_tokens, suite.concurrency);
  const double warm = nominal_seconds(0, suite.output_tokens, suite.concurrency);
  return {.cases = 2,
          .estimated_seconds = (suite.repeats + 1) * cold + suite.repeats * warm,
          .longest_request = most_tokens(suite.documents) + kWrappingTokens + suite.output_tokens,
          .most_at_once = suite.concurrency};
}

RoundCost round_cost(const MatrixSuite& matrix) {
  RoundCost cost{.cases = static_cast<int>(matrix.cases.size())};
  cost.fixed_seconds = cost.cases * to_seconds(matrix.window.value_or(Duration::zero()));
  for (const MatrixCase& each : matrix.cases) {
    const double requests =
        matrix.warmup_requests.value_or(each.concurrency) + (matrix.window ? 1 : each.requests);
    cost.estimated_seconds +=
        std::ceil(requests / each.concurrency) *
        nominal_seconds(each.input_tokens, each.output_tokens, each.concurrency);
    cost.longest_request =
        std::max(cost.longest_request, int64_t{each.input_tokens} + each.output_tokens);
    cost.longest_prompt = std::max<int64_t>(cost.longest_prompt, each.input_tokens);
    cost.most_at_once = std::max(cost.most_at_once, each.concurrency);
  }
  return cost;
}

RoundCost round_cost(const ArrivalSuite& arrival) {
  const int cases = static_cast<int>(arrival.rates.size());
  return {
      .cases = cases,
      .fixed_seconds = cases * to_seconds(arrival.window),
      .estimated_seconds = cases * nominal_seconds(arrival.input_tokens, arrival.output_tokens, 1),
      .longest_request = int64_t{arrival.input_tokens} + arrival.output_tokens,
      .longest_prompt = arrival.input_tokens};
}

RoundCost round_cost(const AcceptanceSuite& acceptance) {
  const int cases = static_cast<int>(acceptance.checks.size());
  return {.cases = cases, .estimated_seconds = cases * nominal_seconds(1000, 1000, 1)};
}

RoundCost round_cost(const Suite& suite) {
  return std::visit([](const auto& kind) { return round_cost(kind); }, suite.kind);
}

// At most a year, so that sums of these cannot overflow.
Duration whole_seconds(double seconds) {
  return std::chrono::seconds{std::llround(std::ceil(std::min(seconds, 365.0 * 24 * 3600)))};
}

SuiteKind lasting(ChatSuite chat, Duration duration) {
  chat.users = {std::ranges::max(chat.users)};
  chat.window = duration;
  return chat;
}

SuiteKind lasting(MatrixSuite matrix, Duration duration) {
  matrix.window = std::max(duration / std::ssize(matrix.cases), Duration{1});
  return matrix;
}

// Cold and warm phases cannot be stretched, so it becomes a steady load of the same size.
SuiteKind lasting(const PrefixCacheSuite& suite, Duration duration) {
  return lasting(MatrixSuite{.cases = {{mean_tokens(suite.documents), suite.output_tokens,
                                        suite.concurrency, suite.concurrency}}},
                 duration);
}

SuiteKind lasting(ArrivalSuite arrival, Duration duration) {
  arrival.rates = {std::ranges::min(arrival.rates)};
  arrival.window = duration;
  return arrival;
}

SuiteKind lasting(const AcceptanceSuite&, Duration) {
  throw BadInput("acceptance checks are no load for a soak");
}

}  // namespace

bool Suite::runs_on(std::string_view layout) const {
  return only.empty() || std::ranges::count(only, layout) > 0;
}

int case_count(const Suite& suite) { return round_cost(suite).cases; }

int most_at_once(const Suite& suite) { return round_cost(suite).most_at_once; }

int64_t longest_request(const Suite& suite) { return round_cost(suite).longest_request; }

int64_t longest_prompt(const Suite& suite) { return round_cost(suite).longest_prompt; }

Duration expected_duration(const Suite& suite) {
  const RoundCost cost = round_cost(suite);
  return whole_seconds(suite.rounds * (cost.fixed_seconds + cost.estimated_seconds));
}

Duration deadline(const Suite& suite) {
  constexpr double kSlowestServer = 20;
  constexpr double kSecondsToStart = 300;
  const RoundCost cost = round_cost(suite);
  return whole_seconds(kSecondsToStart +
                       suite.rounds *
                           (cost.fixed_seconds + kSlowestServer * cost.estimated_seconds +
                            cost.cases * to_seconds(suite.request_timeout)));
}

std::vector<std::string> input_locations(const Suite& suite) {
  std::vector<std::string> locations;
  if (const auto* chat = std::get_if<ChatSuite>(&suite.kind)) {
    if (chat->corpus) locations.push_back(*chat->corpus);
    if (chat->conversations) locations.push_back(*chat->conversations);
  }
  return locations;
}

const Suite* SweepSpec::find_suite(std::string_view name) const {
  const auto found = std::ranges::find(suites, name, &Suite::name);
  return found == suites.end() ? nullptr : &*found;
}

Suite soak_suite(const SweepSpec& sweep) {
  const Suite* objective = sweep.find_suite(sweep.objective.suite);
  if (objective == nullptr || !sweep.soak) throw BadInput("the sweep has no soak");
  return {.name = kSoakSuite,
          .kind = std::visit([&](const auto& kind) { return lasting(kind, *sweep.soak); },
                             objective->kind),
          .extra_body = objective->extra_body,
          .request_timeout = objective->request_timeout};
}

}  // namespace relayout::api
