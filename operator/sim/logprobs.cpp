#include "sim/logprobs.h"

#include <span>

namespace relayout::sim {

Json logprobs_of(const Settings& settings, const Generation& generation, int first, int last) {
  const auto written = [&](double logprob) {
    return settings.knobs.logprobs == Logprobs::kNull ? Json() : Json(logprob);
  };
  const auto entry_of = [&](const Alternative& one) {
    return Json{{"token", one.text}, {"logprob", written(one.logprob)}};
  };
  Json chat = {{"content", Json::array()}};
  Json completion;
  for (int index = first; index < last; ++index) {
    const std::vector<Alternative> all = generation.answer.alternatives(index);
    Json entry = entry_of(all.front());
    entry["top_logprobs"] = Json::array();
    Json top = Json::object();
    for (const Alternative& one :
         std::span(all).first(std::min<size_t>(all.size(), generation.top_logprobs.value_or(0)))) {
      entry["top_logprobs"].push_back(entry_of(one));
      top[one.text] = written(one.logprob);
    }
    chat["content"].push_back(std::move(entry));
    completion["tokens"].push_back(all.front().text);
    completion["token_logprobs"].push_back(written(all.front().logprob));
    completion["top_logprobs"].push_back(std::move(top));
  }
  return generation.api == Api::kChat ? chat : completion;
}

}  // namespace relayout::sim
