#include "sim/responses_api.h"

#include "http/sse.h"

namespace relayout::sim {
namespace {

std::string item_id(const Generation& generation) { return fmt::format("msg_{}", generation.id); }

Json text_part(const std::string& text) {
  return {{"type", "output_text"}, {"text", text}, {"annotations", Json::array()}};
}

Json message_item(const Generation& generation, std::string_view status, Json content) {
  return {{"id", item_id(generation)},
          {"type", "message"},
          {"role", "assistant"},
          {"status", status},
          {"content", std::move(content)}};
}

Json started_response(const Settings& settings, const Generation& generation) {
  return {{"id", fmt::format("resp_{}", generation.id)},
          {"object", "response"},
          {"created_at", generation.created},
          {"model", settings.served_name},
          {"status", "in_progress"},
          {"output", Json::array()}};
}

Json ended_response(const Settings& settings, const Generation& generation) {
  const Answer& answer = generation.answer;
  const std::string_view status = answer.finish_reason == "length" ? "incomplete" : "completed";
  Json response = started_response(settings, generation);
  response["status"] = status;
  response["output"].push_back(
      message_item(generation, status, Json::array({text_part(answer.text(0, answer.tokens))})));
  response["usage"] = {{"input_tokens", generation.prompt_tokens},
                       {"input_tokens_details", {{"cached_tokens", generation.cached_tokens}}},
                       {"output_tokens", answer.tokens},
                       {"output_tokens_details", {{"reasoning_tokens", 0}}},
                       {"total_tokens", generation.prompt_tokens + answer.tokens}};
  return response;
}

}  // namespace

std::string responses_events(const Settings& settings, const Generation& generation, int first,
                             int last) {
  std::string events;
  const auto add = [&](std::string_view type, Json event) {
    event["type"] = type;
    events += http::format_sse(dump(event), type);
  };
  const auto add_to_part = [&](std::string_view type, const char* key, const Json& value) {
    add(type, {{"item_id", item_id(generation)},
               {"output_index", 0},
               {"content_index", 0},
               {key, value}});
  };
  if (first == 0) {
    add("response.created", {{"response", started_response(settings, generation)}});
    add("response.in_progress", {{"response", started_response(settings, generation)}});
    add("response.output_item.added",
        {{"output_index", 0}, {"item", message_item(generation, "in_progress", Json::array())}});
    add_to_part("response.content_part.added", "part", text_part(""));
  }
  add_to_part("response.output_text.delta", "delta", generation.answer.text(first, last));
  if (last == generation.answer.tokens) {
    const Json response = ended_response(settings, generation);
    const Json& item = response["output"][0];
    add_to_part("response.output_text.done", "text", item["content"][0]["text"]);
    add_to_part("response.content_part.done", "part", item["content"][0]);
    add("response.output_item.done", {{"output_index", 0}, {"item", item}});
    add("response." + dig_string(response, {"status"}), {{"response", response}});
  }
  return events;
}

std::string responses_reply(const Settings& settings, const Generation& generation) {
  return dump(ended_response(settings, generation));
}

}  // namespace relayout::sim
