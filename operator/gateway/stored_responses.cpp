#include "gateway/stored_responses.h"

#include <algorithm>
#include <cctype>

#include "gateway/heads.h"
#include "gateway/paths.h"

namespace relayout::gateway {
namespace {

bool fits_in_a_path(std::string_view id) {
  constexpr size_t kLongestId = 256;
  return id.size() <= kLongestId && std::ranges::all_of(id, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '-';
         });
}

}  // namespace

std::optional<Refusal> claim_response(ClientRequest& request, std::string_view id_in_path,
                                      bool body_is_readable, const KeyRing& keys) {
  Conversation& conversation = request.conversation;
  if (!id_in_path.empty()) conversation.response_id = id_in_path;
  request.must_own_response = request.client != 0 && keys.has_several();
  if (request.must_own_response) {
    const ResponsesPath path = responses_path(request.path);
    if (path == ResponsesPath::kBelow && id_in_path.empty() && request.method != "OPTIONS") {
      return unknown_response();
    }
    if (path == ResponsesPath::kItself && !body_is_readable) {
      return Refusal{400, "bad_request", "The body must be uncompressed JSON in UTF-8."};
    }
  }
  if (!conversation.response_id.empty()) {
    conversation.response =
        response_key(conversation.response_id, request.must_own_response ? request.client : 0);
  }
  return std::nullopt;
}

ResponseSearch::ResponseSearch(Context& context, const ClientRequest& request) {
  const std::string& id = request.conversation.response_id;
  Fleet& fleet = context.shared.fleet;
  const auto targets = fleet.targets();
  if (targets.size() < 2 || !fits_in_a_path(id)) return;
  http::Request question{.target = "/v1/responses/" + id};
  if (const std::string key = authorization_in(request.head); !key.empty()) {
    question.headers = {{"Authorization", key}};
  }
  for (const auto& target : targets) {
    ++unanswered_;
    const auto on_head = [&fleet, id, worker = target->id](int status, const http::Headers&) {
      if (status == 200) fleet.remember_response(id, 0, worker);
    };
    clients_.emplace_back(context.loop, Url{.address = target->address})
        .send(question, {.total = context.limits.connect_timeout},
              {.on_head = on_head, .on_done = [this](const auto&) { --unanswered_; }});
  }
}

}  // namespace relayout::gateway
