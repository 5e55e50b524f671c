#include "bench/server_info.h"

#include <algorithm>

#include "base/text.h"
#include "engines/engine.h"

namespace relayout::bench {
namespace {

bool is_list_of_ids(const Json& tokens) {
  const auto is_id = [](const Json& token) { return token.is_number_integer(); };
  return tokens.is_array() && !tokens.empty() && std::all_of(tokens.begin(), tokens.end(), is_id);
}

Tokenized tokenize_as(const engines::Engine& engine, Target& target,
                      std::span<const std::string_view> texts) {
  Tokenized tokenized;
  for (const std::string_view text : texts) {
    Json request = {{"model", target.model()}, {"add_special_tokens", false}};
    request[std::string(engine.routes.tokenize_field)] = text;
    const LookUp found = target.look_up(engine.routes.tokenize, request);
    const Json& tokens = dig(found.answer, {"tokens"});
    if (is_list_of_ids(tokens)) {
      tokenized.ids.push_back(tokens.get<std::vector<int64_t>>());
    } else if (found.inconclusive || !tokenized.ids.empty()) {
      return {.error = fmt::format("{}: {}", engine.routes.tokenize,
                                   found.problem.empty() ? "no token ids" : found.problem)};
    } else {
      return {};
    }
  }
  return tokenized;
}

}  // namespace

ServedModels served_models(Target& target) {
  const LookUp found = target.look_up("/v1/models");
  std::vector<std::string> names;
  for (const Json& model : dig(found.answer, {"data"})) {
    if (std::string id = dig_string(model, {"id"}); !id.empty()) names.push_back(std::move(id));
  }
  if (names.empty()) return {.problem = found.problem.empty() ? "HTTP 200" : found.problem};
  return {.names = std::move(names)};
}

std::optional<EngineIdentity> identify_engine(Target& target,
                                              std::optional<api::EngineType> expected) {
  for (const engines::Engine* engine : engines::all_engines()) {
    if (expected && engine->type != expected) continue;
    const engines::Routes& routes = engine->routes;
    // A gateway refuses the first where it may show the engine's key.
    for (const std::string_view route : {routes.version, routes.loads}) {
      if (route.empty()) continue;
      const std::string version = dig_string(target.look_up(route).answer, {routes.version_field});
      if (!version.empty())
        return EngineIdentity{std::string(engine->name), ellipsize(version, 100)};
    }
  }
  return std::nullopt;
}

std::optional<int> slots_of(Target& worker, api::EngineType engine) {
  constexpr int64_t kMostSlots = 1'000'000;
  const std::string_view route = engines::engine_for(engine).routes.loads;
  if (route.empty()) return std::nullopt;
  const LookUp found = worker.look_up(route);
  int64_t slots = 0;
  for (const Json& rank : dig(found.answer, {"loads"})) {
    slots += std::clamp<int64_t>(dig_int(rank, {"max_running_requests"}), 0, kMostSlots);
  }
  return slots > 0 && slots < kMostSlots ? std::optional{static_cast<int>(slots)} : std::nullopt;
}

Tokenized tokenize(Target& target, std::span<const std::string_view> texts) {
  std::string error;
  for (const engines::Engine* engine : engines::all_engines()) {
    Tokenized tokenized = tokenize_as(*engine, target, texts);
    if (!tokenized.ids.empty()) return tokenized;
    if (error.empty()) error = std::move(tokenized.error);
  }
  return {.error = std::move(error)};
}

}  // namespace relayout::bench
