#include <gmock/gmock.h>

#include <random>

#include "results/storage.h"
#include "tests/results/continuations.h"

namespace relayout::results {
namespace {

TEST(FidelityFile, KeepsItsPositionsAndHidesASecretInTheText) {
  const results::Run run = fixtures::fidelity_run(
      fixtures::on_both([](Continuation& one) { one.text += " HF_TOKEN=hunter2hunter2"; }));
  const Json stored = to_json(unpack(pack(run)))["cases"][0];
  const Json& sample = stored["rounds"][0]["fidelity"]["samples"][0];
  EXPECT_EQ(sample["alone"]["positions"][1], "0001=5990 0065=2000 03e7=100");
  EXPECT_THAT(dump(stored), testing::Not(testing::HasSubstr("hunter2")));
  EXPECT_FALSE(stored["summary"].contains("fidelity"));
}

TEST(FidelityFile, RefusesADamagedPosition) {
  for (const Json& position : {Json(""), Json("12"), Json("3fa2=10001"), Json("3fa2=-1"),
                               Json("xyz=1"), Json("12345=1"), Json("1=1 "), Json(7)}) {
    Json file = to_json(fixtures::fidelity_run());
    file["cases"][0]["rounds"][0]["fidelity"]["samples"][0]["alone"]["positions"][0] = position;
    EXPECT_THROW(parse_run(file), BadInput) << position;
  }
}

// No repeat is like its first answer, and the tokens are drawn evenly from two thousand.
TEST(FidelityFile, OfTheLargestSuiteFitsItsConfigMap) {
  std::mt19937 random(1);
  const auto drawn = [&] {
    Continuation one;
    for (int token = 0; token < 16; ++token) {
      Position& position = one.positions.emplace_back();
      for (unsigned most = 10'000; position.tokens.size() < 5; most /= 4) {
        const auto id = static_cast<uint16_t>(random() % 2000 * 40'503);
        position.tokens.push_back({id, static_cast<double>(random() % most) / 1e4});
      }
      one.text += fmt::format(" {:x}", position.chosen().token);
    }
    return one;
  };
  results::Run run = fixtures::fidelity_run();
  auto& samples = run.cases[0].rounds[0].fidelity->samples;
  samples.clear();
  while (samples.size() * 16 < api::kMostFidelityTokens) {
    samples.push_back({std::to_string(random()), 128, "the baker", drawn(), drawn()});
  }
  const std::string packed = pack(run);
  EXPECT_EQ(to_json(unpack(packed)), to_json(run));
}

}  // namespace
}  // namespace relayout::results
