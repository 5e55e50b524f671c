#include "gateway/routing.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "gateway/gossip.h"

namespace relayout::gateway {
namespace {

class Routing : public testing::Test {
 protected:
  WorkerId send(const Conversation& conversation) {
    const Route chosen = route(conversation, loads, table);
    for (const Placement& placement : chosen.placements) table.apply(placement);
    loads[chosen.worker].recent_conversations += chosen.is_new();
    return chosen.worker;
  }

  std::array<int, 4> tally(int requests, const Conversation& conversation) {
    std::array<int, 4> counts{};
    for (int i = 0; i < requests; ++i) ++counts[send(conversation)];
    return counts;
  }

  std::vector<Load> loads = {{0}, {1}, {2}, {3}};
  PlacementTable table{1024};
};

TEST_F(Routing, ANewConversationGoesByRequestsInFlightAndThenByRecentOnes) {
  loads = {{0, 2, 0}, {1, 1, 9}, {2, 1, 8}, {3, 3, 0}};
  EXPECT_EQ(send({}), 2);
}

TEST_F(Routing, AKnownConversationReturnsToABusyWorkerButAPrefixDoesNot) {
  ASSERT_EQ(send({.whole = 1, .prefixes = {7}}), 0);
  loads[0].in_flight = 1;
  EXPECT_EQ(send({.whole = 2, .prefixes = {7}}), 0);
  loads[0].in_flight = 2;
  EXPECT_NE(send({.whole = 3, .prefixes = {7}}), 0);
  EXPECT_EQ(send({.whole = 4, .earlier = {1}, .prefixes = {7}}), 0);
}

TEST_F(Routing, FollowUpsToOneOpeningSpreadAsTheOpeningsDid) {
  EXPECT_THAT(tally(40, {.whole = 1}), testing::Each(10));
  EXPECT_THAT(tally(40, {.earlier = {1}}), testing::Each(10));
}

TEST_F(Routing, SoDoTheFewWhoGoOn) {
  tally(400, {.whole = 1});
  EXPECT_THAT(tally(100, {.earlier = {1}}), testing::Each(25));
}

TEST_F(Routing, ARegeneratedAnswerStaysButACannedExchangeSpreads) {
  ASSERT_EQ(send({.whole = 1}), 0);
  EXPECT_EQ(tally(3, {.earlier = {1}})[0], 3);
  EXPECT_THAT(tally(40, {.earlier = {1}}), testing::Each(testing::Le(11)));
}

TEST_F(Routing, AStoredResponseOutranksTheSession) {
  table.apply({1, 2});
  table.apply({5, 3});
  EXPECT_EQ(send({.response = 1, .session = 5}), 2);
  EXPECT_EQ(send({.session = 5}), 2);
}

TEST(Placements, TheTableIsBoundedAndKeepsWhatIsUsed) {
  PlacementTable table(64);
  for (Key key = 2; key < 10'000; ++key) {
    table.apply({1, 7});
    table.apply({key, 8});
  }
  EXPECT_EQ(table.all().size(), 64);
  EXPECT_EQ(table.find(1).size(), 1);
  EXPECT_TRUE(table.find(2).empty());
}

TEST(Placements, WhatIsRestoredIsOlderThanWhatWasHeardMeanwhile) {
  PlacementTable table(64);
  table.apply({1, 9});
  table.restore(std::vector<Placement>{{1, 7}, {1, 8}, {2, 7, 3}});
  EXPECT_EQ(table.all(), (std::vector<Placement>{{1, 7}, {1, 8}, {2, 7, 3}, {1, 9}}));
  EXPECT_EQ(table.find(1).front().worker, 9);
}

TEST(Placements, GossipSurvivesTheWire) {
  const Gossip gossip{~0ULL, {{4'000'000'000, 3, 1.5}}, {{1ULL << 63, 7, -1}}};
  const std::string bytes = encode(gossip);
  EXPECT_EQ(decode_gossip(bytes), gossip);
  EXPECT_THROW(decode_gossip(bytes.substr(0, bytes.size() - 1)), BadInput);
  EXPECT_THROW(decode_gossip(encode({.loads = {{1, 0, 1e16}}})), BadInput);
}

}  // namespace
}  // namespace relayout::gateway
