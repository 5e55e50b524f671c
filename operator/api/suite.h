// Benchmark suites. crds/servinglayouts.yaml documents each field and holds the defaults; the
// initial values here only make a hand-built struct usable.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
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
  std::vector<double> rates;
  Duration window{};
  int input_tokens = 1;
  int output_tokens = 1;
  std::optional<Goodput> goodput;
};
BOOST_DESCRIBE_STRUCT(ArrivalSuite, (), (rates, window, input_tokens, output_tokens, goodput))

BOOST_DEFINE_ENUM_CLASS(Check, kTools, kVision, kKnownAnswers)

struct AcceptanceSuite {
  std::vector<Check> checks;
};
BOOST_DESCRIBE_STRUCT(AcceptanceSuite, (), (checks))

// At least one is set.
struct LatencyLimits {
  std::optional<Duration> max_ttft_p95;
  std::optional<Duration> max_answer_start_p95;
  std::optional<Duration> max_tpot_p95;
};
BOOST_DESCRIBE_STRUCT(LatencyLimits, (), (max_ttft_p95, max_answer_start_p95, max_tpot_p95))

// A chat whose `users` stay empty, for a search chooses them: see user_search.h.
struct CapacitySuite : ChatSuite {
  int max_users = 1;
  LatencyLimits limits;
};
BOOST_DESCRIBE_STRUCT(CapacitySuite, (),
                      (max_users, limits, turns, warmup, window, max_output_tokens, documents,
                       think_time, corpus, conversations))

// Of output, over all rounds. Each is stored with its alternatives, twice, in one ConfigMap.
inline constexpr int64_t kMostFidelityTokens = 12'288;

struct FidelitySuite {
  int prompts = 2;  // In each round.
  int output_tokens = 1;
  std::vector<Document> documents;
};
BOOST_DESCRIBE_STRUCT(FidelitySuite, (), (prompts, output_tokens, documents))

// A round's prompts for each size of document: one, and the rest by weight.
std::map<int, int> prompts_by_size(const FidelitySuite& suite);

// These three lists have one order. docs/benchmarks.md says how to add a kind.
BOOST_DEFINE_ENUM_CLASS(SuiteKind, kChat, kPrefixCache, kMatrix, kArrival, kAcceptance, kCapacity,
                        kFidelity)
using SuiteSettings = std::variant<ChatSuite, PrefixCacheSuite, MatrixSuite, ArrivalSuite,
                                   AcceptanceSuite, CapacitySuite, FidelitySuite>;

struct SuiteTraits {
  std::string_view field;                   // In the resource.
  std::optional<double> min_valid_percent;  // The gate's default.
  bool measures_speed = false;  // Otherwise it is never ranked, and has no latency or memory gate.
  bool fixed_length = false;    // It sends completions of an exact size, and no chat request.
  bool conversational = false;  // Users wait for visible answers; cases differ in users.
  bool cold_and_warm = false;   // Its cases are compared with each other, not between layouts.
};

inline constexpr SuiteTraits kSuiteTraits[] = {
    {.field = "chat", .min_valid_percent = 99.9, .measures_speed = true, .conversational = true},
    {.field = "prefixCache",
     .min_valid_percent = 98,
     .measures_speed = true,
     .cold_and_warm = true},
    {.field = "matrix", .min_valid_percent = 98, .measures_speed = true, .fixed_length = true},
    {.field = "arrival", .measures_speed = true, .fixed_length = true},
    {.field = "acceptance", .min_valid_percent = 98},
    {.field = "capacity",
     .min_valid_percent = 99.9,
     .measures_speed = true,
     .conversational = true},
    {.field = "fidelity", .min_valid_percent = 98, .fixed_length = true}};
static_assert(std::size(kSuiteTraits) == std::variant_size_v<SuiteSettings>);
static_assert(std::size(kSuiteTraits) ==
              boost::mp11::mp_size<boost::describe::describe_enumerators<SuiteKind>>::value);

inline const SuiteTraits& traits_of(SuiteKind kind) { return kSuiteTraits[static_cast<int>(kind)]; }

struct Suite {
  std::string name;
  int rounds = 1;
  // Empty means every layout.
  std::vector<std::string> only;
  SuiteSettings settings;
  // An object to merge into every request body, or null.
  Json extra_body;
  Duration request_timeout = std::chrono::minutes(15);

  SuiteKind kind() const { return static_cast<SuiteKind>(settings.index()); }
  const SuiteTraits& traits() const { return traits_of(kind()); }
  bool runs_on(std::string_view layout) const;
};

// The resource's spelling. Reading neither checks nor fills in defaults: parse_suites() does.
void to_json(Json& out, const Suite& suite);
void from_json(const Json& in, Suite& suite);

// What a suite's settings come to in one round.
struct RoundPlan {
  int cases = 0;
  int loads_in_case = 1;            // At most; each is drained before the next.
  std::optional<Duration> window;   // Of each case.
  std::optional<int64_t> requests;  // Of all cases, where no window decides it.
  double fixed_seconds = 0;         // Warm-ups and windows.
  double estimated_seconds = 0;     // What depends on the server's speed.
  int64_t longest_request = 0;      // In tokens, with its history and answer; 0 if unknown.
  int64_t longest_prompt = 0;       // Likewise, where its size is exact.
  int most_at_once = 0;             // Open requests; 0 where that depends on the server.
  std::vector<std::string> inputs;  // The locations of the files that it reads.
  bool replays_file = false;        // A longer window then sends other requests.
};

RoundPlan round_plan(const Suite& suite);

// All rounds on one layout. Work without a window is estimated from a nominal speed.
Duration expected_duration(const Suite& suite);

// A run that takes longer than this is stuck.
Duration deadline(const Suite& suite);

}  // namespace relayout::api
