// A server on the test's own loop, over real sockets, whose answers the test decides.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "api/resolve.h"
#include "base/text.h"
#include "base/yaml.h"
#include "bench/runner.h"
#include "http/server.h"
#include "tests/bench/stream_text.h"

namespace relayout::bench {

struct Asked {
  Json body;
  http::Headers headers;
  std::shared_ptr<http::Exchange> exchange;

  // The prompt, or the first message.
  const Json& opening() const {
    return body.contains("prompt") ? body["prompt"] : body["messages"][0]["content"];
  }
  std::string session() const { return std::string(http::find_header(headers, "X-Session-ID")); }
  // As many as fixed work asks for; an answer that may end by itself is brief.
  int answer_tokens() const {
    return body.contains("ignore_eos") ? body["max_tokens"].get<int>()
                                       : std::min(body.value("max_tokens", 4), 4);
  }

  void stream(std::string_view bytes) const {
    exchange->begin(200, {{"Content-Type", "text/event-stream"}, {"X-Relayout-Worker", "w0"}});
    exchange->write(bytes);
    exchange->end();
  }
};

// This server's tokens are words.
inline std::vector<int64_t> word_ids(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  std::vector<int64_t> ids;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) ids.push_back(std::hash<std::string_view>()(word) % 50'000);
  }
  return ids;
}

inline int64_t words_in(const Json& prompt) {
  return prompt.is_string() ? word_ids(prompt).size() : prompt.size();
}

inline int64_t prompt_tokens_of(const Json& body) {
  int64_t tokens = words_in(dig(body, {"prompt"}));
  for (const Json& message : dig(body, {"messages"})) tokens += words_in(message["content"]);
  return tokens;
}

class ScriptedServer : public testing::Test {
 protected:
  // A valid answer.
  static void answer(const Asked& asked, std::string_view text = "Yes.", const Json& more = {}) {
    Json usage = {{"prompt_tokens", prompt_tokens_of(asked.body)},
                  {"completion_tokens", asked.answer_tokens()}};
    if (more.is_object()) usage.update(more);
    if (asked.body["stream"] == true) {
      return asked.stream(stream::role() + stream::text(text) + stream::finish() +
                          stream::event({{"usage", usage}}) + stream::done());
    }
    const Json choice = {{"message", {{"content", text}}}, {"finish_reason", "stop"}};
    asked.exchange->reply(
        http::json_response(200, dump({{"choices", Json::array({choice})}, {"usage", usage}})));
  }

  static std::vector<api::Suite> suites_in(std::string_view yaml) {
    return api::parse_suites(parse_yaml(yaml, "the test"));
  }

  results::Run run(std::string_view yaml) {
    settings_.salt += "again";
    asked_.clear();
    return run_suites(target_, suites_in(yaml), settings_, observer_);
  }

  results::Round only_round(std::string_view yaml) { return run(yaml).cases.at(0).rounds.at(0); }

  std::string url() const { return fmt::format("http://127.0.0.1:{}", server_.port()); }

  std::function<void(const Asked&)> script_ = [](const Asked& asked) { answer(asked); };
  bool tokenizes_ = true;
  std::map<std::string, int> ignores_;              // So many more requests for a path.
  std::map<std::string, Json, std::less<>> pages_;  // For GET.
  std::vector<Asked> asked_;                        // Completions only.
  Settings settings_{.seed = 1};
  Observer observer_;

  http::Loop loop_;
  http::Server server_{loop_, {"127.0.0.1", 0}, [this](auto exchange) { serve(exchange); }};
  Target target_{loop_, {.url = url() + "/v1", .model = "m", .api_key = "sk-secret"}};

  ~ScriptedServer() override { asked_.clear(); }

 private:
  void serve(const std::shared_ptr<http::Exchange>& exchange) {
    const http::Request& request = exchange->request();
    if (ignores_[std::string(request.path())]-- > 0) {
      exchange->on_leave([exchange] {});
    } else if (request.path().ends_with("/completions")) {
      asked_.push_back({Json::parse(request.body), request.headers, exchange});
      script_(asked_.back());
    } else if (request.path() == "/tokenize" && tokenizes_) {
      const auto ids = word_ids(dig_string(Json::parse(request.body), {"prompt"}));
      exchange->reply(http::json_response(200, dump({{"tokens", ids}})));
    } else if (const auto page = pages_.find(request.path()); page != pages_.end()) {
      exchange->reply({200, {{"X-Relayout-Simulated", "true"}}, dump(page->second)});
    } else {
      exchange->reply(http::error_response(404, "not_found", "no such route"));
    }
  }
};

MATCHER_P(HasWarning, text, "") {
  return ExplainMatchResult(testing::Contains(testing::HasSubstr(text)), arg.warnings,
                            result_listener);
}

}  // namespace relayout::bench
