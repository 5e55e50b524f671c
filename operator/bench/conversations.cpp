#include "bench/conversations.h"

#include <algorithm>
#include <deque>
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

// ShareGPT keeps calls and lists of tools as JSON in a text. Null if it holds none.
Json unwrapped(const Json& value) try {
  return value.is_string() ? parse_json(value.get_ref<const std::string&>(), "") : value;
} catch (const BadInput&) {
  return {};
}

Json tools_of(const Json& request, std::string_view where) {
  const Json& given = either(request, "tools", "functions");
  if (given.is_null() || given == "") return {};
  const Json list = unwrapped(given);
  if (!list.is_array())
    throw BadInput(R"({}: "tools" must be a list; mend it, or remove it)", where);
  Json tools;
  for (const Json& tool : list) {
    Json function = dig(tool, {"function"}).is_object() ? tool["function"] : tool;
    if (dig_string(function, {"name"}).empty()) {
      throw BadInput(R"({}: each of "tools" needs a "name"; only functions can be replayed)",
                     where);
    }
    if (function.contains("input_schema")) function["parameters"] = function["input_schema"];
    for (const char* key : {"input_schema", "cache_control", "type"}) function.erase(key);
    tools.push_back({{"type", "function"}, {"function", std::move(function)}});
  }
  return tools;
}

// Anthropic spells an image its own way.
Json openai_part(const Json& part) {
  if (dig_string(part, {"type"}) != "image" || !part.contains("source")) return part;
  std::string url = dig_string(part, {"source", "url"});
  if (url.empty()) {
    url = fmt::format("data:{};base64,{}", dig_string(part, {"source", "media_type"}),
                      dig_string(part, {"source", "data"}));
  }
  return {{"type", "image_url"}, {"image_url", {{"url", std::move(url)}}}};
}

// Turns the messages of any of the forms into a script.
class ScriptWriter {
 public:
  // `kept_values` counts over the whole file.
  ScriptWriter(std::string_view where, int64_t& kept_values)
      : where_(where), kept_values_(kept_values) {}

  void add(const Json& message) {
    const std::string_view role = openai_role(message, where_);
    const Json& content = either(message, "content", "value");
    if (role == "assistant") return add_answer(message, content);
    if (role == "tool") return add_result(dig_string(message, {"tool_call_id"}), content);
    if (!content.is_string() && !content.is_array()) {
      throw BadInput(R"({}: a {} message needs a text or a list of parts in "content" or "value")",
                     where_, role);
    }
    if (content.is_string()) return keep({{"role", role}, {"content", content}});
    Json parts;
    for (const Json& part : content) {
      if (dig_string(part, {"type"}) == "tool_result") {
        add_result(dig_string(part, {"tool_use_id"}), dig(part, {"content"}));
      } else {
        parts.push_back(openai_part(part));
      }
    }
    if (!parts.empty()) keep({{"role", role}, {"content", std::move(parts)}});
  }

  void count(const Json& kept) {
    kept_values_ += values_in(kept);
    if (kept_values_ <= kMostKeptValues) return;
    throw BadInput(
        "{}: the messages so far are over the limit of {} JSON values, of which a text "
        "message has 3; use the start of the file",
        where_, format_number(kMostKeptValues));
  }

  Script finish() && {
    end_turn();
    return std::move(script_);
  }

 private:
  void keep(Json message) {
    count(message);
    turn_.push_back(std::move(message));
  }

  void end_turn() {
    if (!turn_.empty() && turn_.back()["role"] != "system")
      script_.push_back(std::exchange(turn_, {}));
  }

  void add_call(std::string id, const Json& call, std::string_view arguments_key) {
    const std::string name = dig_string(call, {"name"});
    if (name.empty()) return;
    // Some chat templates want nine letters and digits.
    if (id.empty()) id = fmt::format("call{:05}", ++unnamed_calls_);
    const Json& arguments = dig(call, {arguments_key});
    const Json text =
        arguments.is_string() ? arguments : Json(arguments.is_null() ? "{}" : dump(arguments));
    answer_["tool_calls"].push_back(
        {{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", text}}}});
    unanswered_.push_back(std::move(id));
  }

  void add_answer(const Json& message, const Json& content) {
    end_turn();
    unanswered_.clear();
    if (script_.empty()) return;
    answer_ = {{"role", "assistant"}};
    std::string text;
    if (either(message, "role", "from") == "function_call") {
      add_call("", unwrapped(content), "arguments");
    } else if (content.is_string()) {
      text = content;
    } else {
      for (const Json& part : content) {
        text += dig_string(part, {"text"});
        if (dig_string(part, {"type"}) == "tool_use")
          add_call(dig_string(part, {"id"}), part, "input");
      }
    }
    for (const Json& call : dig(message, {"tool_calls"})) {
      add_call(dig_string(call, {"id"}), dig(call, {"function"}), "arguments");
    }
    add_call("", dig(message, {"function_call"}), "arguments");
    answer_["content"] = std::move(text);
  }

  // A result without its call cannot be sent. One without an id answers the oldest open call.
  void add_result(const std::string& id, const Json& content) {
    const auto call = id.empty() ? unanswered_.begin() : std::ranges::find(unanswered_, id);
    if (call == unanswered_.end()) return;
    if (!answer_.is_null()) {
      count(answer_);
      turn_.insert(turn_.begin(), std::exchange(answer_, {}));
    }
    const bool is_text = content.is_string() || content.is_array();
    keep({{"role", "tool"},
          {"tool_call_id", *call},
          {"content", is_text ? content : Json(content.is_null() ? "" : dump(content))}});
    unanswered_.erase(call);
  }

  std::string_view where_;
  int64_t& kept_values_;
  Script script_;
  std::vector<Json> turn_;
  Json answer_;  // The last recorded one, until a result needs it.
  std::deque<std::string> unanswered_;
  int unnamed_calls_ = 0;
};

Conversation conversation_of(const Json& line, std::string_view where, int64_t& kept_values) {
  const Json& request = dig(line, {"body"}).is_object() ? line["body"] : line;
  const Json& messages = request.contains("conversation") && request["conversation"].is_array()
                             ? request["conversation"]
                             : either(request, "messages", "conversations");
  if (!messages.is_array()) {
    throw BadInput(R"({}: expected an object with a list in "messages" (OpenAI, Anthropic), )"
                   R"("conversations" (ShareGPT) or "conversation")",
                   where);
  }
  ScriptWriter writer(where, kept_values);
  if (const Json& system = dig(request, {"system"}); !system.is_null() && system != "") {
    writer.add({{"role", "system"}, {"content", system}});
  }
  for (const Json& message : messages) writer.add(message);
  Json tools = tools_of(request, where);
  if (!tools.is_null()) writer.count(tools);
  return {std::move(writer).finish(), std::move(tools)};
}

}  // namespace

std::vector<Conversation> parse_conversations(std::string_view text, std::string_view source) {
  std::vector<Conversation> conversations;
  int64_t kept_values = 0;
  const auto add = [&](const Json& line, std::string_view where) {
    Conversation conversation = conversation_of(line, where, kept_values);
    if (!conversation.script.empty()) conversations.push_back(std::move(conversation));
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
  if (conversations.empty())
    throw BadInput("{}: no conversation has a message from a user", source);
  return conversations;
}

}  // namespace relayout::bench
