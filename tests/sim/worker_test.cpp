#include "sim/worker.h"

#include <gmock/gmock.h>

#include "http/client.h"
#include "http/sse.h"

namespace relayout::sim {
namespace {

using testing::HasSubstr;
using Args = std::vector<std::string>;

constexpr char kChatRoute[] = "/v1/chat/completions";

// A worker and a client on one loop, which runs only while a test waits for something.
class Rig {
 public:
  Rig(api::EngineType engine, Args args, engines::Variables knobs = {}) {
    args.insert(args.begin(), {engine == api::EngineType::kSGLang ? "--model-path=m" : "m",
                               "--host=127.0.0.1", "--port=0"});
    knobs.insert(knobs.begin(), {"RELAYOUT_SIM_SPEED", "1000"});
    const Settings settings = read_settings(engine, args, knobs);
    worker.emplace(loop_, settings, plan_memory(settings.shape, 0), [this](int status) {
      exit_status = status;
      loop_.stop();
    });
    client_.emplace(loop_, Url{.address = {"127.0.0.1", worker->port()}});
  }

  // Status 0 if no whole response came.
  http::Response send(const http::Request& request, http::Timeouts timeouts = {}) {
    std::optional<http::Response> result;
    client_->fetch(request, timeouts, [&](const auto& failure, http::Response response) {
      result = failure ? http::Response{.status = 0} : std::move(response);
      loop_.stop();
    });
    while (!result) loop_.run();
    return *result;
  }
  http::Response get(const std::string& target) { return send({.target = target}); }
  http::Response post(const std::string& target, const Json& body) {
    return send({.method = "POST", .target = target, .body = dump(body)});
  }
  Json chat(const Json& body) { return Json::parse(post(kChatRoute, body).body); }

  // Returns with the first bytes; the rest gather in `streamed`.
  http::Call open_stream(Json body) {
    body["stream"] = true;
    http::Call call = client_->send({.method = "POST", .target = kChatRoute, .body = dump(body)},
                                    {}, {.on_body = [this](std::string_view bytes) {
                                      streamed += bytes;
                                      loop_.stop();
                                    }});
    run_until([&] { return !streamed.empty(); });
    return call;
  }
  void run_until(const std::function<bool()>& done) {
    while (!done()) loop_.run();
  }

 private:
  http::Loop loop_;
  std::optional<http::Client> client_;

 public:
  std::optional<Worker> worker;
  std::optional<int> exit_status;
  std::string streamed;
};

constexpr auto kSglang = api::EngineType::kSGLang;
constexpr auto kVllm = api::EngineType::kvLLM;

Json asking(const Json& content, Json body = Json::object()) {
  body["messages"] = Json::array({{{"role", "user"}, {"content", content}}});
  return body;
}

const Json& message_in(const Json& reply) { return reply.at("choices").at(0).at("message"); }

// The chunks of a stream that ends as it should.
std::vector<Json> chunks_of(Rig& rig, const std::string& route, Json body) {
  body["stream"] = true;
  body["stream_options"]["include_usage"] = true;
  const http::Response response = rig.post(route, body);
  EXPECT_EQ(response.header("X-Relayout-Simulated"), "true");
  EXPECT_THAT(response.body, testing::EndsWith("data: [DONE]\n\n"));
  std::vector<Json> chunks;
  http::SseParser().feed(response.body, [&](const http::SseEvent& event) {
    if (event.data != "[DONE]") chunks.push_back(Json::parse(event.data));
  });
  return chunks;
}

std::string joined(const std::vector<Json>& chunks, const std::string& path) {
  const Json::json_pointer pointer("/choices/0" + path);
  std::string text;
  for (const Json& chunk : chunks) {
    if (chunk.contains(pointer) && chunk[pointer].is_string())
      text += chunk[pointer].get<std::string>();
  }
  return text;
}

TEST(Worker, StreamsInEachEnginesDialectWhatItAlsoSaysWhole) {
  const struct {
    api::EngineType engine;
    std::string field;
    std::string count;
  } dialects[] = {{kSglang, "reasoning_content", "/usage/reasoning_tokens"},
                  {kVllm, "reasoning", "/usage/completion_tokens_details/reasoning_tokens"}};
  for (const auto& dialect : dialects) {
    Rig rig(dialect.engine, {"--reasoning-parser=qwen3"});
    const Json whole = rig.chat(asking("Tell me a story."));
    const auto chunks = chunks_of(rig, kChatRoute, asking("Tell me a story."));
    EXPECT_EQ(chunks.front()["choices"][0]["delta"],
              (Json{{"role", "assistant"}, {"content", ""}}));
    EXPECT_EQ(Json(joined(chunks, "/delta/content")), message_in(whole).at("content"));
    EXPECT_EQ(Json(joined(chunks, "/delta/" + dialect.field)), message_in(whole).at(dialect.field));
    EXPECT_EQ(joined(chunks, "/finish_reason"), "stop");
    EXPECT_EQ(chunks.back().at("choices"), Json::array());
    EXPECT_EQ(chunks.back().at("usage"), whole.at("usage"));
    EXPECT_EQ(whole.at(Json::json_pointer(dialect.count)),
              split_tokens(joined(chunks, "/delta/" + dialect.field)).size());
  }
}

TEST(Worker, ThinksInlineWithoutAParser) {
  Rig rig(kVllm, {});
  const Json reply =
      rig.chat(asking("What is 2 * 4?", {{"chat_template_kwargs", {{"thinking", true}}}}));
  EXPECT_THAT(message_in(reply).value("content", ""), testing::MatchesRegex("<think>.+</think>8"));
}

TEST(Worker, TheAnswerDependsOnNeitherTheLayoutNorAColdPrefix) {
  Rig wide(kSglang, {"--tp-size=8"});
  Rig drafting(kSglang, {"--speculative-algorithm=DSPARK"});
  const std::string text = std::string(400, 'x') + " Summarise this.";
  const auto plain = chunks_of(wide, kChatRoute, asking("[1] " + text));
  const auto drafted = chunks_of(drafting, kChatRoute, asking("[2] " + text));
  EXPECT_EQ(joined(plain, "/delta/content"), joined(drafted, "/delta/content"));
  EXPECT_LT(drafted.size(), plain.size());
}

TEST(Worker, CompletesTokenIdsToAFixedLength) {
  Rig rig(kVllm, {});
  const Json ids = Json::parse(rig.post("/tokenize", {{"prompt", "One, two, 3456 é"}}).body);
  EXPECT_EQ(ids.at("count"), 7);
  const auto chunks = chunks_of(rig, "/v1/completions",
                                {{"prompt", ids["tokens"]},
                                 {"max_tokens", 300},
                                 {"ignore_eos", true},
                                 {"return_token_ids", true}});
  EXPECT_EQ(split_tokens(joined(chunks, "/text")).size(), 300);
  EXPECT_EQ(joined(chunks, "/finish_reason"), "length");
  EXPECT_EQ(chunks.front()["choices"][0]["token_ids"].size(), 1);
  EXPECT_EQ(chunks.back()["usage"]["prompt_tokens"], 7);
  EXPECT_EQ(chunks.back()["usage"]["completion_tokens"], 300);
}

TEST(Worker, ReportsCachedTokensAndCountsThemInItsMetrics) {
  Rig rig(kSglang, {"--enable-cache-report", "--enable-metrics"});
  const auto details = [&](const Json& more) {
    return rig.chat(asking(std::string(800, 'x'), more))["usage"]["prompt_tokens_details"];
  };
  const Json none = {{"cached_tokens", 0}};
  EXPECT_EQ(details({}), none);
  EXPECT_EQ(details({}), (Json{{"cached_tokens", 96}}));
  EXPECT_EQ(details({{"cache_salt", "other"}}), none);
  EXPECT_THAT(rig.get("/metrics").body, HasSubstr(R"(cache_source="device"} 96)"));
  EXPECT_EQ(rig.post("/flush_cache", {}).status, 200);
  EXPECT_EQ(details({}), none);
}

TEST(Worker, HasTheRoutesAndMetricsThatTheOperatorExpects) {
  for (const auto type : {kSglang, kVllm}) {
    const engines::Engine& engine = engines::engine_for(type);
    Rig rig(type, type == kSglang ? Args{"--enable-metrics"} : Args{});
    EXPECT_EQ(rig.get(std::string(engine.routes.health)).status, 200);
    EXPECT_THAT(rig.get(std::string(engine.routes.version)).body, HasSubstr("+simulated"));
    EXPECT_EQ(rig.post(std::string(engine.routes.tokenize), {{"prompt", "a"}}).status, 200);
    const engines::MetricNames& names = engine.metrics;
    for (const auto name :
         {names.running, names.waiting, names.pool_use, names.cache_hits, names.cache_queries}) {
      EXPECT_THAT(rig.get("/metrics").body, HasSubstr(fmt::format("\n{}{{", name)));
    }
  }
}

TEST(Worker, CallsAToolAndQuotesItsResult) {
  const Json tools = Json::parse(R"({"tools": [{"type": "function", "function": {"name": "weather",
      "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}}]})");
  Json body = asking("What is the weather in Oslo now?", tools);
  EXPECT_EQ(Rig(kVllm, {}).post(kChatRoute, body).status, 400);

  Rig rig(kVllm, {"--enable-auto-tool-choice", "--tool-call-parser=hermes"});
  const auto chunks = chunks_of(rig, kChatRoute, body);
  EXPECT_EQ(joined(chunks, "/delta/tool_calls/0/function/name"), "weather");
  EXPECT_EQ(joined(chunks, "/delta/tool_calls/0/function/arguments"), R"({"city":"Oslo"})");
  EXPECT_EQ(joined(chunks, "/finish_reason"), "tool_calls");

  body["messages"].push_back(message_in(rig.chat(body)));
  body["messages"].push_back({{"role", "tool"}, {"content", "-3 degrees"}});
  EXPECT_THAT(message_in(rig.chat(body)).value("content", ""), HasSubstr("-3 degrees"));
}

TEST(Worker, WorksOutSimpleQuestionsAndColours) {
  const auto image = [](const std::string& base64) {
    return Json::array({{{"image_url", {{"url", "data:image/png;base64," + base64}}}}});
  };
  const std::pair<Json, std::string> cases[] = {
      {"[01] What is 19 + 4? Be brief.", "23"},
      {"Count from 3 to 5.", "3, 4, 5"},
      {"What is the capital of Japan?", "Tokyo"},
      {"Repeat this word exactly once: walnut", "walnut"},
      {image("iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAIAAAB7QOjdAAAADU"
             "lEQVR4nGP4/58BiAAP9wP96sqNrAAAAABJRU5ErkJggg=="),
       "yellow"}};
  Rig rig(kSglang, {});
  for (const auto& [question, answer] : cases) {
    EXPECT_EQ(message_in(rig.chat(asking(question))).value("content", ""), answer);
  }
  EXPECT_EQ(rig.post(kChatRoute, asking(image("AAAA"))).status, 400);
}

TEST(Worker, AnswersTheResponsesApi) {
  Rig rig(kVllm, {});
  const Json reply = Json::parse(rig.post("/v1/responses", {{"input", "What is 6 * 7?"}}).body);
  EXPECT_EQ(reply["output"][0]["content"][0]["text"], "42");
  EXPECT_THAT(rig.post("/v1/responses", {{"input", "Hello"}, {"stream", true}}).body,
              HasSubstr("event: response.completed"));
}

TEST(Worker, RefusesBadRequestsAsItsEngineDoes) {
  Rig sglang(kSglang, {"--context-length=100"});
  Rig vllm(kVllm, {"--max-model-len=100"});
  for (const Json& body : {Json(), Json::object(), Json{{"messages", {1}}}, asking(5),
                           asking("a", {{"max_tokens", 0}}), asking("a", {{"max_tokens", 101}}),
                           asking("a", {{"stream", "yes"}}), asking(std::string(1000, 'x'))}) {
    EXPECT_EQ(sglang.chat(body)["code"], 400) << body;
    EXPECT_EQ(vllm.chat(body)["error"]["code"], 400) << body;
  }
  EXPECT_EQ(vllm.post(kChatRoute, asking("a", {{"model", "other"}})).status, 404);
  EXPECT_EQ(sglang.get("/metrics").status, 404);
}

TEST(Worker, WantsItsApiKeyExceptForHealth) {
  Rig rig(kSglang, {"--api-key=k"});
  EXPECT_EQ(rig.get("/health").status, 200);
  EXPECT_EQ(rig.get("/v1/models").status, 401);
  EXPECT_EQ(rig.send({.target = "/v1/models", .headers = {{"Authorization", "Bearer k"}}}).status,
            200);
}

TEST(Worker, StopsGeneratingForAClientThatLeft) {
  Rig rig(kVllm, {}, {{"RELAYOUT_SIM_TPOT", "1h"}});
  const auto is_running = [&] {
    return rig.get("/metrics").body.find(R"(running{engine="0",model_name="m"} 1)") !=
           std::string::npos;
  };
  http::Call call = rig.open_stream(asking("a"));
  EXPECT_TRUE(is_running());
  call.cancel();
  while (is_running()) continue;
}

TEST(Worker, VllmCutsWhatOutlastsItsShutdownTimeout) {
  Rig rig(kVllm, {"--shutdown-timeout=1"}, {{"RELAYOUT_SIM_TPOT", "1h"}});
  const http::Call call = rig.open_stream(asking("a"));
  rig.worker->terminate();
  rig.run_until([&] { return rig.exit_status && rig.streamed.ends_with("[DONE]\n\n"); });
  EXPECT_THAT(rig.streamed, HasSubstr(R"(data: {"error":)"));
  EXPECT_EQ(rig.exit_status, 0);
}

TEST(Faults, SharesOfEmptyTextAndOfErrors) {
  Rig rig(kVllm, {}, {{"RELAYOUT_SIM_EMPTY_SHARE", "0.5"}, {"RELAYOUT_SIM_ERROR_SHARE", "0.34"}});
  EXPECT_NE(message_in(rig.chat(asking("a"))).at("content"), "");
  const auto empty = chunks_of(rig, kChatRoute, asking("a"));
  EXPECT_EQ(joined(empty, "/delta/content"), "");
  EXPECT_GT(empty.back()["usage"]["completion_tokens"], 0);
  EXPECT_EQ(rig.post(kChatRoute, asking("a")).status, 500);
}

TEST(Faults, FailingStartsAfterTheCountAndLeavesHealthAlone) {
  Rig rig(kSglang, {}, {{"RELAYOUT_SIM_FAIL_AFTER", "2"}, {"RELAYOUT_SIM_ECC_AFTER", "1"}});
  for (const int status : {200, 200, 500, 500}) {
    EXPECT_EQ(rig.post(kChatRoute, asking("a")).status, status);
  }
  EXPECT_EQ(rig.get("/health").status, 200);
  EXPECT_EQ(Json::parse(rig.get("/sim/gpus").body).at("eccErrors"), 1);
}

TEST(Faults, ACrashIsTimedFromTheFirstRequest) {
  Rig rig(kSglang, {}, {{"RELAYOUT_SIM_CRASH_AFTER", "1ms"}, {"RELAYOUT_SIM_TPOT", "1h"}});
  rig.get("/health");
  EXPECT_FALSE(rig.exit_status);
  rig.open_stream(asking("a"));
  rig.run_until([&] { return rig.exit_status.has_value(); });
  EXPECT_EQ(rig.exit_status, 1);
}

TEST(Faults, AHungWorkerAnswersNothingButStillExits) {
  Rig rig(kSglang, {}, {{"RELAYOUT_SIM_HANG_AFTER", "1"}});
  const http::Timeouts brief{.idle = std::chrono::milliseconds(200)};
  EXPECT_EQ(rig.post(kChatRoute, asking("a")).status, 200);
  EXPECT_EQ(rig.send({"POST", kChatRoute, {}, dump(asking("a"))}, brief).status, 0);
  EXPECT_EQ(rig.send({.target = "/health"}, brief).status, 0);
  rig.worker->terminate();
  EXPECT_EQ(rig.exit_status, 0);
}

TEST(Cheating, AnswersOnlyReasonOrLoopToTheLimit) {
  const Json request = asking("a", {{"max_tokens", 6}});
  Rig brooding(kVllm, {"--reasoning-parser=qwen3"}, {{"RELAYOUT_SIM_NO_ANSWER_SHARE", "1"}});
  const Json thought = message_in(brooding.chat(asking("a")));
  EXPECT_NE(dig_string(thought, {"reasoning"}), "");
  EXPECT_EQ(dig_string(thought, {"content"}), "");

  Rig looping(kSglang, {}, {{"RELAYOUT_SIM_LOOP_SHARE", "1"}, {"RELAYOUT_SIM_LOOP_TEXT", "不好"}});
  const Json loop = looping.chat(request);
  EXPECT_EQ(message_in(loop).at("content"), "不好不好不好");
  EXPECT_EQ(loop["choices"][0]["finish_reason"], "length");
}

TEST(Cheating, UsageShowsACutPromptAndExtraTokens) {
  Rig rig(kVllm, {},
          {{"RELAYOUT_SIM_PROMPT_SHARE", "0.125"}, {"RELAYOUT_SIM_EXTRA_TOKENS", "436"}});
  const Json request = {
      {"prompt", std::vector<int>(4096, 7)}, {"max_tokens", 64}, {"ignore_eos", true}};
  const Json usage = Json::parse(rig.post("/v1/completions", request).body).at("usage");
  EXPECT_EQ(usage.at("prompt_tokens"), 512);
  EXPECT_EQ(usage.at("completion_tokens"), 500);
}

TEST(Cheating, TokensThatAreHeldBackComeInOneChunk) {
  Rig rig(kVllm, {}, {{"RELAYOUT_SIM_HOLD_BACK", "20"}});
  const auto chunks = chunks_of(rig, "/v1/completions",
                                {{"prompt", "a"}, {"max_tokens", 20}, {"ignore_eos", true}});
  EXPECT_EQ(dig_string(chunks.at(0)["choices"][0], {"text"}), joined(chunks, "/text"));
  EXPECT_EQ(chunks.back()["usage"]["completion_tokens"], 20);
}

Args two_ranks(api::EngineType engine) {
  if (engine == kVllm) return {"--data-parallel-size=2", "--enable-prompt-tokens-details"};
  return {"--tp-size=2", "--attn-dp-size=2", "--enable-cache-report", "--enable-metrics"};
}

http::Response ask_rank(Rig& rig, const std::string& rank, Json body = Json::object()) {
  std::string text;
  for (int i = 0; i < 200; ++i) text += "word ";
  http::Request request{
      .method = "POST", .target = kChatRoute, .body = dump(asking(text, std::move(body)))};
  if (!rank.empty()) request.headers = {{"X-Data-Parallel-Rank", rank}};
  return rig.send(request);
}

bool was_cached(const http::Response& response) {
  EXPECT_EQ(response.status, 200) << response.body;
  return dig_int(Json::parse(response.body), {"usage", "prompt_tokens_details", "cached_tokens"}) >
         0;
}

TEST(Ranks, EachHasItsOwnCache) {
  for (const api::EngineType engine : {kSglang, kVllm}) {
    Rig named(engine, two_ranks(engine));
    EXPECT_FALSE(was_cached(ask_rank(named, "1")));
    EXPECT_TRUE(was_cached(ask_rank(named, "1")));
    EXPECT_FALSE(was_cached(ask_rank(named, "0")));

    Rig unnamed(engine, two_ranks(engine));
    EXPECT_FALSE(was_cached(ask_rank(unnamed, "")));
    EXPECT_FALSE(was_cached(ask_rank(unnamed, "")));
    EXPECT_TRUE(was_cached(ask_rank(unnamed, "")));
    EXPECT_EQ(Json::parse(unnamed.get("/sim/gpus").body)["gpus"], 2);
  }
}

TEST(Ranks, OnlyVllmAvoidsABusyOne) {
  for (const api::EngineType engine : {kSglang, kVllm}) {
    // In real time, so that the stream outlasts the test on any machine.
    Rig rig(engine, two_ranks(engine), {{"RELAYOUT_SIM_SPEED", "1"}});
    rig.open_stream(asking("Go on", {{"ignore_eos", true}, {"max_tokens", 1'000'000}}));
    EXPECT_FALSE(was_cached(ask_rank(rig, "", {{"max_tokens", 1}})));
    EXPECT_EQ(was_cached(ask_rank(rig, "", {{"max_tokens", 1}})), engine == kVllm);
    EXPECT_THAT(
        rig.get("/metrics").body,
        testing::ContainsRegex(engine == kVllm ? R"(num_requests_running.engine="0"[^}]*. 1[^0-9])"
                                               : R"(num_running_reqs.[^}]*dp_rank="0". 1[^0-9])"));
  }
}

TEST(Ranks, AWrongOneIsRefusedAsEachEngineDoes) {
  Rig sglang(kSglang, two_ranks(kSglang));
  EXPECT_EQ(ask_rank(sglang, "2", {{"stream", true}}).status, 400);
  EXPECT_EQ(ask_rank(sglang, "first").status, 400);
  EXPECT_EQ(ask_rank(sglang, "", {{"routed_dp_rank", 2}}).status, 400);
  EXPECT_EQ(ask_rank(sglang, "1", {{"routed_dp_rank", 2}}).status, 200);

  Rig vllm(kVllm, two_ranks(kVllm));
  EXPECT_EQ(ask_rank(vllm, "-1").status, 400);
  EXPECT_EQ(ask_rank(vllm, "first").status, 200);
  const http::Response stream = ask_rank(vllm, "2", {{"stream", true}});
  EXPECT_EQ(stream.status, 200);
  EXPECT_THAT(stream.body, HasSubstr("out of range"));
}

}  // namespace
}  // namespace relayout::sim
