// The simulator's requests, its tokenizer and its variables.
#include "base/text.h"
#include "fuzz.h"
#include "sim/context.h"
#include "sim/knobs.h"
#include "sim/reply.h"

namespace relayout {
namespace {

using namespace sim;

constexpr int kRoom = 512;

void fuzz_request(Api api, const Json& body, const Settings& settings) {
  const auto prompt = unless_refused([&] { return read_prompt(api, body); });
  if (!prompt) return;
  const auto answer = unless_refused(
      [&] { return plan_answer(*prompt, settings, answer_limit(*prompt, settings, kRoom)); });
  if (!answer) return;
  expect(answer->tokens > 0 && std::ssize(prompt->tokens) + answer->tokens <= kRoom,
         "an answer fits the context");
  const Generation generation{.api = api, .include_usage = true, .answer = *answer};
  expect(Json::accept(whole_reply(settings, generation)), "a reply is JSON");
  expect(stream_events(settings, generation, answer->tokens - 1, answer->tokens).ends_with("\n\n"),
         "a stream ends with a whole event");
}

// NAME=VALUE, one a line.
void fuzz_variables(std::string_view text) {
  engines::Variables variables;
  for (const std::string_view line : split(text, '\n')) {
    const size_t equals = line.find('=');
    if (equals != line.npos)
      variables.emplace_back(line.substr(0, equals), line.substr(equals + 1));
  }
  const auto knobs = unless_refused([&] { return read_knobs(variables); });
  expect(!knobs || (knobs->speed > 0 && knobs->answer_tokens > 0 && knobs->error_share <= 1),
         "knobs are in range");
}

}  // namespace

void fuzz(std::string_view input) {
  std::string joined;
  for (const std::string_view piece : split_tokens(input)) joined += piece;
  expect(joined == input, "tokens join up to their text");
  fuzz_variables(input);

  const auto body = unless_refused([&] { return parse_json(input, "input"); });
  if (!body) return;
  const Settings settings{
      .engine = input.size() % 2 == 0 ? api::EngineType::kSGLang : api::EngineType::kvLLM,
      .parses_reasoning = input.size() % 3 == 0,
      .parses_tool_calls = input.size() % 5 != 0,
      .knobs = {.answer_tokens = 8}};
  for (const Api api : {Api::kChat, Api::kCompletions, Api::kResponses}) {
    fuzz_request(api, *body, settings);
  }
}

}  // namespace relayout
