#include "controller/vetting.h"

#include "base/text.h"

namespace relayout::controller {
namespace {

struct TestRequest {
  const char* prompt;
  bool chat = true;
  int max_tokens = 32;  // few enough for an engine on a busy CPU
};

constexpr int kTokensToFinishReasoning = 256;

struct TestOutcome {
  std::string flaw;              // empty if there is none
  bool refused = false;          // the request, and not the worker, may be at fault
  bool still_reasoning = false;  // at the limit, so it may yet have answered
};

bool has_text(const Json& choice, std::initializer_list<std::string_view> path) {
  return !trim(dig_string(choice, path)).empty();
}

TestOutcome outcome_of(const http::Response& response) {
  const Json body = Json::parse(response.body, nullptr, false);
  if (response.status != 200) {
    const std::string why = dig_string(body, {"error", "message"}) + dig_string(body, {"message"});
    return {.flaw = fmt::format("answered a test request with HTTP {}{}", response.status,
                                why.empty() ? "" : fmt::format(": \"{}\"", ellipsize(why, 300))),
            .refused = true};
  }
  const Json& choices = dig(body, {"choices"});
  const Json choice = choices.is_array() && !choices.empty() ? choices.front() : Json();
  if (has_text(choice, {"message", "content"}) || has_text(choice, {"text"})) return {};
  if (!has_text(choice, {"message", "reasoning_content"}) &&
      !has_text(choice, {"message", "reasoning"})) {
    return {.flaw = "answered a test request with no text"};
  }
  if (dig(choice, {"finish_reason"}) == "length") return {.still_reasoning = true};
  return {.flaw = "ended a test request with reasoning and no answer (noAnswer)"};
}

// Throws Error if the worker is not up to answering.
TestOutcome run_test(const cluster::AskVetting& worker, const Fetch& fetch,
                     const TestRequest& test) {
  Json body = {{"model", worker.model}, {"max_tokens", test.max_tokens}};
  if (test.chat) {
    body["messages"].push_back({{"role", "user"}, {"content", test.prompt}});
  } else {
    body["prompt"] = fmt::format("Question: {}\nAnswer:", test.prompt);
  }
  const http::Response response =
      fetch({.url = worker.url + (test.chat ? "/v1/chat/completions" : "/v1/completions"),
             .method = "POST",
             .body = dump(body),
             .timeout = std::chrono::seconds{20}});
  if (response.status == 429 || response.status == 503) throw Error("it is busy");
  return outcome_of(response);
}

// The wrong reasoning parser takes the answer for reasoning too, which shows only at a reply's end.
// A worker that is too slow to get there, or has too short a context, is left to the gates.
std::string flaw_of_whole_reply(const cluster::AskVetting& worker, const Fetch& fetch,
                                TestRequest test) try {
  test.max_tokens = kTokensToFinishReasoning;
  const TestOutcome outcome = run_test(worker, fetch, test);
  return outcome.refused ? "" : outcome.flaw;
} catch (const Error&) {
  return "";
}

}  // namespace

cluster::Vetting vet_worker(const cluster::AskVetting& worker, const Fetch& fetch) try {
  TestRequest test{};
  bool has_answered = false;
  for (const char* prompt : {"Name a colour.", "What is two plus two?", "Say hello."}) {
    test.prompt = prompt;
    TestOutcome outcome = run_test(worker, fetch, test);
    if (outcome.refused && test.chat && !worker.must_chat) {
      test.chat = false;
      outcome = run_test(worker, fetch, test);
    }
    if (!outcome.flaw.empty()) return {.flaw = outcome.flaw};
    has_answered |= !outcome.still_reasoning;
  }
  const std::string flaw = has_answered ? "" : flaw_of_whole_reply(worker, fetch, test);
  return {.passed = flaw.empty(), .flaw = flaw};
} catch (const Error&) {
  return {};  // It may still be compiling kernels; startupTimeout bounds the wait.
}

}  // namespace relayout::controller
