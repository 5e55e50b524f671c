#include "sim/prompt.h"

#include <xxhash.h>

#include <algorithm>
#include <limits>

namespace relayout::sim {
namespace {

constexpr int kTokensPerImage = 64;
constexpr size_t kSeedTokens = 16;

std::optional<bool> switch_in(const Json& object, std::string_view key) {
  const Json& value = dig(object, {key});
  if (value.is_null()) return std::nullopt;
  if (!value.is_boolean()) throw BadInput("{} must be true or false", key);
  return value.get<bool>();
}

std::optional<int> count_in(const Json& object, std::string_view key, int least) {
  const Json& value = dig(object, {key});
  if (value.is_null()) return std::nullopt;
  if (!value.is_number_integer() || value < least || value > std::numeric_limits<int>::max()) {
    throw BadInput("{} must be a whole number of at least {}, got {}", key, least, dump(value));
  }
  return value.get<int>();
}

Message read_message(const Json& json) {
  Message message{.role = dig_string(json, {"role"})};
  if (message.role.empty()) throw BadInput("each message needs a role");
  const Json& content = dig(json, {"content"});
  if (content.is_string()) {
    message.text = content.get<std::string>();
  } else if (content.is_array()) {
    for (const Json& part : content) {
      message.text += dig_string(part, {"text"});
      if (std::string url = dig_string(part, {"image_url", "url"}); !url.empty()) {
        message.image_urls.push_back(std::move(url));
      }
    }
  } else if (!content.is_null()) {
    throw BadInput("a message's content must be a string or a list of parts");
  }
  return message;
}

std::vector<Message> read_messages(Api api, const Json& body) {
  const std::string_view key = api == Api::kChat ? "messages" : "input";
  const Json& list = dig(body, {key});
  if (api == Api::kResponses && list.is_string()) return {{"user", list.get<std::string>()}};
  if (!list.is_array() || list.empty()) throw BadInput("{} must list at least one message", key);
  std::vector<Message> messages;
  for (const Json& message : list) messages.push_back(read_message(message));
  return messages;
}

std::vector<Token> apply_chat_template(const std::vector<Message>& messages) {
  std::vector<Token> tokens;
  for (const Message& message : messages) {
    tokens.push_back(token_id(message.role));
    for (const std::string& url : message.image_urls) {
      tokens.insert(tokens.end(), kTokensPerImage, token_id(url));
    }
    append_tokens(message.text, tokens);
    tokens.push_back(token_id("end"));
  }
  tokens.push_back(token_id("assistant"));
  return tokens;
}

std::vector<Token> read_completion_tokens(const Json& given) {
  const bool is_batch_of_one = given.is_array() && given.size() == 1 && !given[0].is_number();
  const Json& prompt = is_batch_of_one ? given[0] : given;
  std::vector<Token> tokens;
  if (prompt.is_string()) {
    append_tokens(prompt.get_ref<const std::string&>(), tokens);
  } else if (prompt.is_array()) {
    for (const Json& id : prompt) {
      if (!id.is_number_integer()) throw BadInput("the simulator takes one prompt a request");
      const auto token = id.get<int64_t>();
      if (token < 0 || token >= kVocabularySize) {
        throw BadInput("Token id {} is out of vocabulary", token);
      }
      tokens.push_back(static_cast<Token>(token));
    }
  }
  if (tokens.empty()) throw BadInput("prompt must be a text or a list of token ids, and not empty");
  return tokens;
}

void read_tool(const Json& body, Prompt& prompt) {
  const Json& tools = dig(body, {"tools"});
  const Json& choice = dig(body, {"tool_choice"});
  if (!tools.is_array() || tools.empty() || choice == "none") return;
  const std::string named = dig_string(choice, {"function", "name"});
  const auto chosen = std::find_if(tools.begin(), tools.end(), [&](const Json& tool) {
    const std::string name = dig_string(tool, {"function", "name"});
    return !name.empty() && (named.empty() || name == named);
  });
  if (chosen == tools.end()) throw BadInput("tools has no function that tool_choice allows");
  prompt.tool = dig(*chosen, {"function"});
  prompt.tool_is_forced = !named.empty() || choice == "required";
}

void read_lengths(const Json& body, Prompt& prompt) {
  for (const char* key : {"max_tokens", "max_completion_tokens", "max_output_tokens"}) {
    if (const auto limit = count_in(body, key, 1)) prompt.max_tokens = limit;
  }
  if (prompt.api == Api::kCompletions && !prompt.max_tokens) prompt.max_tokens = 16;
  prompt.min_tokens = count_in(body, "min_tokens", 0).value_or(0);
  prompt.ignore_eos = switch_in(body, "ignore_eos").value_or(false);
  if (count_in(body, "n", 1).value_or(1) > 1) throw BadInput("the simulator takes only n = 1");
}

}  // namespace

Prompt read_prompt(Api api, const Json& body) {
  if (!body.is_object()) throw BadInput("the request body must be a JSON object");
  Prompt prompt{.api = api, .model = dig_string(body, {"model"})};
  if (api == Api::kCompletions) {
    prompt.tokens = read_completion_tokens(dig(body, {"prompt"}));
  } else {
    prompt.messages = read_messages(api, body);
    prompt.tokens = apply_chat_template(prompt.messages);
  }
  const auto ending = std::span(prompt.tokens).last(std::min(kSeedTokens, prompt.tokens.size()));
  prompt.seed = XXH3_64bits(ending.data(), ending.size_bytes());
  prompt.cache_salt = dig_string(body, {"cache_salt"});

  read_lengths(body, prompt);
  if (const Json& temperature = dig(body, {"temperature"});
      temperature.is_number() && temperature < 0) {
    throw BadInput("temperature cannot be negative");
  }
  if (api == Api::kChat) read_tool(body, prompt);
  for (const char* key : {"thinking", "enable_thinking"}) {
    if (const auto on = switch_in(dig(body, {"chat_template_kwargs"}), key)) prompt.thinking = on;
  }
  prompt.stream = switch_in(body, "stream").value_or(false);
  prompt.include_usage = switch_in(dig(body, {"stream_options"}), "include_usage").value_or(false);
  prompt.return_token_ids = switch_in(body, "return_token_ids").value_or(false);
  if (api == Api::kCompletions) {
    prompt.top_logprobs = count_in(body, "logprobs", 0);
  } else if (api == Api::kChat && switch_in(body, "logprobs").value_or(false)) {
    prompt.top_logprobs = count_in(body, "top_logprobs", 0).value_or(0);
  }
  return prompt;
}

}  // namespace relayout::sim
