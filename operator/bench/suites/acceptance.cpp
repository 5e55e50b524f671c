// Checks that a layout still does what the model can. A fast wrong answer is worth nothing.
#include "base/encoding.h"
#include "base/text.h"
#include "bench/answer_room.h"
#include "bench/answers.h"
#include "bench/png.h"
#include "bench/suites/suites.h"

namespace relayout::bench {
namespace {

// Asks questions, and remembers what went wrong.
class Checker {
 public:
  Checker(Rig& rig, Salt salt, std::optional<int> limit) : rig_(rig), salt_(salt), limit_(limit) {}

  // Empty after an invalid response.
  std::optional<Reply> ask(std::string_view label, const Json& messages, Json fields = {}) {
    fields["temperature"] = 0;
    Reply reply = rig_.ask({.input = dump(messages),
                            .max_tokens = limit_,
                            .fields = std::move(fields),
                            .session = salt_.session(),
                            .label = std::string(label)});
    if (reply.valid()) return reply;
    fail(label, fmt::format("{} ({})", results::reason_key(*reply.record.invalid), reply.detail));
    return std::nullopt;
  }

  void expect(std::string_view label, const Json& messages, const std::vector<std::string>& words,
              Json fields = {}) {
    const std::optional<Reply> reply = ask(label, messages, std::move(fields));
    if (!reply) return;
    const std::string said = dump(ellipsize(reply->answer, 80));
    if (repeats_itself(reply->answer)) {
      fail(label, "the answer repeats itself: " + said);
    } else if (reply->record.finish_reason != "stop") {
      fail(label, fmt::format("finish reason {} after {}", reply->record.finish_reason, said));
    } else if (!mentions_in_order(reply->answer, words)) {
      fail(label, fmt::format("expected {}, got {}", join_words(words), said));
    }
  }

  void fail(std::string_view label, std::string_view why) {
    faults_ += fmt::format("{}{}: {}", faults_.empty() ? "" : "; ", label, why);
  }

  results::Acceptance verdict(const std::string& if_passed) const {
    return {faults_.empty(), faults_.empty() ? if_passed : faults_};
  }

 private:
  Rig& rig_;
  Salt salt_;
  std::optional<int> limit_;
  std::string faults_;
};

// Empty if it is the call that the question asks for.
std::string fault_in(const ToolCall& call) {
  if (call.name != "get_weather") return "an unknown tool was called: " + ellipsize(call.name, 80);
  const std::string arguments = ellipsize(call.arguments, 80);
  try {
    const std::string city = dig_string(parse_json(call.arguments, "arguments"), {"city"});
    if (to_lower(city).find("lisbo") != std::string::npos) return "";
    return "expected the city Lisbon, got " + arguments;
  } catch (const BadInput&) {
    return "the arguments are not JSON: " + arguments;
  }
}

results::Acceptance check_tools(Checker checker) {
  const Json tools = Json::parse(R"({"tools": [{"type": "function", "function": {
      "name": "get_weather", "description": "Gives the current weather in a city.",
      "parameters": {"type": "object", "required": ["city"], "properties": {
          "city": {"type": "string", "description": "The name of the city."}}}}}]})");
  Json messages = question("What is the weather in Lisbon right now?");
  if (const auto reply = checker.ask("tool call", messages, tools)) {
    const std::string fault = reply->tool_calls.empty()
                                  ? "no tool was called: " + dump(ellipsize(reply->answer, 80))
                                  : fault_in(reply->tool_calls.front());
    if (fault.empty()) {
      const ToolCall& call = reply->tool_calls.front();
      const Json function = {{"name", call.name}, {"arguments", call.arguments}};
      messages.push_back(
          {{"role", "assistant"},
           {"content", reply->answer},
           {"tool_calls",
            Json::array({{{"id", call.id}, {"type", "function"}, {"function", function}}})}});
      messages.push_back({{"role", "tool"},
                          {"tool_call_id", call.id},
                          {"content", R"({"temperature_celsius": 17, "sky": "overcast"})"}});
      checker.expect("tool result", messages, {"17"}, tools);
    } else {
      checker.fail("tool call", fault);
    }
  }
  return checker.verdict("the tool's arguments parse, and its result reaches the answer");
}

Json about_images(std::initializer_list<Rgb> colors, std::string_view text) {
  constexpr uint32_t kSide = 224;
  Json parts = Json::array();
  for (const Rgb color : colors) {
    const std::string url = "data:image/png;base64," + base64_encode(solid_png(color, kSide));
    parts.push_back({{"type", "image_url"}, {"image_url", {{"url", url}}}});
  }
  parts.push_back({{"type", "text"}, {"text", text}});
  return question(parts);
}

results::Acceptance check_vision(Checker checker) {
  checker.expect("one image",
                 about_images({{.red = 255}}, "What colour is this image? Answer in one word."),
                 {"red"});
  checker.expect("two images",
                 about_images({{.blue = 255}, {.green = 160}},
                              "Name the colour of the first image, then that of the second."),
                 {"blue", "green"});
  return checker.verdict("one image and two images were recognised");
}

results::Acceptance check_known_answers(Checker checker) {
  checker.expect("arithmetic", question("What is 17 + 25? Answer with the number only."), {"42"});
  checker.expect("fact", question("What is the capital of France? Answer in one word."), {"paris"});
  checker.expect("copying", question("Repeat this word exactly once: lighthouse"), {"lighthouse"});
  checker.expect("counting", question("Count from 1 to 10 in digits, separated by commas."),
                 {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"});
  return checker.verdict("four known answers came back right, without repetition");
}

results::Acceptance run_check(api::Check check, Checker checker) {
  switch (check) {
    case api::Check::kTools:
      return check_tools(std::move(checker));
    case api::Check::kVision:
      return check_vision(std::move(checker));
    case api::Check::kKnownAnswers:
      break;
  }
  return check_known_answers(std::move(checker));
}

}  // namespace

std::vector<Step> steps_of(const api::AcceptanceSuite& suite, PromptSources& sources) {
  constexpr int kRoomToReason = 2048;
  constexpr int kLongestQuestion = 2048;  // The one with two images.
  const auto limit = AnswerRoom(sources.context_length(), kRoomToReason).limit(kLongestQuestion);
  std::vector<Step> steps;
  for (const api::Check check : suite.checks) {
    steps.emplace_back([check, limit](Rig& rig, Salt salt) {
      const results::Acceptance verdict = run_check(check, Checker(rig, salt, limit));
      const std::string name(name_of(check));
      rig.conclude(name, name).round.acceptance = verdict;
    });
  }
  return steps;
}

}  // namespace relayout::bench
