#include "bench/judge.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/random.h"
#include "tests/bench/stream_text.h"

namespace relayout::bench {
namespace {

using namespace stream;
using Reason = results::InvalidReason;
using Failing = http::Failure::Kind;

struct Piece {
  double time;
  std::string bytes;
};

Reply judge_pieces(const std::vector<Piece>& pieces, const Prompt& prompt = {}, int status = 200,
                   std::optional<Failing> failing = {}) {
  Judge judge(prompt);
  if (status != 0) judge.head(status);
  for (const Piece& piece : pieces) judge.body(piece.bytes, piece.time);
  std::optional<http::Failure> failure;
  if (failing) failure = {*failing, "it broke"};
  return std::move(judge).finish(failure, 99);
}

TEST(Judge, TimesOnlyGeneratedTextAndCountsOnlyByUsage) {
  const Reply reply = judge_pieces({{0.125, ": keep-alive\n\n" + role()},
                                    {0.25, delta("content", nullptr)},
                                    {0.5, text("Three whole tokens")},
                                    {1.0, text("")},
                                    {1.5, text(" and two")},
                                    {2.0, finish("length")},
                                    {7.0, usage(11, 5)},
                                    {7.5, done()}});
  ASSERT_TRUE(reply.valid()) << reply.detail;
  EXPECT_EQ(reply.answer, "Three whole tokens and two");
  EXPECT_EQ(reply.record.first_token, 0.5);
  EXPECT_EQ(reply.record.first_answer, 0.5);
  EXPECT_EQ(results::time_per_token(reply.record), 0.5) << "three tokens came with the first";
  EXPECT_EQ(reply.record.latency, 7.5);
  EXPECT_EQ(reply.record.prompt_tokens, 11);
  EXPECT_EQ(reply.record.output_tokens, 5);
  EXPECT_EQ(reply.record.finish_reason, "length");
  EXPECT_EQ(reply.record.cached_tokens, std::nullopt);
}

TEST(Judge, GivesTheFirstReasonThatApplies) {
  const std::string error = event({{"error", {{"message", "out of memory"}}}});
  const std::string hi = text("hi");
  const struct {
    const char* why;
    std::optional<Reason> reason;
    std::string body;
    int status = 200;
    std::optional<Failing> failing = {};
  } cases[] = {
      {"valid", {}, hi + ending(4)},
      {"reset after the end marker", {}, hi + ending(4), 200, Failing::kConnection},
      {"white space is generated text", {}, text("\n") + ending(4)},
      {"reasoning alone is text", {}, delta("reasoning", "hm") + ending(4)},
      {"a ping event", {}, "event: ping\ndata: x\n\n" + hi + ending(4)},
      {"refused", Reason::kConnection, "", 0, Failing::kConnection},
      {"cut off after an error", Reason::kConnection, error, 200, Failing::kConnection},
      {"too slow for an error page", Reason::kTimeout, "", 500, Failing::kTimeout},
      {"a good stream under a bad status", Reason::kHttpStatus, hi + ending(4), 503},
      {"an error, then a good end", Reason::kStreamError, hi + error + ending(4)},
      {"an error after garbage", Reason::kStreamError, "data: {\n\n" + error},
      {"a flat error", Reason::kStreamError, event({{"object", "error"}, {"message", "no"}})},
      {"a named error", Reason::kStreamError, hi + "event: error\ndata: no\n\n" + ending(4)},
      {"aborted", Reason::kStreamError, hi + finish("abort") + usage(10, 4) + done()},
      {"not HTTP", Reason::kMalformed, "", 0, Failing::kProtocol},
      {"broken JSON", Reason::kMalformed, hi + "data: {\"choices\n\n" + ending(4)},
      {"no object", Reason::kMalformed, hi + "data: 7\n\n" + ending(4)},
      {"a number for text", Reason::kMalformed, delta("content", 7) + ending(4)},
      {"a web page", Reason::kMalformed, "<html>Welcome</html>"},
      {"text after the end", Reason::kMalformed, hi + ending(4) + hi},
      {"no body", Reason::kNoEndMarker, ""},
      {"no [DONE]", Reason::kNoEndMarker, hi + finish() + usage(10, 4)},
      {"no finish reason", Reason::kNoEndMarker, hi + usage(10, 4) + done()},
      {"no usage, nor text", Reason::kNoUsage, finish() + done()},
      {"negative usage", Reason::kNoUsage, hi + ending(-4)},
      {"text from no tokens", Reason::kNoUsage, hi + ending(0)},
      {"empty, and short", Reason::kEmptyText, role() + text("") + ending(3)},
      {"only tags", Reason::kEmptyText, text("<think>") + text("</think>") + ending(4)},
      {"short", Reason::kWrongLength, hi + ending(3)},
      {"more than was asked for", Reason::kNoUsage, hi + ending(5)},
      {"a loop, where it may not stop",
       {},
       text(std::string(500, '!')) + finish("length") + usage(10, 4) + done()},
  };
  for (const auto& c : cases) {
    const Reply reply =
        judge_pieces({{1, c.body}}, {.max_tokens = 4, .fixed_length = true}, c.status, c.failing);
    EXPECT_EQ(reply.record.invalid, c.reason) << c.why << ": " << reply.detail;
    EXPECT_EQ(reply.detail.empty(), reply.valid()) << c.why;
  }
}

TEST(Judge, HoldsAChatReplyToItsPromptAndItsLimit) {
  const auto end = [](const char* why, int64_t prompt, int64_t tokens) {
    return finish(why) + usage(prompt, tokens) + done();
  };
  const std::string hi = text("hi");
  const std::string loop(500, '!');
  const std::string cut = end("length", 100, 64);
  const auto call = [](const std::string& arguments) {
    const Json function = {{"name", "f"}, {"arguments", arguments}};
    return delta("tool_calls", Json::array({{{"index", 0}, {"function", function}}}));
  };
  const struct {
    const char* why;
    std::optional<Reason> reason;
    std::string body;
  } cases[] = {{"merely cut", {}, hi + cut},
               {"a tool call is an answer",
                {},
                delta("reasoning", "hm") + call("{}") + end("tool_calls", 100, 9)},
               {"a rule that ends by itself", {}, text(loop) + end("stop", 100, 9)},
               {"most of the prompt", {}, hi + end("stop", 80, 9)},
               {"500 under a limit of 64", Reason::kNoUsage, hi + end("length", 100, 500)},
               {"only reasoning", Reason::kNoAnswer, delta("reasoning", "hm") + cut},
               {"reasoning, and a blank", Reason::kNoAnswer,
                delta("reasoning", "hm") + text("\n\n") + end("stop", 100, 9)},
               {"a loop that never answers", Reason::kNoAnswer, delta("reasoning", loop) + cut},
               {"a loop", Reason::kRepetition, text(loop) + cut},
               {"a loop in reasoning", Reason::kRepetition, delta("reasoning", loop) + hi + cut},
               {"a loop in a call", Reason::kRepetition, call(loop) + end("tool_calls", 100, 64)},
               {"a loop on a cut prompt", Reason::kRepetition, text(loop) + end("length", 12, 64)},
               {"a cut prompt", Reason::kWrongPrompt, hi + end("stop", 79, 9)}};
  for (const auto& c : cases) {
    const Reply reply =
        judge_pieces({{1, c.body}}, {.max_tokens = 64, .expected_prompt_tokens = 100});
    EXPECT_EQ(reply.record.invalid, c.reason) << c.why << ": " << reply.detail;
  }
}

TEST(Judge, TakesTheLimitThatExtraBodySets) {
  const auto reason = [](const Json& extra_body, const std::string& body) {
    Judge judge({.max_tokens = 64}, extra_body);
    judge.head(200);
    judge.body(body, 1);
    return std::move(judge).finish({}, 1).record.invalid;
  };
  EXPECT_EQ(reason({{"max_tokens", 500}}, text("hi") + ending(500)), std::nullopt);
  EXPECT_EQ(reason({{"max_tokens", 8}}, text("hi") + ending(9)), Reason::kNoUsage);
  EXPECT_EQ(reason({{"ignore_eos", true}}, text(std::string(500, '!')) + ending(64)), std::nullopt);
}

TEST(Judge, IsNotFlatteredByTextThatWasHeldBack) {
  const auto tpot = [](std::vector<Piece> pieces) {
    pieces.push_back({9, ending(20)});
    return results::time_per_token(judge_pieces(pieces).record);
  };
  const auto words = [](size_t count) { return text(std::string(4 * count, 'a')); };
  EXPECT_EQ(tpot({{0.2, words(20)}}), std::nullopt);
  EXPECT_EQ(tpot({{0.2, words(10)}, {0.2001, words(10)}}), std::nullopt);
  EXPECT_NEAR(*tpot({{0.18, words(18)}, {0.19, words(1)}, {0.2, words(1)}}), 0.01, 1e-9);
}

TEST(Judge, TellsARushAfterALongWaitFromAFastServer) {
  const auto tpot = [](double wait, double gap, const std::vector<size_t>& chunks) {
    std::vector<Piece> pieces;
    int64_t tokens = 0;
    for (const size_t count : chunks) {
      pieces.push_back({wait, text(std::string(4 * count, 'a'))});
      wait += gap;
      tokens += static_cast<int64_t>(count);
    }
    pieces.push_back({9, ending(tokens)});
    return results::time_per_token(judge_pieces(pieces).record);
  };
  const std::vector<size_t> twenty(20, 1);
  EXPECT_EQ(tpot(0.2, 0.002, {1, 19}), std::nullopt);
  EXPECT_EQ(tpot(0.2, 0.05, {1, 19}), std::nullopt);
  EXPECT_EQ(tpot(0.2, 0.002, {1, 6, 6, 7}), std::nullopt);
  EXPECT_EQ(tpot(0.2, 0.0004, twenty), std::nullopt);

  EXPECT_NEAR(tpot(0.02, 0.0004, twenty).value(), 0.0004, 0.0001) << "fast";
  EXPECT_NEAR(tpot(5, 0.002, twenty).value(), 0.002, 1e-9) << "queued";
  EXPECT_NEAR(tpot(0.2, 0.014, {1, 5, 2}).value(), 0.004, 1e-9) << "speculating";
  EXPECT_NEAR(tpot(0.05, 0.19, {1, 19}).value(), 0.01, 1e-9) << "a tool call, sent whole";
}

TEST(Judge, TakesALoopThatOutlastsTheTimeoutForRepetition) {
  const auto reason = [](double last_text, const std::string& said, const Prompt& prompt = {}) {
    return judge_pieces({{last_text, text(said)}}, prompt, 200, Failing::kTimeout).record.invalid;
  };
  const std::string loop(500, '!');
  EXPECT_EQ(reason(98.9, loop), Reason::kRepetition);
  EXPECT_EQ(reason(10, loop), Reason::kTimeout) << "it fell silent";
  EXPECT_EQ(reason(98.9, "A slow answer"), Reason::kTimeout);
  EXPECT_EQ(reason(98.9, loop, {.max_tokens = 600, .fixed_length = true}), Reason::kTimeout);
}

TEST(Judge, KnowsEachMarkupOfReasoning) {
  const std::pair<const char*, const char*> markups[] = {
      {"[THINK]", "[/THINK]"},
      {"", "[/THINK]"},
      {"◁think▷", "◁/think▷"},
      {"<seed:think>", "</seed:think>"},
      {"<think>", "</think>\n<answer>"},
      {"<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"},
      {"<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"},
      {"Here is my thought process:", "Here is my response:"}};
  for (const auto& [opens, closes] : markups) {
    const std::string thought = text(std::string(opens) + "Let me see.");
    const Reply reply =
        judge_pieces({{1, thought}, {2, text(closes)}, {3, text("Yes.") + ending(9)}});
    EXPECT_EQ(reply.record.first_answer, 3) << closes;
    EXPECT_EQ(reply.answer, "Yes.") << closes;
    EXPECT_EQ(judge_pieces({{1, thought + text(closes) + ending(9)}}).record.invalid,
              Reason::kNoAnswer)
        << closes;
  }
  const std::string plain = "You asked why. Here is my response: because.";
  EXPECT_EQ(judge_pieces({{1, text(plain) + ending(9)}}).answer, plain);
}

TEST(Judge, AddsReasoningTokensOnlyWhereTheTotalSaysSo) {
  const auto record = [](Json more) {
    more["completion_tokens_details"]["reasoning_tokens"] = 15;
    return judge_pieces({{1, text("a") + finish() + usage(10, 5, more) + done()}}).record;
  };
  EXPECT_EQ(record({{"total_tokens", 30}}).invalid, std::nullopt);
  EXPECT_EQ(record({{"total_tokens", 30}}).output_tokens, 20);
  EXPECT_EQ(record({{"total_tokens", 15}}).invalid, Reason::kNoUsage);
  EXPECT_EQ(record({}).invalid, Reason::kNoUsage);
}

TEST(Judge, MergesUsageAndReadsContentInParts) {
  const Json thinking = Json::parse(R"([{"type": "thinking", "thinking": [{"text": "Hm."}]}])");
  const Json parts =
      Json::parse(R"([{"type": "text", "text": "Ye"}, {"type": "text", "text": "s."}])");
  const std::string detailed = usage(64, 3, {{"prompt_tokens_details", {{"cached_tokens", 8}}}});
  const Reply reply = judge_pieces(
      {{1, delta("content", thinking)}, {2, delta("content", parts) + detailed + ending(4)}});
  ASSERT_TRUE(reply.valid()) << reply.detail;
  EXPECT_EQ(reply.answer, "Yes.");
  EXPECT_EQ(reply.record.first_token, 1);
  EXPECT_EQ(reply.record.first_answer, 2);
  EXPECT_EQ(reply.record.output_tokens, 4);
  EXPECT_EQ(reply.record.cached_tokens, 8);
}

TEST(Judge, CountsReasoningAsOutputInEverySpelling) {
  const std::vector<std::vector<std::string>> spellings = {
      {delta("reasoning_content", "a"), delta("reasoning_content", "b"), text("\n\n")},
      {delta("reasoning", "a"), delta("reasoning", "b"), delta("reasoning", "c")},
      {text("<th"), text("ink>a</thi"), text("nk>\n\n")},
      {text("The template opened it."), text("</think>"), text(" ")}};
  for (const auto& thought : spellings) {
    const Reply reply = judge_pieces(
        {{1, thought[0]}, {2, thought[1]}, {3, thought[2]}, {4, text("Yes.")}, {5, ending(4)}});
    ASSERT_TRUE(reply.valid()) << thought[0];
    EXPECT_EQ(reply.record.first_token, 1) << thought[0];
    EXPECT_EQ(reply.record.first_answer, 4) << thought[0];
    EXPECT_EQ(reply.answer, "Yes.") << thought[0];
  }
}

TEST(Judge, FindsNoAnswerInUnfinishedReasoning) {
  const Reply reply = judge_pieces({{1, text("<think>Let me see") + ending(4)}});
  EXPECT_EQ(reply.record.invalid, Reason::kNoAnswer);
  EXPECT_EQ(reply.answer, "");
  EXPECT_EQ(reply.record.first_answer, std::nullopt);
}

TEST(Judge, ReadsEachEnginesUsage) {
  const Json cached = {{"cached_tokens", 8}};
  for (Json more : {Json{{"reasoning_tokens", 3}},
                    Json{{"completion_tokens_details", {{"reasoning_tokens", 3}}}}}) {
    more["prompt_tokens_details"] = cached;
    const Reply reply = judge_pieces({{1, text("a") + finish() + usage(10, 4, more) + done()}});
    EXPECT_EQ(reply.record.reasoning_tokens, 3);
    EXPECT_EQ(reply.record.cached_tokens, 8);
  }
  // llama-server's completions end in one chunk.
  const std::string last = R"(data: {"choices":[{"text":"a","finish_reason":"length"}],)"
                           R"("usage":{"prompt_tokens":2,"completion_tokens":1}})";
  EXPECT_TRUE(judge_pieces({{1, last + "\n\n" + done()}}, {.route = Route::kCompletions}).valid());
}

TEST(Judge, JoinsTheFragmentsOfAToolCall) {
  const auto part = [](const char* json) { return delta("tool_calls", Json::parse(json)); };
  const Reply reply = judge_pieces(
      {{1, part(R"([{"index":0,"id":"c1","function":{"name":"f","arguments":"{\"a\""}}])")},
       {2, part(R"([{"index":0,"function":{"arguments":":1}"}}])") + ending(9)}});
  EXPECT_TRUE(reply.valid());
  EXPECT_THAT(reply.tool_calls, testing::ElementsAre(ToolCall{"c1", "f", R"({"a":1})"}));
}

TEST(Judge, KeepsBoundedEvidenceFromBothEnds) {
  std::string body = role();
  for (int id = 0; id < 5000; ++id) body += choice({{"text", ""}, {"token_ids", {id}}});
  const Reply reply = judge_pieces({{1, body + ending(5000)}});
  EXPECT_EQ(reply.record.invalid, Reason::kEmptyText);
  EXPECT_LT(reply.excerpt.size(), 1000);
  EXPECT_THAT(reply.excerpt, testing::StartsWith(role()));
  EXPECT_THAT(reply.excerpt, testing::EndsWith(ending(5000)));
  ASSERT_EQ(reply.token_ids.size(), 128);
  EXPECT_EQ(reply.token_ids[127], 127);
}

TEST(Judge, StopsReadingAnEndlessAnswer) {
  Judge judge({});
  judge.head(200);
  const std::string megabyte = text(std::string(1 << 20, 'a'));
  for (int i = 0; i < 17; ++i) judge.body(megabyte, 1);
  EXPECT_TRUE(judge.overflowed());
  EXPECT_EQ(std::move(judge).finish({}, 2).record.invalid, Reason::kMalformed);
}

// A random legal stream, whose event number i arrives at time i.
struct Sample {
  std::vector<std::string> events;
  std::string answer;
  std::optional<double> first_token;
  std::optional<double> first_answer;
  std::optional<double> last_token;
};

Sample random_sample(Random& random) {
  static constexpr std::string_view kWords[] = {"a", "é ", "漢字", "🙂\n", "\"x\"", "<t", "[DONE]"};
  Sample sample;
  const auto generate = [&](std::string event) {
    if (random.below(4) == 0) sample.events.push_back(random.below(2) ? ": note\n\n" : text(""));
    sample.last_token = sample.events.size();
    if (!sample.first_token) sample.first_token = sample.last_token;
    sample.events.push_back(std::move(event));
  };
  if (random.below(2)) sample.events.push_back(role());
  if (const uint64_t style = random.below(4); style == 1) {
    for (std::string_view left = "<think>so</think>\n"; !left.empty();) {
      const std::string_view part = left.substr(0, 1 + random.below(6));
      generate(text(part));
      left.remove_prefix(part.size());
    }
  } else if (style > 1) {
    generate(delta(style == 2 ? "reasoning" : "reasoning_content", random.pick(kWords)));
  }
  for (uint64_t left = 1 + random.below(6); left > 0; --left) {
    const std::string_view word = random.pick(kWords);
    generate(text(word));
    sample.answer += word;
    if (!sample.first_answer) sample.first_answer = sample.last_token;
  }
  sample.events.insert(sample.events.end(), {finish(), usage(10, 42), done()});
  return sample;
}

TEST(Judge, ReadsAnyLegalStreamAlikeHoweverItIsSplit) {
  static constexpr std::string_view kLineEnds[] = {"\n", "\r\n", "\r"};
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Random random{seed};
    const Sample sample = random_sample(random);
    const std::string_view line_end = random.pick(kLineEnds);
    std::vector<Piece> pieces;
    for (size_t i = 0; i < sample.events.size(); ++i) {
      std::string bytes;
      for (const char c : sample.events[i]) c == '\n' ? bytes += line_end : bytes += c;
      for (size_t at = 0; at < bytes.size(); at += pieces.back().bytes.size()) {
        pieces.push_back(
            {static_cast<double>(i), bytes.substr(at, 1 + random.below(1 + seed % 90))});
      }
    }
    SCOPED_TRACE(seed);
    const Reply reply = judge_pieces(pieces);
    ASSERT_TRUE(reply.valid()) << reply.detail;
    ASSERT_EQ(reply.answer, sample.answer);
    ASSERT_EQ(reply.record.first_token, sample.first_token);
    ASSERT_EQ(reply.record.first_answer, sample.first_answer);
    ASSERT_EQ(reply.record.last_token, sample.last_token);
    ASSERT_EQ(reply.record.output_tokens, 42);

    // No part of it that lacks the end is valid.
    std::string whole;
    for (const std::string& one : sample.events) whole += one;
    ASSERT_FALSE(judge_pieces({{1, whole.substr(0, random.below(whole.size()))}}).valid());
  }
}

}  // namespace
}  // namespace relayout::bench
