#include <set>

#include "tests/bench/scripted_server.h"

namespace relayout::bench {
namespace {

class CapacitySuites : public ScriptedServer {
 protected:
  results::Run search(std::string_view limits, int rounds = 1) {
    return run(
        fmt::format("{{name: s, rounds: {}, capacity: {{maxUsers: 4, limits: {{{}}}, turns: "
                    "1, warmup: 0s, window: 200ms, documents: [{{tokens: 20}}]}}}}",
                    rounds, limits));
  }

  static std::vector<int> users_tried(const results::Round& round) {
    std::vector<int> users;
    for (const results::TriedLoad& load : round.search->loads) users.push_back(load.users);
    return users;
  }
};

TEST_F(CapacitySuites, AreOneCaseWhoseLoadsShareNoPrefix) {
  const results::Run result = search("maxTtftP95: 1h", 2);
  ASSERT_EQ(result.cases.size(), 1);
  EXPECT_EQ(result.cases[0].name, "capacity");
  ASSERT_EQ(result.cases[0].rounds.size(), 2);
  EXPECT_EQ(result.cases[0].rounds[1].users_within_limits, 4);
  EXPECT_THAT(users_tried(result.cases[0].rounds[1]), testing::ElementsAre(2, 3, 4));
  EXPECT_THAT(result, HasWarning("maxUsers, 4, does not break the limits"));

  std::set<std::string> prefixes;
  for (const Asked& asked : asked_)
    prefixes.insert(asked.opening().get<std::string>().substr(0, 14));
  EXPECT_EQ(prefixes.size(), asked_.size());
}

TEST_F(CapacitySuites, HoldNobodyWhoseTpotIsUnknown) {
  const results::Run result = search("maxTpotP95: 1h");
  EXPECT_EQ(result.cases.at(0).rounds.at(0).users_within_limits, 0);
  EXPECT_THAT(result, HasWarning("Even one user breaks the limits: the TPOT is unknown"));
}

TEST_F(CapacitySuites, HaveAFingerprintOfTheirLimitsAndNotOfTheLoadsTried) {
  const auto round_within = [&](std::string_view limits) {
    return search(limits).cases.at(0).rounds.at(0);
  };
  const results::Round sound = round_within("maxTtftP95: 1h");
  EXPECT_NE(round_within("maxTtftP95: 2h").fingerprint, sound.fingerprint);
  script_ = [](const Asked& asked) { answer(asked, ""); };
  const results::Round failing = round_within("maxTtftP95: 1h");
  EXPECT_THAT(users_tried(failing), testing::ElementsAre(2, 1));
  EXPECT_EQ(failing.fingerprint, sound.fingerprint);
}

TEST_F(CapacitySuites, HaveNoFigureWhenInterrupted) {
  observer_.progress = [&](const Progress& progress) {
    if (progress.title.find("users=3") != std::string_view::npos) target_.interrupt();
  };
  const results::Run result =
      run("{name: s, capacity: {maxUsers: 4, limits: {maxTtftP95: 1h}, thinkTime: 10ms, "
          "warmup: 0s, window: 1s, documents: [{tokens: 20}]}}");
  EXPECT_FALSE(result.complete);
  ASSERT_EQ(result.cases.size(), 1);
  EXPECT_EQ(result.cases[0].name, "capacity");
  EXPECT_EQ(result.cases[0].rounds.at(0).users_within_limits, std::nullopt);
  EXPECT_THAT(users_tried(result.cases[0].rounds[0]), testing::ElementsAre(2));
}

}  // namespace
}  // namespace relayout::bench
