#include <gmock/gmock.h>

#include "api/user_search.h"
#include "tests/api/layouts.h"

namespace relayout::api::testing {
namespace {

constexpr char kCapacityYaml[] = "{name: users, capacity: {limits: {maxTtftP95: 2s}}}";

// Follows every way that the search can go.
void expect_every_end_is_close(const UserSearch& search) {
  if (const auto users = search.next()) {
    ASSERT_TRUE(*users > search.held && *users < search.broke.value_or(search.max_users + 1));
    expect_every_end_is_close(search.after(*users, true));
    expect_every_end_is_close(search.after(*users, false));
    return;
  }
  // The true limit is from `held` to just under the load that broke.
  const int most = search.broke ? *search.broke - 1 : search.max_users;
  const bool close = most == search.held || (search.broke && 10 * most <= 11 * search.held);
  ASSERT_TRUE(close && search.loads <= 8)
      << search.held << " to " << most << " of " << search.max_users;
}

TEST(UserSearch, IsExactOrWithinATenthInEightLoadsForEveryMaxUsersAndLimit) {
  for (int max_users = 1; max_users <= 10'000 && !HasFailure(); ++max_users) {
    expect_every_end_is_close({max_users});
  }
}

TEST(UserSearch, BisectsGeometrically) {
  std::vector<int> tried;
  for (UserSearch search{1023}; search.next();) {
    tried.push_back(*search.next());
    search = search.after(tried.back(), tried.back() <= 40);
  }
  EXPECT_THAT(tried, ::testing::ElementsAre(32, 181, 76, 49, 40, 44, 42, 41));
  EXPECT_EQ(UserSearch{1}.most_loads(), 1);
  EXPECT_EQ(UserSearch{10'000}.most_loads(), 8);
}

TEST(CapacitySuites, LastTheirLongestSearch) {
  using namespace std::chrono_literals;
  const Suite suite = parse_suites(yaml(kCapacityYaml)).front();
  EXPECT_FALSE(Json(suite).at("capacity").contains("users"));
  EXPECT_EQ(round_plan(suite).cases, 1);
  EXPECT_EQ(round_plan(suite).most_at_once, 256);
  EXPECT_GT(expected_duration(suite), 3 * 8 * 6min);
  EXPECT_LT(expected_duration(suite), 3 * 8 * 7min);
  EXPECT_GT(deadline(suite), 3 * 8 * (6min + suite.request_timeout));
}

TEST(CapacitySuites, AreTheObjectivesOnlyForUsersOrIfAlone) {
  const auto chosen = [](std::string_view metric, std::string_view suites) {
    return resolve_with(
               fmt::format("sweep: {{objective: {{metric: {}}}, suites: [{}]}}", metric, suites))
        .spec.sweep->objective.suite;
  };
  const std::string chat = "{name: chat, chat: {users: [8]}}";
  EXPECT_EQ(chosen("UsersWithinLimits", chat + "," + kCapacityYaml), "users");
  EXPECT_EQ(chosen("OutputThroughput", kCapacityYaml + ("," + chat)), "chat");
  EXPECT_EQ(chosen("OutputThroughput", kCapacityYaml), "users");
}

TEST(CapacitySuites, AreSoakedAsAChatOfFourFifthsOfTheUsers) {
  const SweepSpec sweep =
      *resolve_with(fmt::format("sweep: {{soak: 1h, suites: [{}]}}", kCapacityYaml)).spec.sweep;
  for (const auto& [found, soaked] : {std::pair{40, 32}, {1, 1}, {0, 1}}) {
    const Json soak = soak_suite(sweep, found);
    EXPECT_EQ(dig(soak, {"chat", "users"}), Json::array({soaked}));
    EXPECT_EQ(dig(soak, {"chat", "window"}), "1h");
  }
}

}  // namespace
}  // namespace relayout::api::testing
