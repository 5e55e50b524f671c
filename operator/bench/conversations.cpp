#include "bench/conversations.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/text.h"

namespace relayout::bench {
namespace {

constexpr int64_t kMostLines = 1'000'000;
// As objects, messages take many times the memory of their text.
constexpr int64_t kMostKeptValues = 2'000'000;

int64_t values_in(const Json& json) {
  int64_t values = 1;
  if (json.is_structured()) {
    for (const Json& member : json) values += values_in(member);
  }
  return values;
}

const Json& either(const Json& object, std::string_view key, std::string_view other_key) {
  const Json& value = dig(object, {key});
  return value.is_null() ? dig(object, {other_key}) : value;
}

std::string_view openai_role(const Json& message, std::string_view where) {
  static const std::map<std::string, std::string_view> roles = {
      {"system", "system"},       {"developer", "system"},
      {"user", "user"},           {"human", "user"},
      {"assistant", "assistant"}, {"gpt", "assistant"},
      {"chatgpt", "assistant"},   {"bard", "assistant"},
      {"bing", "assistant"},      {"model", "assistant"},
      {"tool", "tool"},           {"function", "tool"},
      {"observation", "tool"},    {"function_call", "assistant"}};
  const Json& role = either(message, "role", "from");
  const auto found = role.is_string() ? roles.find(to_lower(role.get<std::string>())) : roles.end();
  if (found == roles.end()) {
    throw BadInput("{}: a message's role is {}; use system, user (human), assistant (gpt) or tool",
                   where, role.is_null() ? "missing" : ellipsize(dump(role), 40));
  }
  return found->second;
}

// `kept_values` counts over the whole file.
Script script_of(const Json& conversation, std::string_view where, int64_t& kept_values) {
  const Json& request =
      dig(conversation, {"body"}).is_object() ? conversation["body"] : conversation;
  const Json& messages = either(request, "messages", "conversations");
  if (!messages.is_array()) {
    throw BadInput(R"({}: expected an object with a list in "messages" (OpenAI) or )"
                   R"("conversations" (ShareGPT))",
                   where);
  }
  Script script;
  std::vector<Json> turn;
  const auto end_turn = [&] {
    if (!turn.empty() && turn.back()["role"] == "user") script.push_back(std::exchange(turn, {}));
  };
  for (const Json& message : messages) {
    const std::string_view role = openai_role(message, where);
    if (role == "assistant") end_turn();
    if (role == "assistant" || role == "tool") continue;
    const Json& content = either(message, "content", "value");
    if (!content.is_string() && !content.is_array()) {
      throw BadInput(R"({}: a {} message needs a text or a list of parts in "content" or "value")",
                     where, role);
    }
    kept_values += 2 + values_in(content);
    if (kept_values > kMostKeptValues) {
      throw BadInput(
          "{}: the messages so far are over the limit of {} JSON values, of which a text "
          "message has 3; use the start of the file",
          where, format_number(kMostKeptValues));
    }
    turn.push_back({{"role", role}, {"content", content}});
  }
  end_turn();
  return script;
}

}  // namespace

std::vector<Script> parse_conversations(std::string_view text, std::string_view source) {
  std::vector<Script> scripts;
  int64_t kept_values = 0;
  const auto add = [&](const Json& conversation, std::string_view where) {
    Script script = script_of(conversation, where, kept_values);
    if (!script.empty()) scripts.push_back(std::move(script));
  };
  size_t number = 0;
  if (trim(text).starts_with('[')) {
    for (const Json& conversation : parse_json(text, source)) {
      add(conversation, fmt::format("{}[{}]", source, number++));
    }
  } else {
    if (std::ranges::count(text, '\n') > kMostLines) {
      throw BadInput("{}: it is over the limit of {} lines; use the start of the file", source,
                     format_number(kMostLines));
    }
    for (const std::string_view line : split(text, '\n')) {
      const std::string where = fmt::format("{}:{}", source, ++number);
      if (!trim(line).empty()) add(parse_json(line, where), where);
    }
  }
  if (scripts.empty()) throw BadInput("{}: no conversation has a message from a user", source);
  return scripts;
}

}  // namespace relayout::bench
