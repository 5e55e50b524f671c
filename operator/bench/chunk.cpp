#include "bench/chunk.h"

#include <simdjson.h>

namespace relayout::bench {
namespace {

namespace dom = simdjson::dom;
using Member = simdjson::simdjson_result<dom::element>;

std::optional<int64_t> count_in(Member member) {
  constexpr int64_t kImplausible = 1'000'000'000;
  int64_t count = 0;
  if (member.get(count) != simdjson::SUCCESS || count < 0 || count >= kImplausible) return {};
  return count;
}

std::string_view string_in(Member member) {
  std::string_view text;
  return member.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

// Null stands for absent everywhere; any other value of the wrong type is a defect.
template <typename T>
bool read_as(dom::element value, T& out, Chunk& chunk) {
  if (value.get(out) == simdjson::SUCCESS) return true;
  if (!value.is_null()) chunk.defect = "a field has the wrong type";
  return false;
}

void read_tool_calls(dom::element value, Chunk& chunk) {
  dom::array calls;
  if (!read_as(value, calls, chunk)) return;
  for (const dom::element call : calls) {
    const auto position = static_cast<int64_t>(chunk.tool_calls.size());
    chunk.tool_calls.push_back({.index = count_in(call["index"]).value_or(position),
                                .id = string_in(call["id"]),
                                .name = string_in(call["function"]["name"]),
                                .arguments = string_in(call["function"]["arguments"])});
  }
}

// A text, or the texts of a list of parts.
void append_text(Member member, std::string& out) {
  out += string_in(member);
  dom::array parts;
  if (member.get(parts) != simdjson::SUCCESS) return;
  for (const dom::element part : parts) out += string_in(part["text"]);
}

void read_parts(dom::array parts, Chunk& chunk) {
  thread_local std::string content;
  thread_local std::string reasoning;
  content.clear();
  reasoning.clear();
  for (const dom::element part : parts) {
    const std::string_view type = string_in(part["type"]);
    if (type == "thinking" || type.starts_with("reasoning")) {
      for (const char* key : {"thinking", "reasoning", "text"}) append_text(part[key], reasoning);
    } else if (part.is_object()) {
      append_text(part["text"], content);
    } else if (std::string_view text; read_as(part, text, chunk)) {
      content += text;
    }
  }
  chunk.content = content;
  if (!reasoning.empty()) chunk.reasoning = reasoning;
}

void read_message(dom::element value, Chunk& chunk) {
  dom::object message;
  if (!read_as(value, message, chunk)) return;
  for (const auto [key, field] : message) {
    if (dom::array parts; key == "content" && field.get(parts) == simdjson::SUCCESS) {
      read_parts(parts, chunk);
    } else if (key == "content") {
      read_as(field, chunk.content, chunk);
    } else if (key == "reasoning" || key == "reasoning_content") {
      // Some releases send both.
      if (chunk.reasoning.empty()) read_as(field, chunk.reasoning, chunk);
    } else if (key == "tool_calls") {
      read_tool_calls(field, chunk);
    }
  }
}

void read_token_ids(dom::element value, Chunk& chunk) {
  dom::array ids;
  if (value.get(ids) != simdjson::SUCCESS) return;
  for (const dom::element element : ids) {
    if (int64_t id = 0; element.get(id) == simdjson::SUCCESS) chunk.token_ids.push_back(id);
  }
}

void read_choices(dom::element value, Chunk& chunk) {
  dom::array choices;
  dom::object choice;
  if (!read_as(value, choices, chunk) || choices.size() == 0) return;
  if (!read_as(*choices.begin(), choice, chunk)) return;
  for (const auto [key, field] : choice) {
    if (key == "delta" || key == "message") {
      read_message(field, chunk);
    } else if (key == "text") {
      read_as(field, chunk.content, chunk);
    } else if (key == "finish_reason") {
      read_as(field, chunk.finish_reason, chunk);
    } else if (key == "token_ids") {
      read_token_ids(field, chunk);
    } else if (key == "logprobs" && field.is_object()) {
      chunk.logprobs = simdjson::minify(field);
    }
  }
}

Chunk::Usage usage_in(dom::element usage) {
  const auto nested = count_in(usage["completion_tokens_details"]["reasoning_tokens"]);
  return {.prompt_tokens = count_in(usage["prompt_tokens"]),
          .output_tokens = count_in(usage["completion_tokens"]),
          .reasoning_tokens = nested ? nested : count_in(usage["reasoning_tokens"]),
          .cached_tokens = count_in(usage["prompt_tokens_details"]["cached_tokens"]),
          .total_tokens = count_in(usage["total_tokens"])};
}

std::string message_in(dom::element error) {
  const std::string_view message = string_in(error["message"]);
  return message.empty() ? simdjson::minify(error) : std::string(message);
}

}  // namespace

void Chunk::Usage::update(const Usage& later) {
  for (const auto count : {&Usage::prompt_tokens, &Usage::output_tokens, &Usage::reasoning_tokens,
                           &Usage::cached_tokens, &Usage::total_tokens}) {
    if (later.*count) this->*count = later.*count;
  }
}

Chunk parse_chunk(std::string_view json) {
  // Both keep their memory from one event to the next.
  thread_local dom::parser parser;
  thread_local std::string padded;
  padded.assign(json).append(simdjson::SIMDJSON_PADDING, ' ');

  Chunk chunk;
  dom::element root;
  dom::object members;
  if (parser.parse(padded.data(), json.size(), false).get(root) != simdjson::SUCCESS ||
      root.get(members) != simdjson::SUCCESS) {
    chunk.defect = "not a JSON object";
    return chunk;
  }
  for (const auto [key, field] : members) {
    if (field.is_null()) continue;
    if (key == "choices") {
      read_choices(field, chunk);
    } else if (key == "model") {
      chunk.model = string_in(dom::element(field));
    } else if (key == "usage") {
      chunk.usage = usage_in(field);
    } else if (key == "error") {
      chunk.error = message_in(field);
    } else if (key == "object" && string_in(dom::element(field)) == "error") {
      chunk.error = message_in(root);  // SGLang's errors are flat.
    }
  }
  return chunk;
}

}  // namespace relayout::bench
