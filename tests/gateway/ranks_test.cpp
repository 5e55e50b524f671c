#include <map>
#include <set>

#include "gateway/engine_ranks.h"
#include "tests/gateway/rig.h"

namespace relayout::gateway {
namespace {

using testing::SizeIs;

TEST(EngineRanks, AreCountedFromWhatEachEngineSays) {
  EXPECT_EQ(ranks_in_loads(R"({"loads":[{"dp_rank":0},{"dp_rank":3}]})"), 4);
  for (const char* text : {"", "<html>", R"({"loads":[]})", R"({"loads":[{"dp_rank":1024}]})",
                           R"({"loads":[{"dp_rank":-5},7]})"}) {
    EXPECT_EQ(ranks_in_loads(text), std::nullopt) << text;
  }
  EXPECT_EQ(ranks_in_metrics(R"(# HELP vllm:a engine="9"
vllm:a{engine="4",model_name="m"} 0.0
vllm:b{engine="4",model_name="m"} 0.0
vllm:b{cache="x",engine="5"} 0.0
vllm:c{other_engine="6"} 0.0
vllm:d{engine=""} 0.0
other{engine="7"} 0.0)"),
            2);
  EXPECT_EQ(ranks_in_metrics("llamacpp:requests_processing 2\n"), std::nullopt);
}

// Routing over many requests, in made-up time.
class RankBalance : public testing::Test {
 protected:
  using Place = std::pair<std::string, int>;

  RankBalance() { spdlog::set_level(spdlog::level::off); }

  static void serve(Fleet& on, const std::map<std::string, int>& ranks) {
    std::vector<Endpoint> endpoints;
    for (const auto& [name, count] : ranks) endpoints.push_back({name, {name, 1}});
    on.set_workers(endpoints);
    for (const auto& target : on.targets()) on.set_ranks(*target, ranks.at(target->name));
  }
  static Conversation turn_of(Key user, Key turn) {
    return {.whole = user * 100 + turn + 1, .earlier = {user * 100 + turn}, .prefixes = {7}};
  }
  Assignment open(Fleet& on, const Conversation& conversation) const {
    return on.assign({.conversation = conversation, .takes_a_rank = true}, now).value();
  }
  static Place place_of(const Assignment& assignment) {
    return {assignment.target->name, assignment.rank.value_or(-1)};
  }
  Place ask(Fleet& on, const Conversation& conversation) const {
    const Assignment assignment = open(on, conversation);
    on.release(assignment, {}, now);
    return place_of(assignment);
  }
  void tell(Fleet& from, Fleet& to) const {
    to.merge(decode_gossip(encode(from.take_update(now))), now);
  }

  Fleet fleet{[] {}};
  Clock::time_point now = Clock::time_point() + 24h;
};

TEST_F(RankBalance, ConversationsSpreadOverWorkersThenOverTheirRanksAndStay) {
  serve(fleet, {{"a", 4}, {"b", 1}, {"c", 2}});
  std::vector<Assignment> first;
  std::map<Place, int> counts;
  for (Key user = 1; user <= 72; ++user) {
    ++counts[place_of(first.emplace_back(open(fleet, turn_of(user, 0))))];
  }
  // More ranks need not mean more GPUs, so a worker cannot claim a larger share with them.
  const std::map<std::string, int> share_of_a_rank = {{"a", 6}, {"b", 24}, {"c", 12}};
  EXPECT_THAT(counts, SizeIs(7));
  for (const auto& [place, count] : counts) {
    EXPECT_NEAR(count, share_of_a_rank.at(place.first), 2) << place.first;
  }
  EXPECT_TRUE(counts.contains({"b", -1}));

  for (Key user = 72; user > 0; --user) {
    fleet.release(first[user - 1], {}, now);
    EXPECT_EQ(place_of(open(fleet, turn_of(user, 1))), place_of(first[user - 1]));
  }
}

TEST_F(RankBalance, ConversationsLeaveASwampedRank) {
  serve(fleet, {{"a", 4}});
  std::vector<Key> on_first;
  for (Key user = 1; user <= 160; ++user) {
    if (ask(fleet, turn_of(user, 0)).second == 0) on_first.push_back(user);
  }
  ASSERT_GE(on_first.size(), 35);
  int stayed = 0;
  for (const Key user : on_first) {
    const Assignment next = open(fleet, turn_of(user, 1));
    stayed += next.rank == 0;
    EXPECT_EQ(next.affinity, next.rank == 0 ? Affinity::kHistory : Affinity::kMoved);
  }
  EXPECT_GT(stayed, 8);
  EXPECT_LT(stayed, 26);
}

TEST_F(RankBalance, ASharedSessionSpreadsOverRanks) {
  serve(fleet, {{"a", 4}});
  std::map<Place, int> counts;
  for (Key i = 1; i <= 40; ++i) ++counts[place_of(open(fleet, {.session = 1, .whole = 100 + i}))];
  EXPECT_THAT(counts, SizeIs(4));
  for (const auto& [place, count] : counts) EXPECT_NEAR(count, 10, 3);
}

TEST_F(RankBalance, AStoredResponseLeadsToItsRank) {
  serve(fleet, {{"a", 4}, {"b", 4}});
  fleet.remember_response("resp_1", 0, worker_id("b"), 2);
  EXPECT_EQ(ask(fleet, {.response = response_key("resp_1")}), Place("b", 2));
}

TEST_F(RankBalance, ReplicasShareRanksAndTheirLoad) {
  Fleet other{[] {}};
  for (Fleet* each : {&fleet, &other}) serve(*each, {{"a", 4}});
  std::set<Place> busy;
  for (Key i = 1; i <= 3; ++i) busy.insert(place_of(open(fleet, {.session = i})));
  tell(fleet, other);
  EXPECT_FALSE(busy.contains(ask(other, {.session = 9})));
  for (Key i = 1; i <= 3; ++i) EXPECT_EQ(ask(other, {.session = i}), ask(fleet, {.session = i}));
}

// A release without ranks routes as a fleet does that has not learned of any.
TEST_F(RankBalance, AReplicaThatKnowsNoRanksKeepsTheWorkerAndHandsTheRankOn) {
  Fleet old{[] {}};
  Fleet next{[] {}};
  serve(old, {{"a", 1}, {"b", 1}});
  for (Fleet* each : {&fleet, &next}) serve(*each, {{"a", 4}, {"b", 4}});
  std::vector<Place> homes;
  for (Key user = 1; user <= 40; ++user) homes.push_back(ask(fleet, turn_of(user, 0)));
  tell(fleet, old);
  for (Key user = 40; user > 0; --user) {
    EXPECT_EQ(ask(old, turn_of(user, 1)), Place(homes[user - 1].first, -1));
  }
  next.restore(decode_gossip(encode(old.snapshot())));
  for (Key user = 40; user > 0; --user) {
    Conversation third = turn_of(user, 2);
    third.earlier.push_back(turn_of(user, 0).whole);
    EXPECT_EQ(ask(next, third), homes[user - 1]);
  }
}

TEST_F(RankBalance, ConversationsFromBeforeTheCountWasKnownSpreadOverRanks) {
  serve(fleet, {{"a", 1}});
  for (Key i = 1; i <= 8; ++i) ask(fleet, {.session = i});
  serve(fleet, {{"a", 4}});
  std::map<Place, int> counts;
  for (Key i = 1; i <= 8; ++i) ++counts[ask(fleet, {.session = i})];
  EXPECT_THAT(counts, testing::Each(testing::Pair(testing::_, 2)));
}

TEST_F(RankBalance, ARankThatHasGoneGetsNothingMoreAndItsRequestsEnd) {
  serve(fleet, {{"a", 4}});
  std::vector<Assignment> running;
  for (Key i = 1; i <= 4; ++i) running.push_back(open(fleet, {.session = i}));
  serve(fleet, {{"a", 2}});
  for (Key i = 1; i <= 4; ++i) EXPECT_LT(ask(fleet, {.session = i}).second, 2);
  for (const Assignment& assignment : running) fleet.release(assignment, {}, now);
  serve(fleet, {{"a", 4}});
  EXPECT_THAT(fleet.report(now).workers.at(0).ranks,
              testing::Each(testing::Field(&Load::in_flight, 0)));
}

class RankedWorkers : public GatewayRig {
 protected:
  using Handler = http::Server::Handler;

  static Handler as_sglang(int ranks, const std::string& authorization = "") {
    return [=](const ExchangePtr& exchange) {
      if (exchange->request().target != "/v1/loads") return exchange->reply({404});
      if (exchange->request().header("Authorization") != authorization) {
        return exchange->reply({401});
      }
      exchange->reply({.body = dump({{"loads", Json::array({{{"dp_rank", ranks - 1}}})}})});
    };
  }
  static Handler as_vllm(int ranks) {
    return [=](const ExchangePtr& exchange) {
      if (exchange->request().target != "/metrics") return exchange->reply({401});
      std::string page;
      for (int i = 0; i < ranks; ++i) page += fmt::format("vllm:a{{engine=\"{}\"}} 0\n", i);
      exchange->reply({.body = page});
    };
  }
  static Handler streaming(const std::string& events, bool ends = true) {
    return [=](const ExchangePtr& exchange) {
      begin_events(*exchange);
      exchange->write(events);
      ends ? exchange->end() : exchange->close();
    };
  }

  void add_worker(const Handler& tells) { workers.emplace_back().tell_ranks_with(tells); }
  bool learns(size_t worker, int ranks) const {
    const auto line =
        fmt::format("worker_ranks{{worker=\"{}\"}} {}", workers[worker].name(), ranks);
    return eventually([&] { return gateway->has_metric(line); });
  }
  bool is_blameless(size_t worker) const {
    return gateway->has_metric(
        fmt::format("worker_failures_total{{worker=\"{}\"}} 0", workers[worker].name()));
  }
  std::multiset<std::string> ranks_sent_to(size_t worker) {
    std::multiset<std::string> ranks;
    for (const http::Request& request : workers[worker].requests()) {
      ranks.emplace(request.header(kEngineRankHeader));
    }
    return ranks;
  }

  const std::string preamble = "data: {\"type\":\"response.created\"}\n\n";
  const std::string failed_response =
      preamble + R"(data: {"type":"response.failed","response":{"error":)" +
      R"-({"code":"server_error","message":"routed_dp_rank=1 out of range [0, 1)"}}})-" + "\n\n";
};

TEST_F(RankedWorkers, EachGetsItsOwnRanksAndNeverAClients) {
  add_worker(as_sglang(2));
  add_worker(as_vllm(3));
  start(3);
  ASSERT_TRUE(learns(0, 2) && learns(1, 3));
  for (int i = 0; i < 18; ++i) {
    const auto response = gateway->post("{}", "x-data-parallel-rank: 7\r\n");
    EXPECT_EQ(response.header("X-Relayout-Rank").empty(), worker_of(response) == workers[2].name());
  }
  EXPECT_THAT(ranks_sent_to(0), testing::ElementsAre("0", "0", "0", "1", "1", "1"));
  EXPECT_THAT(ranks_sent_to(1), testing::ElementsAre("0", "0", "1", "1", "2", "2"));
  EXPECT_THAT(ranks_sent_to(2), testing::AllOf(SizeIs(6), testing::Each("")));
}

TEST_F(RankedWorkers, ARouteThatHeedsNoRankGetsNone) {
  add_worker(as_vllm(2));
  start();
  ASSERT_TRUE(learns(0, 2));
  gateway->post("{}", "", "/v1/embeddings");
  EXPECT_THAT(ranks_sent_to(0), testing::ElementsAre(""));
}

TEST_F(RankedWorkers, ARefusedRankCostsNeitherTheRequestNorTheWorker) {
  add_worker(as_vllm(2));
  start();
  ASSERT_TRUE(learns(0, 2));
  const std::string error =
      R"({"error":{"code":400,"message":"data_parallel_rank 1 is out of range [0, 1)."}})";
  const Handler refusals[] = {
      [&](const ExchangePtr& exchange) { exchange->reply({.status = 400, .body = error}); },
      streaming("data: " + error + "\n\n"), streaming(failed_response), streaming(preamble, false)};
  for (const Handler& refuse : refusals) {
    workers[0].answer_with([&](const ExchangePtr& exchange) {
      if (exchange->request().header(kEngineRankHeader) == "1") return refuse(exchange);
      exchange->reply({.body = exchange->request().body});
    });
    std::multiset<std::string> named;
    for (int i = 0; i < 2; ++i) {
      const http::Response response = gateway->post("[1]");
      EXPECT_EQ(response.body, "[1]");
      named.emplace(response.header("X-Relayout-Rank"));
    }
    EXPECT_THAT(named, testing::ElementsAre("", "0"));
  }
  EXPECT_TRUE(is_blameless(0));
}

TEST_F(RankedWorkers, AnErrorThatQuotesARefusalReachesTheClientAndChangesNoCount) {
  add_worker(as_vllm(2));
  start();
  ASSERT_TRUE(learns(0, 2));
  workers[0].answer_with([](const ExchangePtr& exchange) {
    exchange->reply({.status = 400, .body = exchange->request().body});
  });
  EXPECT_EQ(gateway->post("dp_rank out of range").status, 400);
  EXPECT_THAT(workers[0].requests(), SizeIs(2));
  EXPECT_NE(gateway->post("{}").header("X-Relayout-Rank"), "");
}

TEST_F(RankedWorkers, ARankInAClientsBodyIsNotTheWorkersFailure) {
  start(2);
  workers[0].answer_with(streaming(failed_response));
  for (int i = 0; i < 10; ++i) gateway->post(R"({"routed_dp_rank":1})", "", "/v1/responses");
  EXPECT_THAT(workers[0].requests(), SizeIs(5));
  EXPECT_TRUE(is_blameless(0));
}

TEST_F(RankedWorkers, OneThatIsSlowToTellServesMeanwhileAndAChangeIsNoticed) {
  options.health_interval = 5ms;
  add_worker([](const ExchangePtr& exchange) { exchange->reply({500}); });
  start();
  EXPECT_EQ(gateway->post("{}").status, 200);
  EXPECT_THAT(ranks_sent_to(0), testing::ElementsAre(""));
  for (const int ranks : {4, 2}) {
    workers[0].tell_ranks_with(as_sglang(ranks));
    EXPECT_TRUE(learns(0, ranks));
  }
}

TEST_F(RankedWorkers, OneWithElasticExpertsChoosesItsOwnRanks) {
  options.health_interval = 5ms;
  const auto rounds = std::make_shared<std::atomic<int>>(0);
  const auto with_backend = [&](const Json& backend) -> Handler {
    return [=](const ExchangePtr& exchange) {
      if (exchange->request().target == "/server_info") {
        return exchange->reply({.body = dump({{"elastic_ep_backend", backend}})});
      }
      *rounds += backend.is_string();
      as_sglang(4)(exchange);
    };
  };
  add_worker(with_backend("mooncake"));
  add_worker(with_backend(nullptr));
  start();
  ASSERT_TRUE(learns(1, 4));
  ASSERT_TRUE(eventually([&] { return *rounds >= 2; }));
  for (int i = 0; i < 2; ++i) gateway->post("{}");
  EXPECT_THAT(ranks_sent_to(0), testing::ElementsAre(""));
}

TEST_F(RankedWorkers, OneThatNoLongerTellsCountsAsOne) {
  options.health_interval = 5ms;
  add_worker(as_sglang(4));
  start();
  ASSERT_TRUE(learns(0, 4));
  workers[0].tell_ranks_with([](const ExchangePtr& exchange) { exchange->reply({404}); });
  ASSERT_TRUE(learns(0, 1));
  EXPECT_EQ(gateway->post("{}").header("X-Relayout-Rank"), "");
}

TEST_F(RankedWorkers, OneThatClaimsRanksThatItLacksServesItsShareAndNoMore) {
  add_worker(as_sglang(kMostRanks));
  start(2);
  ASSERT_TRUE(learns(0, kMostRanks));
  workers[0].answer_with([](const ExchangePtr& exchange) {
    if (exchange->request().header(kEngineRankHeader).empty()) return exchange->reply({200});
    exchange->reply({.status = 400, .body = "routed_dp_rank=9 out of range [0, 1)"});
  });
  int served = 0;
  for (int i = 0; i < 20; ++i) served += worker_of(gateway->post("{}")) == workers[0].name();
  EXPECT_EQ(served, 10);
}

TEST_F(RankedWorkers, ARetryGetsARankOfItsNewWorker) {
  add_worker(as_sglang(4));
  start(2);
  ASSERT_TRUE(learns(0, 4));
  workers[0].answer_with([](const ExchangePtr& exchange) { exchange->reply({500}); });
  for (int i = 0; i < 4; ++i) {
    const http::Response response = gateway->post("{}");
    EXPECT_EQ(worker_of(response), workers[1].name());
    EXPECT_EQ(response.header("X-Relayout-Rank"), "");
  }
  EXPECT_THAT(ranks_sent_to(0), testing::AllOf(Not(testing::IsEmpty()), testing::Each(Not(""))));
  EXPECT_THAT(ranks_sent_to(1), testing::Each(""));
  for (int rank = 0; rank < 4; ++rank) {
    EXPECT_TRUE(gateway->has_metric(fmt::format(
        "rank_requests_in_flight{{worker=\"{}\",rank=\"{}\"}} 0", workers[0].name(), rank)));
  }
}

TEST_F(RankedWorkers, OneThatWantsAKeyIsAskedWithAKeyThatItHasAccepted) {
  options.health_interval = 5ms;
  add_worker(as_sglang(4, "Bearer right"));
  start();
  workers[0].answer_with([](const ExchangePtr& exchange) {
    exchange->reply({exchange->request().header("Authorization") == "Bearer right" ? 200 : 401});
  });
  EXPECT_TRUE(eventually([&] {
    gateway->post("{}", "Authorization: Bearer wrong\r\n");
    return !gateway->post("{}", "Authorization: Bearer right\r\n")
                .header("X-Relayout-Rank")
                .empty();
  }));
}

}  // namespace
}  // namespace relayout::gateway
