#include <map>
#include <set>

#include "tests/gateway/rig.h"

namespace relayout::gateway {
namespace {

Json chat_message(std::string_view role, const std::string& content) {
  return {{"role", role}, {"content", content}};
}

// A user's request number `turn`, from 0, behind a system prompt that all share.
std::string chat_request(int user, int turn) {
  Json messages = {chat_message("system", std::string(5000, 's')),
                   chat_message("user", fmt::format("我是 {}", user))};
  for (int i = 0; i < turn; ++i) {
    messages.push_back(chat_message("assistant", fmt::format("answer {}", i)));
    if (i == turn - 1) messages.back()["reasoning_content"] = "dropped in the next turn";
    messages.push_back(chat_message("user", "go on"));
  }
  return dump({{"messages", messages}});
}

class Stickiness : public GatewayRig {
 protected:
  void expect_spread(const std::vector<std::string>& names, size_t slack) const {
    for (const FakeWorker& worker : workers) {
      EXPECT_NEAR(std::ranges::count(names, worker.name()), 1.0 * names.size() / workers.size(),
                  slack);
    }
  }

  // Two replicas must know each other's admin ports before either starts.
  void start_two_replicas() {
    start(4);
    second_options = options;
    second_options.peers = {{.address = {"127.0.0.1", gateway->admin_port()}}};
    options.admin_listen->port = gateway->admin_port();
    second.emplace(second_options);
    options.peers = {{.address = {"127.0.0.1", second->admin_port()}}};
    restart_first();
    ASSERT_TRUE(eventually([&] { return second->is_ready(); }));
  }

  void restart_first() {
    gateway.emplace(options);
    ASSERT_TRUE(eventually([&] { return gateway->is_ready(); }));
  }

  bool replicas_agree() const {
    return eventually([&] {
      return gateway->admin("/v1/placements").body.size() ==
             second->admin("/v1/placements").body.size();
    });
  }

  static std::string id_start(const FakeWorker& worker) {
    return fmt::format("{}_", worker.url().address.port);
  }

  void store_responses() {
    for (FakeWorker& worker : workers) {
      worker.answer_with([&worker, count = 0](const ExchangePtr& exchange) mutable {
        begin_events(*exchange);
        exchange->write("event: response.created\ndata: {\"response\": {\"id\": \"resp_");
        exchange->write(fmt::format("{}{}\"}}}}\n\n", id_start(worker), ++count));
        exchange->end();
      });
    }
  }

  static std::string response_id_of(const http::Response& response) {
    const size_t start = response.body.find("resp_");
    return response.body.substr(start, response.body.find('"', start) - start);
  }

  Options second_options;
  std::optional<RunningGateway> second;
};

TEST_F(Stickiness, GrowingChatsStayPutAndASharedSystemPromptSpreads) {
  start(4);
  std::vector<std::string> homes;
  for (int user = 0; user < 48; ++user)
    homes.push_back(worker_of(gateway->post(chat_request(user, 0))));
  expect_spread(homes, 4);
  for (int turn = 1; turn < 4; ++turn) {
    for (int user = 47; user >= 0; --user) {
      EXPECT_EQ(worker_of(gateway->post(chat_request(user, turn))), homes[user]) << user;
    }
  }
}

TEST_F(Stickiness, HeadersAndCacheKeysNameAConversation) {
  options.session_headers = {"X-Chat", "X-User"};
  start(4);
  std::vector<std::string> homes;
  for (int user = 0; user < 8; ++user) {
    homes.push_back(worker_of(gateway->post("{}", fmt::format("x-user: {}\r\n", user))));
  }
  expect_spread(homes, 0);
  for (int user = 7; user >= 0; --user) {
    EXPECT_EQ(worker_of(gateway->post("[]", fmt::format("X-Chat: {}\r\n", user))), homes[user]);
    EXPECT_EQ(worker_of(gateway->post(fmt::format(R"({{"prompt_cache_key":"{}"}})", user))),
              homes[user]);
  }
}

TEST_F(Stickiness, PromptsFollowALongPrefixUntilItIsPopular) {
  start(4);
  const auto ask = [&](char document, int question) {
    const Json body = {{"prompt", std::string(9000, document) + std::to_string(question)}};
    return worker_of(gateway->post(dump(body), "", "/v1/completions"));
  };
  std::map<char, std::string> homes;
  for (const char document : {'a', 'b', 'c', 'd'}) homes[document] = ask(document, 0);
  for (int question = 1; question < 10; ++question) {
    for (const char document : {'d', 'b', 'a', 'c'})
      EXPECT_EQ(ask(document, question), homes[document]);
  }
  std::vector<std::string> served;
  for (int question = 0; question < 120; ++question) served.push_back(ask('e', question));
  expect_spread(served, 8);
}

TEST_F(Stickiness, ANewConversationAvoidsBusyWorkers) {
  start(2);
  workers[0].hold_requests();
  RawSocket busy(gateway->port());
  busy.send(post_text(chat_request(0, 0)));
  workers[0].held([](auto&) {});
  for (int i = 0; i < 5; ++i) EXPECT_EQ(worker_of(gateway->post("{}")), workers[1].name());
}

TEST_F(Stickiness, AStoredResponseIsFoundThroughEitherReplica) {
  start_two_replicas();
  store_responses();
  gateway->post("{}", "X-Session-ID: introduces the replicas\r\n");
  ASSERT_TRUE(replicas_agree());
  for (int user = 0; user < 8; ++user) {
    const auto first = gateway->post(R"({"input":"hi"})", "", "/v1/responses");
    const std::string id = response_id_of(first);
    const Json follow_up = {{"input", "go on"}, {"previous_response_id", id}};
    EXPECT_EQ(worker_of(second->post(dump(follow_up), "", "/v1/responses")), worker_of(first));
    EXPECT_EQ(worker_of(gateway->post("", "", "/v1/responses/" + id + "/cancel")),
              worker_of(first));
  }
}

TEST_F(Stickiness, ALoneGatewayThatRestartsFindsAStoredResponse) {
  start(4);
  store_responses();
  std::map<std::string, std::string> homes;
  for (int user = 0; user < 8; ++user) {
    const auto first = gateway->post("{}", "", "/v1/responses");
    homes[response_id_of(first)] = worker_of(first);
  }
  for (FakeWorker& worker : workers) {
    worker.answer_with([&](const ExchangePtr& exchange) {
      const http::Request& request = exchange->request();
      const bool has_it =
          (request.target + request.body).find(id_start(worker)) != std::string::npos;
      exchange->reply({has_it && request.header("Authorization") == "Bearer k" ? 200 : 404});
    });
  }
  restart_first();
  const auto follow_up = [&](const std::string& id) {
    return gateway->post(dump({{"previous_response_id", id}}), "Authorization: Bearer k\r\n",
                         "/v1/responses");
  };
  for (const auto& [id, home] : homes) EXPECT_EQ(worker_of(follow_up(id)), home);
  EXPECT_EQ(follow_up("resp_unknown").status, 404);
  EXPECT_EQ(follow_up("../../flush_cache").status, 404);
  for (FakeWorker& worker : workers) {
    for (const auto& request : worker.requests())
      EXPECT_THAT(request.target, Not(HasSubstr("flush")));
  }
}

TEST_F(Stickiness, AStoredResponseIsOnlyForTheKeyThatMadeIt) {
  options.api_key_file = write("keys", "a\nb");
  start();
  workers[0].answer_with(
      [](const ExchangePtr& exchange) { exchange->reply({.body = R"({"id":"resp_1"})"}); });
  const std::string a = "X-Api-Key: a\r\n";
  const std::string b = "Authorization: Bearer b\r\n";
  const std::string follow_up = R"({"previous_response_id":"resp_1"})";
  ASSERT_EQ(gateway->post("{}", a, "/v1/responses").status, 200);
  // An engine lets a client choose the id.
  ASSERT_EQ(gateway->post("{}", b, "/v1/responses").status, 200);

  EXPECT_EQ(gateway->post(follow_up, a, "/v1/responses").status, 200);
  EXPECT_EQ(gateway->post("", a, "/v1/responses/resp_1/cancel").status, 200);
  EXPECT_EQ(error_of(gateway->post(follow_up, b, "/v1/responses")), "404 response_not_found");
  EXPECT_EQ(error_of(gateway->post("\xff\xfe" + follow_up, b, "/v1/responses")), "400 bad_request");
  for (const char* path : {"/v1/responses/resp_1", "/v1/%72esponses/resp_1",
                           "/v1/responses//resp_1", "/v1/responses/%72esp_1"}) {
    EXPECT_EQ(error_of(gateway->post("", b, path)), "404 response_not_found") << path;
  }
  restart_first();
  EXPECT_EQ(error_of(gateway->post(follow_up, a, "/v1/responses")), "404 response_not_found");
}

TEST_F(Stickiness, WorkersOfTwoModelsAreRoutedByModelAndListedTogether) {
  for (const char* model : {"small", "large", "small"}) workers.emplace_back().serve_model(model);
  start(3);
  std::set<std::string> small;
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(worker_of(gateway->post(R"({"model":"large"})")), workers[1].name());
    small.insert(worker_of(gateway->post(R"({"model":"small"})")));
  }
  EXPECT_THAT(small, testing::UnorderedElementsAre(workers[0].name(), workers[2].name()));
  EXPECT_EQ(Json::parse(round_trip(gateway->port(), "GET /v1/models HTTP/1.1\r\n\r\n").body),
            Json::parse(R"({"object":"list","data":[{"id":"small"},{"id":"large"}]})"));

  workers[1].answer_with([](const ExchangePtr& exchange) { exchange->reply({500}); });
  EXPECT_EQ(gateway->post(R"({"model":"large"})").status, 500);
}

TEST_F(Stickiness, AReplicaEjectsWhatAnotherHas) {
  start_two_replicas();
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->reply({500}); });
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(gateway->post("{}").status, 200);
    return second->admin("/ejected").body == dump({{workers[0].name(), "server_error"}});
  }));
}

TEST_F(Stickiness, ReplicasSharePlacementsAndARestartedOneLearnsThem) {
  start_two_replicas();
  std::vector<std::string> homes;
  for (int user = 0; user < 20; ++user)
    homes.push_back(worker_of(gateway->post(chat_request(user, 0))));
  ASSERT_TRUE(replicas_agree());
  for (int user = 19; user >= 0; --user) {
    EXPECT_EQ(worker_of(second->post(chat_request(user, 1))), homes[user]) << user;
  }
  restart_first();
  for (int user = 19; user >= 0; --user) {
    EXPECT_EQ(worker_of(gateway->post(chat_request(user, 2))), homes[user]) << user;
  }
}

TEST_F(Stickiness, AReplicaCountsTheOthersRequestsAsLoad) {
  start_two_replicas();
  workers[0].hold_requests();
  RawSocket busy(gateway->port());
  busy.send(post_text("{}", "X-Session-ID: busy\r\n"));
  workers[0].held([](auto&) {});
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->reply({}); });
  ASSERT_TRUE(replicas_agree());
  for (int i = 0; i < 12; ++i) EXPECT_NE(worker_of(second->post("{}")), workers[0].name());
}

TEST_F(Stickiness, AReplicaServesWhileItsPeerIsAway) {
  start_two_replicas();
  second.reset();
  restart_first();
  EXPECT_EQ(gateway->post(chat_request(0, 0)).status, 200);
  EXPECT_FALSE(gateway->has_metric("peer_failures_total 0"));
}

}  // namespace
}  // namespace relayout::gateway
