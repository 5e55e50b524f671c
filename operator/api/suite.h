// Benchmark suites. crds/servinglayouts.yaml documents each field and holds the defaults; the
// initial values here only make a hand-built struct usable.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/json.h"
#include "base/time.h"

namespace relayout::api {

struct Document {
  int tokens = 0;
  int weight = 1;
};
BOOST_DESCRIBE_STRUCT(Document, (), (tokens, weight))

// Where `max_output_tokens` is absent, answers get this many, or what the context leaves if that is
// less. A conversation ends once it leaves less than the second.
inline constexpr int kDefaultOutputTokens = 16'384;
inline constexpr int kLeastAnswerRoom = 256;

struct ChatSuite {
  static constexpr std::string_view kField = "chat";
  std::vector<int> users;
  int turns = 1;
  Duration warmup{};
  Duration window{};
  std::optional<int> max_output_tokens;
  std::vector<Document> documents;
  Duration think_time{};
  // Both are locations: see parse_location().
  std::optional<std::string> corpus;
  std::optional<std::string> conversations;
};
BOOST_DESCRIBE_STRUCT(ChatSuite, (),
                      (users, turns, warmup, window, max_output_tokens, documents, think_time,
                       corpus, conversations))

// `concurrency` distinct inputs, each sent `repeats` times.
struct PrefixCacheSuite {
  static constexpr std::string_view kField = "prefixCache";
  int concurrency = 1;
  int repeats = 1;
  int output_tokens = 1;
  std::vector<Document> documents;
};
BOOST_DESCRIBE_STRUCT(PrefixCacheSuite, (), (concurrency, repeats, output_tokens, documents))

struct MatrixCase {
  int input_tokens = 1;
  int output_tokens = 1;
  int concurrency = 1;
  int requests = 1;
};
BOOST_DESCRIBE_STRUCT(MatrixCase, (), (input_tokens, output_tokens, concurrency, requests))

struct MatrixSuite {
  static constexpr std::string_view kField = "matrix";
  std::vector<MatrixCase> cases;
  // For each case; absent means its concurrency.
  std::optional<int> warmup_requests;
  // Set only by soak_suite(): each case keeps sending for this long, whatever its `requests`.
  std::optional<Duration> window;
};
BOOST_DESCRIBE_STRUCT(MatrixSuite, (), (cases, warmup_requests, window))

struct Goodput {
  std::optional<Duration> max_ttft;
  std::optional<Duration> max_tpot;
  std::optional<Duration> max_latency;
};
BOOST_DESCRIBE_STRUCT(Goodput, (), (max_ttft, max_tpot, max_latency))

struct ArrivalSuite {
  static constexpr std::string_view kField = "arrival";
  std::vector<double> rates;
  Duration window{};
  int input_tokens = 1;
  int output_tokens = 1;
  std::optional<Goodput> goodput;
};
BOOST_DESCRIBE_STRUCT(ArrivalSuite, (), (rates, window, input_tokens, output_tokens, goodput))

BOOST_DEFINE_ENUM_CLASS(Check, kTools, kVision, kKnownAnswers)

struct AcceptanceSuite {
  static constexpr std::string_view kField = "acceptance";
  std::vector<Check> checks;
};
BOOST_DESCRIBE_STRUCT(AcceptanceSuite, (), (checks))

// A kind that is listed here does not compile until suite.cpp has its round_cost() and lasting().
using SuiteKind =
    std::variant<ChatSuite, PrefixCacheSuite, MatrixSuite, ArrivalSuite, AcceptanceSuite>;

template <typename... Kinds>
constexpr auto fields_of_kinds(std::type_identity<std::variant<Kinds...>>) {
  return std::array{Kinds::kField...};
}
inline constexpr auto kSuiteKindNames = fields_of_kinds(std::type_identity<SuiteKind>{});

struct Suite {
  std::string name;
  int rounds = 1;
  // Empty means every layout.
  std::vector<std::string> only;
  SuiteKind kind;
  // An object to merge into every request body, or null.
  Json extra_body;
  Duration request_timeout = std::chrono::minutes(15);

  std::string_view kind_name() const { return kSuiteKindNames[kind.index()]; }
  bool measures_speed() const { return !std::holds_alternative<AcceptanceSuite>(kind); }
  bool runs_on(std::string_view layout) const;
};

// The resource's spelling. Reading neither checks nor fills in defaults: parse_suites() does.
void to_json(Json& out, const Suite& suite);
void from_json(const Json& in, Suite& suite);

// Cases in one round.
int case_count(const Suite& suite);

// The most requests that it keeps open; 0 where that depends on the server.
int most_at_once(const Suite& suite);

// All rounds on one layout. Work without a window is estimated from a nominal speed.
Duration expected_duration(const Suite& suite);

// A run that takes longer than this is stuck.
Duration deadline(const Suite& suite);

// The most tokens that one request holds, with its history and its answer; 0 where that is unknown.
int64_t longest_request(const Suite& suite);
// Likewise of a prompt, where its size is exact.
int64_t longest_prompt(const Suite& suite);

// The `corpus` and `conversations` that it reads.
std::vector<std::string> input_locations(const Suite& suite);

}  // namespace relayout::api
