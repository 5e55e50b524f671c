// Whole rounds against servers that misbehave.
#include "bench/generator_monitor.h"
#include "tests/bench/scripted_server.h"

namespace relayout::bench {
namespace {

using Validity = ScriptedServer;

std::string serial_matrix(int requests, std::string_view more = "") {
  return fmt::format(
      "{{name: m, rounds: 1, {} matrix: {{warmupRequests: 0, cases: "
      "[{{inputTokens: 64, outputTokens: 4, concurrency: 1, requests: {}}}]}}}}",
      more, requests);
}

TEST_F(Validity, CountsEachReasonAndCreditsOnlyValidTokens) {
  using namespace stream;
  const std::string hi = text("hi");
  const std::vector<std::function<void(const Asked&)>> turns = {
      [](auto& asked) { asked.exchange->close(); },
      [&](auto& asked) {
        asked.exchange->begin(200, {});
        asked.exchange->write(hi);
        asked.exchange->close();
      },
      [](auto& asked) { asked.exchange->reply(http::error_response(429, "busy", "later")); },
      [&](auto& asked) { asked.stream(hi + event({{"error", "boom"}}) + ending(4)); },
      [&](auto& asked) { asked.stream(hi + "data: }\n\n" + ending(4)); },
      [&](auto& asked) { asked.stream(hi + finish() + usage(64, 4)); },
      [&](auto& asked) { asked.stream(hi + finish() + done()); },
      [](auto& asked) { asked.stream(role() + ending(4)); },
      [&](auto& asked) { asked.stream(hi + ending(3)); },
      [](auto& asked) { answer(asked); }};
  script_ = [&](const Asked& asked) { turns[std::min(asked_.size(), turns.size()) - 1](asked); };

  const results::Round round = only_round(serial_matrix(11));
  EXPECT_EQ(round.requests, 11);
  EXPECT_EQ(round.valid, 2);
  EXPECT_EQ(round.output_tokens, 8);
  EXPECT_EQ(round.invalid, (results::Counts{{"connection", 2},
                                            {"httpStatus", 1},
                                            {"streamError", 1},
                                            {"malformed", 1},
                                            {"noEndMarker", 1},
                                            {"noUsage", 1},
                                            {"emptyText", 1},
                                            {"wrongLength", 1}}));
  ASSERT_EQ(round.evidence.size(), 9);
  EXPECT_EQ(round.evidence[2].detail, "HTTP 429 later");
}

TEST_F(Validity, TimesOutASilentServer) {
  script_ = [](const Asked&) {};
  const results::Round round = only_round(serial_matrix(2, "requestTimeout: 50ms,"));
  EXPECT_EQ(round.invalid, (results::Counts{{"timeout", 2}}));
  EXPECT_EQ(round.latency_ms.has_value(), false);
}

TEST_F(Validity, AcceptsEveryLegalOddityOneByteAtATime) {
  using namespace stream;
  std::string bytes;
  for (const char c : ": hello\n\n" + role() + text("héllo wörld 漢") + ending(4)) {
    bytes += c == '\n' ? std::string("\r\n") : std::string(1, c);
  }
  std::function<void(std::shared_ptr<http::Exchange>, size_t)> drip = [&](auto exchange,
                                                                          size_t at) {
    if (at == bytes.size()) return exchange->end();
    exchange->write(bytes.substr(at, 1));
    loop_.after({}, [&, exchange, at] { drip(exchange, at + 1); });
  };
  script_ = [&](const Asked& asked) {
    asked.exchange->begin(200, {});
    drip(asked.exchange, 0);
  };
  const results::Round round = only_round(serial_matrix(3));
  EXPECT_EQ(round.valid, 3);
  EXPECT_EQ(round.output_tokens, 12);
  EXPECT_EQ(round.prompt_tokens, 192);
}

TEST_F(Validity, ReplaysShowWhatBringsAFailureAbout) {
  script_ = [](const Asked& asked) {
    if (!asked.body.contains("ignore_eos") || asked.opening().is_string()) return answer(asked);
    if (asked.body["stream"] == false) return answer(asked, "");
    asked.stream(stream::choice({{"text", ""}, {"token_ids", {2, 2, 2, 2}}}) + stream::ending(4));
  };
  const results::Round round = only_round(serial_matrix(5));
  EXPECT_EQ(round.requests, 5);
  ASSERT_EQ(round.evidence.size(), 3);
  const results::Evidence& evidence = round.evidence[0];
  EXPECT_EQ(evidence.worker, "w0");
  EXPECT_EQ(evidence.token_ids, std::vector<int64_t>(4, 2));
  std::map<std::string, bool> outcomes;
  for (const results::Replay& replay : evidence.replays) outcomes[replay.variation] = replay.valid;
  EXPECT_EQ(outcomes,
            (std::map<std::string, bool>{
                {"unstreamed", false}, {"naturalText", true}, {"withoutIgnoreEos", true}}));
}

TEST_F(Validity, ReusesNoConnectionToLlamaServer) {
  script_ = [](const Asked& asked) {
    asked.exchange->begin(200, {{"Server", "llama.cpp"}});
    asked.exchange->write(stream::text("hi") + stream::ending(4));
    asked.exchange->end();
  };
  EXPECT_EQ(only_round(serial_matrix(2)).valid, 2);
  EXPECT_EQ(http::find_header(asked_[1].headers, "Connection"), "close");
}

TEST_F(Validity, KeepsTheKeyOutOfEvidence) {
  script_ = [](const Asked& asked) {
    const std::string key(http::find_header(asked.headers, "Authorization"));
    asked.exchange->reply(http::error_response(401, "bad_key", "Refused: " + key));
  };
  const std::string file = dump(results::to_json(run(serial_matrix(1))));
  EXPECT_THAT(file, testing::HasSubstr("Refused: [redacted]"));
  EXPECT_THAT(file, testing::Not(testing::HasSubstr("sk-secret")));
}

TEST_F(Validity, KeepsAKeyFromExtraBodyOutOfEvidence) {
  script_ = [](const Asked& asked) {
    const std::string key = dig_string(asked.body, {"api_key"});
    asked.exchange->reply(http::error_response(400, "bad_key", key + " is unknown"));
  };
  const std::string file =
      dump(results::to_json(run(serial_matrix(1, "extraBody: {api_key: made-up-key},"))));
  EXPECT_THAT(file, testing::HasSubstr("[redacted] is unknown"));
  EXPECT_THAT(file, testing::Not(testing::HasSubstr("made-up")));
}

TEST_F(Validity, KeepsAKeyFromAnyHeaderOutOfEvidence) {
  script_ = [](const Asked& asked) {
    asked.exchange->reply(http::error_response(401, "bad_key", "hunter-2 is not for tenant-7"));
  };
  Target target(loop_,
                {.url = url(), .headers = {{"Api-Key", "hunter-2"}, {"X-Team", "tenant-7"}}});
  const std::string file =
      dump(results::to_json(run_suites(target, suites_in(serial_matrix(1)), settings_, observer_)));
  EXPECT_THAT(file, testing::HasSubstr("[redacted] is not for tenant-7"));
  EXPECT_THAT(file, testing::Not(testing::HasSubstr("hunter-2")));
}

TEST_F(Validity, DoesNotWaitForAResponseThatStaysOpenAfterItsEndMarker) {
  script_ = [](const Asked& asked) {
    asked.exchange->begin(200, {});
    asked.exchange->write(stream::text("hi") + stream::ending(4));
  };
  const results::Round round = only_round(serial_matrix(1, "requestTimeout: 1m,"));
  EXPECT_EQ(round.valid, 1);
  EXPECT_LT(round.duration_seconds, 60);
}

TEST_F(Validity, ArrivalsThatNobodyAnswersEndTheRunAndDoNotBlameTheGenerator) {
  script_ = [](const Asked& asked) {
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
    asked.exchange->reply(http::error_response(401, "", "no key"));
  };
  const results::Run result =
      run("{name: a, arrival: {rates: [3], window: 1s, inputTokens: 64, outputTokens: 4}}");
  EXPECT_THAT(result.stopped_early, testing::HasSubstr("answered no request"));
  EXPECT_FALSE(result.cases.at(0).rounds.at(0).generator->bottleneck);
}

TEST_F(Validity, TwoInterruptedRoundsAreNotTheSameWork) {
  const auto interrupted = [&] {
    Target target(loop_, {.url = url()});
    asked_.clear();
    script_ = [&](const Asked& asked) { asked_.size() > 2 ? target.interrupt() : answer(asked); };
    const results::Run result =
        run_suites(target, suites_in(serial_matrix(5)), settings_, observer_);
    return result.cases.at(0).rounds.at(0).fingerprint;
  };
  EXPECT_NE(interrupted(), interrupted());
}

TEST_F(Validity, BacksOffFromAServerThatFailsAtOnceAndThenGivesUp) {
  script_ = [](const Asked& asked) {
    asked.exchange->reply(http::error_response(404, "", "no m"));
  };
  const results::Run result = run("{name: c, chat: {users: [2], warmup: 1h, window: 1h}}");
  EXPECT_THAT(result.stopped_early,
              testing::HasSubstr("answered no request (httpStatus: HTTP 404"));
  const results::Round& round = result.cases.at(0).rounds.at(0);
  EXPECT_EQ(round.invalid.at("httpStatus"), round.requests);
  // Each user: five quick tries, then one a second.
  EXPECT_LE(round.requests, 2 * (7 + *round.duration_seconds));
}

TEST_F(Validity, MarksARoundInWhichTheGeneratorFellBehind) {
  // The server shares the generator's thread, so its sleep is the generator's lag.
  script_ = [](const Asked& asked) {
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
    answer(asked);
  };
  const results::Run result = run(serial_matrix(5));
  EXPECT_TRUE(result.cases.at(0).rounds.at(0).generator->bottleneck);
  EXPECT_THAT(result, HasWarning("The load generator was the bottleneck"));
}

TEST(Bottleneck, LagMattersOnlyBesideTheTimeToFirstToken) {
  const results::Generator lagging{results::Percentiles{.p95 = 30}, 20};
  EXPECT_TRUE(is_bottleneck(lagging, results::Percentiles{.p50 = 100}));
  EXPECT_FALSE(is_bottleneck(lagging, results::Percentiles{.p50 = 1000}));
  EXPECT_TRUE(is_bottleneck({.cpu_percent = 95}, {}));
}

}  // namespace
}  // namespace relayout::bench
