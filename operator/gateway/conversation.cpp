#include "gateway/conversation.h"

#include <simdjson.h>

#include <string>

#include "base/text.h"
#include "gateway/transcript.h"

namespace relayout::gateway {
namespace {

namespace ondemand = simdjson::ondemand;
using ondemand::json_type;

static_assert(kScanPadding >= simdjson::SIMDJSON_PADDING);

// A parser keeps several times its largest document, so a larger body gets one of its own.
constexpr size_t kLargestBodyForSharedParser = size_t{4} << 20;
constexpr int kDeepestDigest = 16;

enum Seed : Key { kSessionSeed = 1, kResponseSeed, kValueSeed, kModelSeed };

bool is(ondemand::value& value, json_type type) { return value.type().value() == type; }

// Empty for what is not a string.
std::string_view text_of(ondemand::value value) {
  if (!is(value, json_type::string)) return {};
  const std::string_view raw = value.raw_json_token();
  std::string_view text;
  // Half a surrogate pair, from a client that cut a string short, cannot be unescaped.
  return value.get_string().get(text) == simdjson::SUCCESS ? text : trim(raw);
}

Key digest_of_field(std::string_view key, ondemand::value value, int depth);

// Of any value, whatever the order of its keys.
Key digest_of(ondemand::value value, int depth) {
  Key digest = kValueSeed;
  if (depth > kDeepestDigest) return digest;
  switch (value.type().value()) {
    case json_type::string:
      return hash_bytes(text_of(value), digest);
    case json_type::array:
      for (ondemand::value item : value.get_array()) {
        digest = hash_bytes("item", digest + digest_of(item, depth + 1));
      }
      return digest;
    case json_type::object:
      for (ondemand::field field : value.get_object()) {
        const std::string_view key = field.unescaped_key();
        digest += digest_of_field(key, field.value(), depth + 1);
      }
      return digest;
    default:
      return hash_bytes(trim(value.raw_json_token()), digest);
  }
}

Key digest_of_field(std::string_view key, ondemand::value value, int depth) {
  // Clients move cache_control to the newest message, and write absent fields as null or not at
  // all.
  if (key == "cache_control" || is(value, json_type::null)) return 0;
  return hash_bytes(key, digest_of(value, depth));
}

std::string_view without_reasoning(std::string_view answer) {
  constexpr std::string_view kEndOfThought = "</think>";
  const size_t end = answer.find(kEndOfThought);
  return trim(end == answer.npos ? answer : answer.substr(end + kEndOfThought.size()));
}

// Some agents open their system prompt with a line that has a new nonce in each request.
std::string_view without_billing_line(std::string_view text) {
  if (!text.starts_with("x-anthropic-billing-header:")) return text;
  const size_t end = text.find('\n');
  return end == text.npos ? std::string_view() : text.substr(end + 1);
}

void read_part(ondemand::object part, std::vector<Piece>& pieces) {
  std::string_view type;
  std::optional<std::string_view> text;
  Key digest = 0;
  for (ondemand::field field : part) {
    const std::string_view key = field.unescaped_key();
    if (key == "type") {
      type = text_of(field.value());
    } else if (key == "text" && is(field.value(), json_type::string)) {
      text = text_of(field.value());
    } else {
      digest += digest_of_field(key, field.value(), 0);
    }
  }
  if (type.ends_with("thinking") || type.starts_with("reasoning")) return;
  pieces.push_back(text ? Piece{.text = *text} : Piece{.digest = digest});
}

void read_content(ondemand::value content, std::vector<Piece>& pieces) {
  if (!is(content, json_type::array)) return pieces.push_back({.text = text_of(content)});
  for (ondemand::value part : content.get_array()) {
    if (is(part, json_type::object)) {
      read_part(part.get_object(), pieces);
    } else {
      pieces.push_back({.text = text_of(part)});
    }
  }
}

// Only ids: clients write a call's arguments out again in their own way.
Key digest_of_tool_calls(ondemand::value calls) {
  Key digest = 0;
  if (!is(calls, json_type::array)) return digest;
  for (ondemand::value call : calls.get_array()) {
    if (!is(call, json_type::object)) continue;
    for (ondemand::field field : call.get_object()) {
      if (field.unescaped_key().value() == "id") digest += digest_of(field.value(), 0);
    }
  }
  return digest;
}

// Every method throws simdjson_error for a body that is not JSON.
class RequestReader {
 public:
  Conversation read(ondemand::object request) {
    for (ondemand::field field : request) {
      const std::string_view key = field.unescaped_key();
      read_field(key, field.value());
    }
    for (auto* pieces : {&instructions_, &pieces_}) {
      if (!pieces->empty()) pieces->front().text = without_billing_line(pieces->front().text);
    }
    Conversation conversation;
    // Beside a stored response, the input is only what is new, and identifies nothing.
    if (response_id_.empty()) {
      conversation = turns_.empty() ? keys_of_prompt(token_ids_.empty() ? prompt_ : token_ids_)
                                    : keys_of_chat(instructions_, turns_, pieces_);
    } else {
      conversation.response = response_key(response_id_);
      conversation.response_id = response_id_;
    }
    if (!model_.empty()) conversation.model = model_key(model_);
    if (!cache_key_.empty()) conversation.session = session_key(cache_key_);
    return conversation;
  }

 private:
  void read_field(std::string_view key, ondemand::value value) {
    if (key == "messages" || key == "input") {
      read_messages(value);
    } else if (key == "system" || key == "instructions") {
      read_content(value, instructions_);
    } else if (key == "prompt" || key == "text" || key == "input_ids") {
      read_prompt(value, 0);
    } else if (key == "model") {
      model_ = text_of(value);
    } else if (key == "prompt_cache_key") {
      cache_key_ = text_of(value);
    } else if (key == "previous_response_id") {
      response_id_ = text_of(value);
    }
  }

  void read_messages(ondemand::value messages) {
    if (is(messages, json_type::string)) {
      read_content(messages, pieces_);
      turns_.push_back({"user", pieces_.size()});
    } else if (is(messages, json_type::array)) {
      for (ondemand::value message : messages.get_array()) {
        if (is(message, json_type::object)) read_message(message.get_object());
      }
    }
  }

  void read_message(ondemand::object message) {
    const size_t begin = pieces_.size();
    std::string_view role;
    std::string_view type;
    Key calls = 0;
    for (ondemand::field field : message) {
      const std::string_view key = field.unescaped_key();
      if (key == "content" || key == "output") {
        read_content(field.value(), pieces_);
      } else if (key == "role") {
        role = text_of(field.value());
      } else if (key == "type") {
        type = text_of(field.value());
      } else if (key == "tool_calls") {
        calls += digest_of_tool_calls(field.value());
      } else if (key == "tool_call_id" || key == "call_id") {
        calls += digest_of_field("call", field.value(), 0);
      }
    }
    // The Responses API has items without a role.
    if (type == "reasoning") pieces_.resize(begin);
    if (type == "reasoning" || type.ends_with("_call")) role = "assistant";
    if (role == "assistant") {
      for (Piece& piece : std::span(pieces_).subspan(begin)) {
        piece.text = without_reasoning(piece.text);
      }
    }
    if (calls != 0) pieces_.push_back({.digest = calls});
    turns_.push_back({role, pieces_.size()});
  }

  // Text or token ids; of a batch, the first.
  void read_prompt(ondemand::value prompt, int depth) {
    if (is(prompt, json_type::string)) {
      prompt_ = text_of(prompt);
    } else if (is(prompt, json_type::array) && depth < 2) {
      for (ondemand::value item : prompt.get_array()) {
        if (is(item, json_type::number)) {
          const auto id = static_cast<uint32_t>(item.get_int64().value());
          token_ids_.append(reinterpret_cast<const char*>(&id), sizeof id);
        } else if (prompt_.empty() && token_ids_.empty()) {
          read_prompt(item, depth + 1);
        }
      }
    }
  }

  std::vector<Piece> instructions_;
  std::vector<Piece> pieces_;
  std::vector<Turn> turns_;
  std::string_view prompt_;
  std::string token_ids_;
  std::string_view model_;
  std::string_view cache_key_;
  std::string_view response_id_;
};

}  // namespace

Key session_key(std::string_view name) { return hash_bytes(name, kSessionSeed); }
Key model_key(std::string_view name) { return hash_bytes(name, kModelSeed); }
Key response_key(std::string_view response_id, Key owner) {
  return hash_bytes(response_id, kResponseSeed + owner);
}

std::optional<Conversation> scan(std::string_view padded_body) {
  if (padded_body.empty()) return {};
  thread_local ondemand::parser shared;
  ondemand::parser own;
  ondemand::parser& parser = padded_body.size() > kLargestBodyForSharedParser ? own : shared;
  ondemand::document document;
  ondemand::object request;
  if (parser.iterate(padded_body, padded_body.size() + kScanPadding).get(document) ||
      document.get_object().get(request)) {
    return {};
  }
  try {
    return RequestReader().read(request);
  } catch (const simdjson::simdjson_error&) {
    return {};  // the worker will say what is wrong with it
  }
}

std::optional<std::string_view> find_response_id(std::string_view answer_start) {
  constexpr std::string_view kField = "\"id\"";
  const size_t field = answer_start.find(kField);
  if (field == answer_start.npos) return std::nullopt;
  const size_t open = answer_start.find_first_not_of(": \t\r\n", field + kField.size());
  if (open == answer_start.npos || answer_start[open] != '"') return std::nullopt;
  const size_t close = answer_start.find('"', open + 1);
  if (close == answer_start.npos) return std::nullopt;
  return answer_start.substr(open + 1, close - open - 1);
}

}  // namespace relayout::gateway
